// A report as JUnit XML, for CI systems.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "nightly/markup.h"
#include "nightly/report.h"

// The element inside a test case, or NULL. As in pytest, a known failure counts as skipped.
static const char *junit_element(Outcome outcome) {
  if (outcome == OUTCOME_PASS) return NULL;
  return outcome == OUTCOME_INFRA           ? "error"
         : outcome_info(outcome)->fails_job ? "failure"
                                            : "skipped";
}

static double seconds_of(const Trial *trial) { return fmax(trial->result.wall_ms, 0) / 1e3; }

static void junit_case(Text *xml, Arena *arena, const Trial *trial) {
  const char *element = junit_element(trial->outcome);
  const char *case_name = trial->result.case_name;
  markup_printf(xml, "    <testcase classname=\"%s.%s\" name=\"%s\" time=\"%.3f\"", trial->target,
                trial->model, case_name && *case_name ? case_name : trial->model,
                seconds_of(trial));
  if (!element) {
    text_puts(xml, "/>\n");
    return;
  }
  const char *label = trial_label(arena, trial->outcome, trial->result.status);
  markup_printf(xml, ">\n      <%s message=\"%s: %s\">", element, label,
                trial_explain(arena, trial));
  const char *summary = trial_triage_summary(arena, trial);
  if (summary) markup_printf(xml, "Triage: %s\n", summary);
  if (trial->command) markup_printf(xml, "To reproduce: %s\n", trial->command);
  markup_printf(xml, "</%s>\n", element);
  if (trial->result.log && *trial->result.log)
    markup_printf(xml, "      <system-err>%s</system-err>\n",
                  log_shorten(arena, trial->result.log));
  text_puts(xml, "    </testcase>\n");
}

// A test case in place of results that should be there.
static void junit_gap(Text *xml, const char *group, const char *name, const char *message) {
  markup_printf(xml,
                "    <testcase classname=\"%s\" name=\"%s\" time=\"0\">\n"
                "      <error message=\"missing: %s\"/>\n    </testcase>\n",
                group, name, message);
}

const char *report_junit(Arena *arena, const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
  bool is_idle = !report->is_one_shard && counts_show_no_run(counts);
  size_t gaps = report->missing_shard_count + is_idle, failures = 0, errors = gaps, skipped = 0;
  double seconds = 0;
  for (size_t i = 0; i < record->trial_count; i++) {
    const char *element = junit_element(record->trials[i].outcome) ?: "";
    failures += strcmp(element, "failure") == 0;
    errors += strcmp(element, "error") == 0;
    skipped += strcmp(element, "skipped") == 0;
    seconds += seconds_of(&record->trials[i]);
  }
  Text xml = {0};
  markup_printf(&xml,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                "  <testsuite name=\"tank %s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\""
                " skipped=\"%zu\" time=\"%.3f\" timestamp=\"%s\">\n",
                record->run_id, record->trial_count + gaps, failures, errors, skipped, seconds,
                timestamp_format(arena, record->started_ms, "%FT%T"));
  for (size_t i = 0; i < report->missing_shard_count; i++)
    junit_gap(&xml, "shards", arena_printf(arena, "shard %" PRId64, report->missing_shards[i]),
              "the shard has not reported");
  if (is_idle) junit_gap(&xml, "run", "results", "no case was run");
  for (size_t i = 0; i < record->trial_count; i++) junit_case(&xml, arena, &record->trials[i]);
  text_puts(&xml, "  </testsuite>\n</testsuites>\n");
  return text_finish(&xml, arena);
}
