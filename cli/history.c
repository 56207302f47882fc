#include "cli/history.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/output.h"
#include "cli/results.h"

Error *history_find_run(const Invocation *call, Query query, const char *default_id,
                        const RunSummary **out_run) {
  const char *run_id = option_value(call, "run-id") ?: default_id;
  const RunSummary *run = query_run(query, run_id ?: BASELINE_LATEST);
  if (!run && !run_id) run = query_runs(query, NEWEST, 1).items;  // There are only pre-merge runs.
  Error *err = results_take_fault(query.results);
  if (err) return err;
  if (!run && run_id) return error_new(ERROR_NOT_FOUND, "no run \"%s\" in %s", run_id, call->tank);
  if (!run)
    return error_new(ERROR_NOT_FOUND, "no runs in %s yet; start with `tank nightly`", call->tank);
  *out_run = run;
  return NULL;
}

static const char *title_of(Arena *arena, const Trial *trial) {
  const char *case_name = trial->result.case_name ?: "";
  return arena_printf(arena, "%s%s%s on %s", trial->model, *case_name ? ", " : "", case_name,
                      trial->target);
}

static void print_warnings(Arena *arena, const Record *record) {
  const char *gap = "\n";
  for (const Trial *trial = record->trials; trial < record->trials + record->trial_count; trial++) {
    if (!trial->result.warning) continue;
    printf("%sWarning: %s: %s\n", gap, output_safe(arena, title_of(arena, trial)),
           output_safe(arena, trial->result.warning));
    gap = "";
  }
}

void history_print_faults(Arena *arena, const Record *record) {
  const char *last_message = "";  // A missing device has one message for all its results.
  for (const Trial *trial = record->trials; trial < record->trials + record->trial_count; trial++) {
    bool fails = outcome_info(trial->outcome)->fails_job;
    Result result = trial->result;
    result.message = trial_explain(arena, trial);
    if (!fails && (trial->outcome != OUTCOME_INFRA || same_text(result.message, last_message)))
      continue;
    last_message = result.message;
    print_fault(arena, title_of(arena, trial), &result);
    const char *summary = trial_triage_summary(arena, trial);
    if (summary) printf("  Triage: %s\n", output_safe_lines(arena, summary));
    if (fails && trial->command) printf("  %s\n", output_safe(arena, trial->command));
  }
  print_warnings(arena, record);
}

void history_print_changes(Arena *arena, const char *heading, Changes changes) {
  if (!changes.count) return;
  printf("\n%s:\n", heading);
  Table table = {.arena = arena, .layout = "rlllllll"};
  table_row(&table, "ID", "CHANGE", "MODEL", "CASE", "TARGET", "SINCE", "DETAIL", "WHAT DIFFERS");
  for (const Change *change = changes.items; change < changes.items + changes.count; change++)
    table_row(&table, arena_printf(arena, "%" PRId64, change->id), change_kind_name(change->kind),
              change->model, change->case_name, change->target, change->run_after,
              change_describe(arena, change), change_describe_differences(arena, change));
  table_print(&table);
}
