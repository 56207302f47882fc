// A report as JUnit XML, for CI systems.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "nightly/report.h"
#include "nightly/template.h"

// The element inside a test case, or NULL. As in pytest, a known failure counts as skipped. So
// does a case that was only compiled, which JUnit would otherwise show as passed.
static const char *junit_element(Outcome outcome) {
  if (outcome == OUTCOME_PASS) return NULL;
  return outcome == OUTCOME_INFRA           ? "error"
         : outcome_info(outcome)->fails_job ? "failure"
                                            : "skipped";
}

static double seconds_of(const Trial *trial) { return fmax(trial->result.wall_ms, 0) / 1e3; }

static void add_case(View *suite, Arena *arena, const Trial *trial) {
  const char *element = junit_element(trial->outcome), *case_name = trial->result.case_name;
  View *view = view_add(suite, "cases");
  view_text(view, "target", trial->target);
  view_text(view, "model", trial->model);
  view_text(view, "name", case_name && *case_name ? case_name : trial->model);
  view_printf(view, "seconds", "%.3f", seconds_of(trial));
  if (!element) return;
  view_text(view, "element", element);
  view_text(view, "label", trial_label(arena, trial->outcome, trial->result.status));
  view_text(view, "why", trial_explain(arena, trial));
  view_text(view, "triage", trial_triage_summary(arena, trial));
  view_text(view, "command", trial->command);
  view_text(view, "log", log_shorten(arena, trial->result.log));
}

static void add_gap(View *suite, const char *group, const char *name, const char *message) {
  View *view = view_add(suite, "gaps");
  view_text(view, "group", group);
  view_text(view, "name", name);
  view_text(view, "message", message);
}

const char *report_junit(Arena *arena, const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
  bool ran_nothing = !report->is_one_shard && counts_show_no_run(counts);
  size_t gaps = report->missing_shard_count + ran_nothing, failures = 0, errors = gaps, skipped = 0;
  double seconds = 0;
  for (size_t i = 0; i < record->trial_count; i++) {
    const char *element = junit_element(record->trials[i].outcome) ?: "";
    failures += strcmp(element, "failure") == 0;
    errors += strcmp(element, "error") == 0;
    skipped += strcmp(element, "skipped") == 0;
    seconds += seconds_of(&record->trials[i]);
  }
  View *suite = view_create(arena);
  view_text(suite, "run_id", record->run_id);
  view_count(suite, "tests", record->trial_count + gaps);
  view_count(suite, "failures", failures);
  view_count(suite, "errors", errors);
  view_count(suite, "skipped", skipped);
  view_printf(suite, "seconds", "%.3f", seconds);
  view_text(suite, "timestamp", timestamp_format(arena, record->started_ms, "%FT%T"));
  for (size_t i = 0; i < report->missing_shard_count; i++)
    add_gap(suite, "shards", arena_printf(arena, "shard %" PRId64, report->missing_shards[i]),
            "the shard has not reported");
  if (ran_nothing) add_gap(suite, "run", "results", "no case was run");
  for (size_t i = 0; i < record->trial_count; i++) add_case(suite, arena, &record->trials[i]);
  Text xml = {0};
  template_render(&xml, "nightly/junit.xml", suite);
  return text_finish(&xml, arena);
}
