// A job's configuration: docs/nightly.md gives the file's keys. Paths in a file start at its
// folder.
#pragma once

#include "nightly/job/expectation.h"
#include "nightly/webhook.h"

typedef struct {
  const char **items;
  size_t count;
} Strings;

typedef enum { MODE_BOTH, MODE_PRODUCE, MODE_CONSUME } Mode;
extern const char *const mode_names[];  // Ended by NULL.

typedef enum {
  REPORT_JUNIT,
  REPORT_MARKDOWN,
  REPORT_CSV,
  REPORT_JSON,
  REPORT_HTML,  // A folder, as is the next.
  REPORT_RECORDS,
} ReportKind;
enum { REPORT_KIND_COUNT = REPORT_RECORDS + 1 };
extern const char *const report_names[];  // Ended by NULL.

typedef struct {
  const char *name;
  Target target;
  Strings models;  // Selectors among the job's models. None: all of them.
  double timeout_ms;
  size_t repeat;
  ToleranceOverride override;
} TargetConfig;

// The time that the models that `pattern` matches take on one target, for splitting them among
// shards.
typedef struct {
  const char *pattern;
  double seconds;
} Estimate;

// For each target. Without a count or minutes, the job does not fuzz.
typedef struct {
  int64_t count;   // Of models, in all shards together.
  double minutes;  // For each shard.
  bool has_seed;
  int64_t seed;
} FuzzConfig;

typedef struct {
  Digest digest;  // Of the text of this file and of its expectations file.
  Mode mode;
  const char *remote;
  bool plain_http;
  const char *tag;  // What a consumer reads, or what a producer moves if nothing failed.
  Strings models;   // Selectors. None: the default zoo, or all that the tag has.
  TargetConfig *targets;
  size_t target_count;
  Expectations expectations;
  Estimate *estimates;
  size_t estimate_count;
  double triage_ms;  // For all the new failures.
  FuzzConfig fuzz;
  json_t *labels;  // An object of strings.
  const char *server;
  const char *webhook;
  WebhookFormat webhook_format;
  const char *reports[REPORT_KIND_COUNT];
} Config;

// What `tank nightly` does with no file: the default zoo, through a remote in the tank, on the best
// Vulkan device, with an HTML report.
MUST_CHECK Error *config_default(Arena *arena, const char *tank, Config *out_config);

// Faults are ERROR_INPUT, with file and line. It reads the expectations that `text` names.
MUST_CHECK Error *config_parse(Arena *arena, const char *tank, const char *path, Bytes text,
                               Config *out_config);
