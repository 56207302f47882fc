// A run, or one shard of it, in the forms that people and CI systems read. Every form treats
// names, messages and logs as text, whatever markup they hold.
#pragma once

#include "nightly/change.h"

typedef struct {
  const Record *record;
  Changes changes;
  int64_t *missing_shards;  // Of a whole run; a job's report on its own shard has none.
  size_t missing_shard_count;
  bool is_one_shard;  // It covers one of several shards, so having no results is not an error.
} Report;

// A run is incomplete when nothing failed, but a shard or a result is missing, or nothing ran.
// RUN_COMPILED is as good as RUN_PASSED for a run whose targets only compile.
typedef enum { RUN_INCOMPLETE, RUN_PASSED, RUN_COMPILED, RUN_FAILED } RunVerdict;

RunVerdict run_verdict(const int64_t counts[OUTCOME_COUNT], size_t missing_shard_count);
const char *run_verdict_name(RunVerdict verdict);

void counts_add_record(int64_t counts[OUTCOME_COUNT], const Record *record);
bool counts_show_no_run(const int64_t counts[OUTCOME_COUNT]);  // There are only skips, if anything.
const char *counts_describe(Arena *arena,
                            const int64_t counts[OUTCOME_COUNT]);  // "9 passed, 1 failed".
json_t *counts_to_json(const int64_t counts[OUTCOME_COUNT]);       // A new object.

// Why a trial is not a plain pass: its message, with the expectation's reason. Never NULL.
const char *trial_explain(Arena *arena, const Trial *trial);

// Each gives a whole file.
const char *report_junit(Arena *arena, const Report *report);
const char *report_markdown(Arena *arena, const Report *report);
const char *report_csv(Arena *arena, const Report *report);

// A new object: the run's own facts, "verdict", "counts" by outcome, "missing_shards", "changes",
// and "results" without their logs and reproducers.
json_t *report_json(const Report *report);
