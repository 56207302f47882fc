// The results database: results.db in a tank. Any number of processes may share it; a Results
// belongs to one thread at a time.
#pragma once

#include "nightly/change.h"

typedef struct Results Results;

// Makes the database if there is none; in a read-only tank, that is an empty one that takes no
// writes. One of an older format is migrated, in a temporary copy if it is read-only. One of a
// newer format is ERROR_NEWER, and left untouched.
MUST_CHECK Error *results_open(const char *tank, Results **out_results);
void results_close(Results *results);

// Stores a record, whole or not at all, and gives the changes that it caused to be found. Adding it
// again is harmless and gives them again. A later attempt at a shard replaces the earlier one. A
// baseline that the database lacks counts as one without results. A record that disagrees with the
// run's other shards is ERROR_CONFLICT.
MUST_CHECK Error *results_add(Results *results, const Record *record, Arena *arena,
                              Changes *out_changes);

// The same for a record's file.
MUST_CHECK Error *results_import(Results *results, const char *path);

// Closes a regression. After a shift, the new level becomes the baseline.
MUST_CHECK Error *results_acknowledge(Results *results, const int64_t *change_ids, size_t count,
                                      const char *note);

// Drops the log, profile, bounds, shaders and triage of each result older than `keep_days`, unless
// it is the latest of its case or stands on either side of a change. Counts the results that lose
// them.
MUST_CHECK Error *results_prune_logs(Results *results, int64_t keep_days, bool is_dry_run,
                                     int64_t *out_count);

// Whether `trial`, which is not stored yet, is an unexpected failure that the last result of its
// case in `baseline` (NULL: in history) did not already show. These are the ones worth triage.
MUST_CHECK Error *results_is_new_failure(Results *results, const char *baseline, const Trial *trial,
                                         bool *out_is_new);

// Queries (history/query.h) leave their faults here. Call this after them, before using what they
// found.
MUST_CHECK Error *results_take_fault(Results *results);
