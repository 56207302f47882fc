// What a job is given, and what it gives back.
#pragma once

#include "nightly/job/config.h"
#include "nightly/report.h"
#include "tank/base/progress.h"

#define WEBHOOK_VARIABLE "TANK_WEBHOOK_URL"

typedef struct {
  const char *tank;
  const Config *config;
  const char *run_id;  // NULL: one is made up, on which the shards of a run agree.
  int64_t shard;
  int64_t shard_count;   // 0: the job is whole, and may move the tag.
  const char *baseline;  // Makes it a pre-merge run, which publishes nothing: see Record.
  bool restarts;         // It does not resume a job that was killed.
  Progress *progress;
} JobOptions;

typedef struct {
  Report report;
  Platform *platforms;    // For each target. The strings of one that did not open are NULL.
  const char *published;  // The tag of the night that was published, or NULL.
  size_t promoted_count;  // How many of its models went on to the configured tag.

  // Errors other than failing results, such as a remote that is down. The arena owns them.
  Error **faults;
  size_t fault_count;
} JobSummary;
