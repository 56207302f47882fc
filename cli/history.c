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

void history_print_faults(Arena *arena, const Record *record) {
  const char *said = "";  // A missing device has one message for all its results.
  for (const Trial *trial = record->trials; trial < record->trials + record->trial_count; trial++) {
    bool fails = outcome_info(trial->outcome)->fails_job;
    Result result = trial->result;
    result.message = trial_explain(arena, trial);
    if (!fails && (trial->outcome != OUTCOME_INFRA || same_text(result.message, said))) continue;
    said = result.message;
    const char *title = arena_printf(arena, "%s%s%s on %s", trial->model,
                                     same_text(result.case_name, NULL) ? "" : ", ",
                                     result.case_name ?: "", trial->target);
    print_fault(arena, title, &result);
    const char *summary = json_string_value(json_object_get(trial->triage, "summary"));
    if (summary) printf("  Triage: %s\n", output_safe_lines(arena, summary));
    if (fails && trial->command) printf("  %s\n", output_safe(arena, trial->command));
  }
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
