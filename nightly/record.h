// A run record: all that one job, or one shard of it, found. It is what the results database takes,
// what a worker sends to a server, and what waits in a file until it can be sent.
//
// All that a record points to belongs to the arena that it was made in. Strings are optional unless
// they are said to be names, which are 1 to MAX_NAME_BYTES of UTF-8 without control characters.
#pragma once

#include <string.h>

#include "nightly/fields.h"
#include "nightly/timestamp.h"
#include "runner/backends/inventory.h"
#include "runner/run.h"

enum {
  MAX_NAME_BYTES = 200,
  MAX_SHARDS = 10000,
  MAX_RECORD_BYTES = 256 << 20,     // As JSON, before compression.
  MAX_REPRODUCER_BYTES = 16 << 20,  // As a zip file.
};

// A status, compared with what was expected. Zero is infra, so an unset outcome is not a
// pass.
typedef enum {
  OUTCOME_INFRA,
  OUTCOME_PASS,
  // Not expected. Includes the status `ran`, and a known failure that has changed.
  OUTCOME_FAILURE,
  OUTCOME_KNOWN_FAILURE,
  OUTCOME_UNEXPECTED_PASS,  // Also `compiled`, of what was known not to compile.
  OUTCOME_FLAKE,  // It failed, then passed when run again. The result is the failed attempt.
  OUTCOME_KNOWN_FLAKE,
  OUTCOME_SKIPPED,   // Not run. Only the result's `case_name` counts.
  OUTCOME_COMPILED,  // On a target that only compiles. It is no pass.
} Outcome;
enum { OUTCOME_COUNT = OUTCOME_COMPILED + 1 };

typedef struct {
  const char *name;  // In JSON: "known-failure".
  bool fails_job;
} OutcomeInfo;

const OutcomeInfo *outcome_info(Outcome outcome);
const char *outcome_choice(int value);  // For a FIELD_CHOICE.
const char *status_choice(int value);

static inline bool outcome_is_pass(Outcome outcome) {
  return outcome == OUTCOME_PASS || outcome == OUTCOME_UNEXPECTED_PASS;
}

static inline bool outcome_is_known(Outcome outcome) {
  return outcome == OUTCOME_KNOWN_FAILURE || outcome == OUTCOME_KNOWN_FLAKE;
}

#define CHECK_COMPILATION "compilation"  // The fact `check`, on a target that only compiles.

// A trial is one case of one model on one target: its result, how it ran, and how that compares
// with the expectations. The database's view `trials` has a row for each.
typedef struct {
  const char *model;   // A name, as are `target` and, unless it is empty, the case.
  const char *target;  // From the configuration. History follows this name.
  Result result;       // `execution.profile` is kept, to name the kernels that grew in a slowdown.

  // With the result's platform, these are the facts that are compared when something changes.
  const char *artifact;  // "sha256:<hex>".
  const char *backend;
  const char *flags;        // As a shell would take them.
  const char *environment;  // Likewise: "A=1 B='x y'".
  const char *shapes;       // "static" or "dynamic".
  const char *tolerance;    // The target's overrides: "atol 0.001".
  const char *timeout;      // "600 s".
  const char *host;
  const char *check;  // "kernels", CHECK_COMPILATION, or NULL where the outputs are checked.
  Inventory inventory;

  Outcome outcome;
  const char *expected;  // The status that the expectations name, if they name one.
  const char *reason;  // The expectation's reason, and how the failure differs from it, if it does.
  const char *command;  // The exact shell command that reproduces the result.

  json_t *triage;    // What `tank triage --json` prints.
  Bytes reproducer;  // A zip file: see trial_attach_reproducer.
} Trial;

#define FUZZ_MODEL_PREFIX "fuzz/"  // See nightly/job/fuzz.h.

// Whether the name stands for a shard's random models, and not for a stored model.
static inline bool model_is_random(const char *model) {
  return strncmp(model, FUZZ_MODEL_PREFIX, strlen(FUZZ_MODEL_PREFIX)) == 0;
}

// Which shard is to run a model on a target.
typedef struct {
  const char *model;
  const char *target;
  int64_t shard;
} Assignment;

typedef struct {
  const char *run_id;  // A name, which the shards of a run share.
  int64_t shard;       // From 0.
  int64_t shard_count;
  const char *host;
  int64_t started_ms;  // Since 1970: timestamp_now_ms.
  int64_t finished_ms;
  const char *snapshot;  // "sha256:<hex>". The shards of a run must agree on it.
  json_t *labels;        // An object of strings, or NULL.

  // Makes this a pre-merge run, which stays out of history. It is compared with the run of this id
  // or, given BASELINE_LATEST, with the latest result of each case.
  const char *baseline;

  // The work of all the run's shards, so that a shard that never reports shows as missing. A run of
  // one shard needs none.
  Assignment *assignments;
  size_t assignment_count;

  Trial *trials;
  size_t trial_count;
} Record;

#define BASELINE_LATEST "latest"

// Of a Trial: all that a record holds, and the same without its log, profile, shaders and
// reproducer.
extern const Field trial_fields[];
extern const Field trial_summary_fields[];

// Of a Record: what all the shards of its run share.
extern const Field run_fields[];

// For optional strings, where NULL and "" are the same.
static inline bool same_text(const char *a, const char *b) { return strcmp(a ?: "", b ?: "") == 0; }

// Refuses what is not a name. `what` is for the message. Check run ids and targets before the work.
MUST_CHECK Error *record_check_name(const char *what, const char *name);

// Refuses a record that contradicts itself, such as a mismatch whose outcome is a pass.
MUST_CHECK Error *record_check(const Record *record);

// `name` with "~XX" for each byte that does not belong in a file's name or a URL.
const char *name_escape(Arena *arena, const char *name);
const char *name_unescape(Arena *arena, const char *escaped);

// Zips the files in `directory`. More than MAX_REPRODUCER_BYTES is ERROR_INPUT.
MUST_CHECK Error *trial_attach_reproducer(Arena *arena, Trial *trial, const char *directory);

// "pass", "mismatch", "known mismatch", "flaky crash", "unexpected pass", "skipped".
const char *trial_label(Arena *arena, Outcome outcome, Status status);

// The largest share of its bound that any output used. NaN if that is not known, or not finite.
double trial_bound_used(const Trial *trial);

// False if triage ran out of time. It then has no verdict and no culprit, whatever its findings
// hold.
bool trial_triage_is_complete(const Trial *trial);

// Each is NULL if triage gave none.
const char *trial_triage_summary(Arena *arena, const Trial *trial);
const char *trial_triage_verdict(const Trial *trial);
const char *trial_triage_cause(const Trial *trial);  // "mismatch in linalg.generic(math.exp) f32".
const json_t *trial_culprit(const Trial *trial);

// A new object, without the log, the profile, the shaders and the reproducer.
json_t *trial_summary_json(const Trial *trial);

// A record is saved and sent as gzipped JSON, in a file named *.json.gz. Plain JSON is read too. A
// newer format is ERROR_NEWER.
MUST_CHECK Error *record_encode(Arena *arena, const Record *record, Bytes *out_bytes);
MUST_CHECK Error *record_decode(Arena *arena, const char *name, Bytes bytes, Record *out_record);
MUST_CHECK Error *record_read(Arena *arena, const char *path, Record *out_record);

// Made of its start, run id and shard, so that a folder lists records oldest first.
const char *record_file_name(Arena *arena, const Record *record);
MUST_CHECK Error *record_save(Arena *arena, const Record *record, const char *directory);

// The paths of the records in a folder, by name; or `path` itself, if it is no folder.
MUST_CHECK Error *record_list(Arena *arena, const char *path, const char ***out_paths,
                              size_t *out_count);
