// What the results database can be asked. Answers live in the arena. After a fault the answer is
// empty, and results_take_fault returns the error.
//
// A series is the results of one case of one model on one target. A run's key is the time at which
// it started, and orders history.
#pragma once

#include "nightly/history/results.h"
#include "nightly/history/row.h"
#include "nightly/report.h"

#define NEWEST INT64_MAX  // As a key, past every run.

// Series that have not run for this long before the newest run are retired, and no longer shown.
#define RETIRED_AFTER_MS (14 * DAY_MS)

typedef struct {
  Results *results;
  Arena *arena;
} Query;

// Until results_close, every query sees the database as it is now.
void query_freeze(Query query);

typedef struct {
  Record record;  // Only what run_fields lists.
  int64_t key;
  int64_t reported_shards;
  int64_t counts[OUTCOME_COUNT];
} RunSummary;

typedef struct {
  RunSummary *items;
  size_t count;
} RunSummaries;

// The newest first, from before the key `before`.
RunSummaries query_runs(Query query, int64_t before, size_t limit);

// NULL if there is none. BASELINE_LATEST gives the newest run in history.
const RunSummary *query_run(Query query, const char *run_id);

size_t run_missing_shard_count(const RunSummary *run);

typedef struct {
  bool has_reported;
  const char *host;
  int64_t started_ms;
  int64_t finished_ms;
  const char *awaited;  // If it has not reported: "minilm on gpu, dlrm on gpu", or NULL.
} Shard;

// One for each of the run's shards.
const Shard *query_shards(Query query, const RunSummary *run);

typedef struct {
  size_t offset;
  size_t limit;
} Slice;

#define WHOLE ((Slice){0, INT32_MAX})

typedef enum {
  ROWS_BRIEF,    // What a table shows: names, outcome, message, warning, time and error.
  ROWS_SUMMARY,  // trial_summary_fields.
  ROWS_FULL,     // And the log, unless the outcome is a pass.
} RowDetail;

// These are sorted by model, target and case.
Rows query_run_rows(Query query, const RunSummary *run, RowDetail detail, Slice slice);

// The newest result in history of each series. The first covers all series that are not retired, as
// ROWS_BRIEF. The second covers all of one model's, as ROWS_SUMMARY.
Rows query_latest_rows(Query query);
Rows query_model_rows(Query query, const char *model);

// One result, or NULL. In full, it has its log, profile, shaders and reproducer.
const Row *query_row(Query query, int64_t id, RowDetail detail);

// The result that has the reproducer for `row`: itself, or the one of its run that triage found to
// have the same cause. NULL if there is none.
const Row *query_reproducer_row(Query query, const Row *row);

// The nearest result of each other target on the same artifact and case, within a day of `row`.
Rows query_peers(Query query, const Row *row);

// The work of the shards that never reported, for the newest such run of each model and target.
// Only the model, the target and the run are set.
Rows query_awaited(Query query);

// The newest results of a series in history.
Points query_points(Query query, int64_t series, size_t limit);

// The time that a series' new results are compared with: its level before the oldest slowdown that
// is still open, or else its present level. NaN if it has no such times.
double query_baseline_ms(Query query, int64_t series, Measure time);

typedef enum {
  CHANGES_NEW,    // Found by the latest result of their series, within a day of the newest run.
  CHANGES_OLDER,  // Regressions that are still open, and not new.
  CHANGES_OPEN,   // All regressions that are still open.
  CHANGES_ALL,    // In history.
} ChangeState;

// The worst kinds first, except that CHANGES_ALL gives the newest first. `model` is optional.
Changes query_changes(Query query, ChangeState state, const char *model, Slice slice);

enum { ALL_SHARDS = -1 };
Changes query_run_changes(Query query, int64_t run, int64_t shard, Slice slice);

// Those that began with this result.
Changes query_row_changes(Query query, const Row *row);

// By kind, for CHANGES_NEW or CHANGES_OPEN. A change for the worse counts only as a regression.
void query_change_counts(Query query, ChangeState state, int64_t out_counts[CHANGE_KIND_COUNT]);

typedef struct {
  int64_t series;
  ChangeKind kind;
  Measure measure;
  double ratio;  // The level after the shift divided by the level before it.
} OpenShift;

typedef struct {
  OpenShift *items;
  size_t count;
} OpenShifts;

// The oldest open shift for the worse of each series that has one, by series.
OpenShifts query_open_shifts(Query query);

// A whole run, to be written out.
Report query_report(Query query, const RunSummary *run, RowDetail detail);

// The models that have results in history, sorted.
const char **query_models(Query query, size_t *out_count);
