// Every writer here treats names, messages and logs as text, whatever markup they hold.
#include "nightly/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "nightly/markup.h"

enum { MAX_MARKDOWN_ROWS = 100, MAX_MARKDOWN_CELL_BYTES = 300, MAX_WEBHOOK_LINES = 10 };

static void count_outcomes(const Record *record, int64_t counts[OUTCOME_COUNT]) {
  for (size_t i = 0; i < record->trial_count; i++) counts[record->trials[i].outcome]++;
}

json_t *counts_to_json(const int64_t counts[OUTCOME_COUNT]) {
  json_t *object = json_object();
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
    json_object_set_new(object, outcome_choice(outcome), json_integer(counts[outcome]));
  return object;
}

RunVerdict run_verdict(const int64_t counts[OUTCOME_COUNT], size_t missing_shard_count) {
  int64_t total = 0;
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
    if (counts[outcome] && outcome_info((Outcome)outcome)->fails_job) return RUN_FAILED;
    total += counts[outcome];
  }
  return missing_shard_count || counts[OUTCOME_INFRA] || !total ? RUN_INCOMPLETE : RUN_PASSED;
}

const char *run_verdict_name(RunVerdict verdict) {
  static const char *const names[] = {
      [RUN_INCOMPLETE] = "incomplete", [RUN_PASSED] = "passed", [RUN_FAILED] = "failed"};
  return names[verdict];
}

const char *counts_describe(Arena *arena, const int64_t counts[OUTCOME_COUNT]) {
  static const struct {
    Outcome outcome;
    const char *words;
  } order[OUTCOME_COUNT] = {
      {OUTCOME_PASS, "passed"},
      {OUTCOME_FAILURE, "failed"},
      {OUTCOME_UNEXPECTED_PASS, "passed unexpectedly"},
      {OUTCOME_FLAKE, "flaky"},
      {OUTCOME_INFRA, "could not run"},
      {OUTCOME_KNOWN_FAILURE, "known to fail"},
      {OUTCOME_KNOWN_FLAKE, "known to flake"},
      {OUTCOME_SKIPPED, "skipped"},
  };
  Text text = {0};
  for (size_t i = 0; i < COUNT_OF(order); i++)
    if (counts[order[i].outcome])
      text_printf(&text, "%s%" PRId64 " %s", text.size ? ", " : "", counts[order[i].outcome],
                  order[i].words);
  return text.size ? text_finish(&text, arena) : "no results";
}

const char *trial_explain(Arena *arena, const Trial *trial) {
  if (trial->outcome == OUTCOME_UNEXPECTED_PASS)
    return arena_printf(arena, "expected to fail: %s", trial->reason ?: "no reason given");
  if (trial->reason && trial->result.message)
    return arena_printf(arena, "%s (%s)", trial->reason, trial->result.message);
  return trial->reason ?: trial->result.message ?: "";
}

// ---- JUnit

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
  const char *summary = json_string_value(json_object_get(trial->triage, "summary"));
  if (summary) markup_printf(xml, "Triage: %s\n", summary);
  if (trial->command) markup_printf(xml, "To reproduce: %s\n", trial->command);
  markup_printf(xml, "</%s>\n", element);
  if (trial->result.log && *trial->result.log)
    markup_printf(xml, "      <system-err>%s</system-err>\n",
                  log_shorten(arena, trial->result.log));
  text_puts(xml, "    </testcase>\n");
}

const char *report_junit(Arena *arena, const Report *report) {
  const Record *record = report->record;
  size_t failures = 0, errors = report->missing_shard_count, skipped = 0;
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
                record->run_id, record->trial_count + report->missing_shard_count, failures, errors,
                skipped, seconds, timestamp_format(arena, record->started_ms, "%FT%T"));
  for (size_t i = 0; i < report->missing_shard_count; i++)
    markup_printf(
        &xml,
        "    <testcase classname=\"shards\" name=\"shard %" PRId64
        "\" time=\"0\">\n"
        "      <error message=\"missing: the shard has not reported\"/>\n    </testcase>\n",
        report->missing_shards[i]);
  for (size_t i = 0; i < record->trial_count; i++) junit_case(&xml, arena, &record->trials[i]);
  text_puts(&xml, "  </testsuite>\n</testsuites>\n");
  return text_finish(&xml, arena);
}

// ---- Markdown

static void markdown_text(Text *text, Arena *arena, const char *string) {
  bool is_long = string && strlen(string) > MAX_MARKDOWN_CELL_BYTES;
  if (is_long) string = arena_printf(arena, "%.*s...", MAX_MARKDOWN_CELL_BYTES, string);
  const char *valid = json_string_value(json_in_arena(arena, json_of_text(string ?: "")));
  for (const char *at = valid; *at; at++) {
    if (strchr("\\`*_[]<>|&~$#@", *at)) text_puts(text, "\\");
    text_append(text, (uint8_t)*at < ' ' ? " " : at, 1);
  }
}

// Leaves out the rows past the limit, which keeps the summary small enough for a CI page.
static void markdown_row(Text *text, Arena *arena, size_t index, const char *const cells[6]) {
  if (index > MAX_MARKDOWN_ROWS) return;
  for (size_t i = 0; i < 6; i++) {
    text_puts(text, "| ");
    markdown_text(text, arena, index < MAX_MARKDOWN_ROWS ? cells[i] : i ? "" : "and more");
    text_puts(text, " ");
  }
  text_puts(text, "|\n");
}

static void markdown_changes(Text *text, Arena *arena, Changes changes) {
  if (changes.count)
    text_puts(text,
              "\n### What is new\n\n| Change | Model | Case | Target | Detail | What differs "
              "|\n|---|---|---|---|---|---|\n");
  for (size_t i = 0; i < changes.count; i++) {
    const Change *change = &changes.items[i];
    markdown_row(text, arena, i,
                 (const char *[]){change_kind_name(change->kind), change->model, change->case_name,
                                  change->target, change_describe(arena, change),
                                  change_describe_differences(arena, change)});
  }
}

static void markdown_trials(Text *text, Arena *arena, const Record *record, bool wants_unexpected) {
  size_t shown = 0;
  for (size_t i = 0; i < record->trial_count; i++) {
    const Trial *trial = &record->trials[i];
    bool is_unexpected = outcome_info(trial->outcome)->fails_job || trial->outcome == OUTCOME_INFRA;
    if (trial->outcome == OUTCOME_PASS || is_unexpected != wants_unexpected) continue;
    if (!shown)
      text_printf(text,
                  "\n### %s\n\n| Result | Model | Case | Target | Why | Triage |\n"
                  "|---|---|---|---|---|---|\n",
                  wants_unexpected ? "Unexpected" : "Known");
    markdown_row(
        text, arena, shown++,
        (const char *[]){trial_label(arena, trial->outcome, trial->result.status), trial->model,
                         trial->result.case_name, trial->target, trial_explain(arena, trial),
                         json_string_value(json_object_get(trial->triage, "summary"))});
  }
}

const char *report_markdown(Arena *arena, const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  count_outcomes(record, counts);
  Text text = {0};
  text_puts(&text, "## tank run ");
  markdown_text(&text, arena, record->run_id);
  text_printf(&text, ": %s\n\n%s.\n",
              run_verdict_name(run_verdict(counts, report->missing_shard_count)),
              counts_describe(arena, counts));
  if (report->missing_shard_count) {
    text_printf(&text, "\n**Missing shards, of %" PRId64 ":**", record->shard_count);
    for (size_t i = 0; i < report->missing_shard_count; i++)
      text_printf(&text, "%s %" PRId64, i ? "," : "", report->missing_shards[i]);
    text_puts(&text, "\n");
  }
  markdown_changes(&text, arena, report->changes);
  markdown_trials(&text, arena, record, true);
  markdown_trials(&text, arena, record, false);
  return text_finish(&text, arena);
}

// ---- CSV

static void csv_cell(Text *csv, Arena *arena, const json_t *value) {
  const char *text = json_string_value(value);
  if (!text) {
    if (json_is_number(value)) text_puts(csv, json_format(arena, value, JSON_REAL_PRECISION(6)));
    return;
  }
  // An apostrophe keeps a spreadsheet from taking the text for a formula.
  text_puts(csv, *text && strchr("=+-@\t\r", *text) ? "\"'" : "\"");
  for (; *text; text++) text_append(csv, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
  text_puts(csv, "\"");
}

static bool is_column(const Field *field) {
  return field->type != FIELD_NUMBERS && field->type != FIELD_OBJECT;
}

const char *report_csv(Arena *arena, const Report *report) {
  const Record *record = report->record;
  Text csv = {0};
  text_puts(&csv, "run_id");
  FOR_EACH_FIELD (field, trial_summary_fields)
    if (is_column(field)) text_printf(&csv, ",%s", field->name);
  text_puts(&csv, "\r\n");
  for (size_t i = 0; i < record->trial_count; i++) {
    Arena *scratch = arena_create();
    const json_t *values = json_in_arena(scratch, trial_summary_json(&record->trials[i]));
    csv_cell(&csv, scratch, json_in_arena(scratch, json_of_text(record->run_id)));
    FOR_EACH_FIELD (field, trial_summary_fields) {
      if (!is_column(field)) continue;
      text_puts(&csv, ",");
      csv_cell(&csv, scratch, json_object_get(values, field->name));
    }
    text_puts(&csv, "\r\n");
    arena_destroy(scratch);
  }
  return text_finish(&csv, arena);
}

// ---- JSON

json_t *report_json(const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  count_outcomes(record, counts);
  json_t *missing = json_array(), *results = json_array();
  for (size_t i = 0; i < report->missing_shard_count; i++)
    json_array_append_new(missing, json_integer(report->missing_shards[i]));
  for (size_t i = 0; i < record->trial_count; i++)
    json_array_append_new(results, trial_summary_json(&record->trials[i]));

  json_t *object = fields_to_json(run_fields, record);
  json_object_update_new(
      object, json_pack("{ss so so so so}", "verdict",
                        run_verdict_name(run_verdict(counts, report->missing_shard_count)),
                        "counts", counts_to_json(counts), "missing_shards", missing, "changes",
                        changes_to_json(report->changes), "results", results));
  return object;
}

json_t *report_webhook(const Report *report, const char *dashboard_url) {
  Arena *arena = arena_create();
  json_t *regressions = json_in_arena(arena, json_array()), *body = NULL;
  Text lines = {0}, text = {0};
  for (size_t i = 0; i < report->changes.count; i++) {
    const Change *change = &report->changes.items[i];
    if (!change->is_regression) continue;
    json_array_append_new(regressions, change_to_json(change));
    // Chat services take <!channel> and <url|label> for markup, and entities for text.
    if (json_array_size(regressions) <= MAX_WEBHOOK_LINES)
      markup_printf(&lines, "\n%s: %s %s on %s: %s", change_kind_name(change->kind), change->model,
                    change->case_name, change->target, change_describe(arena, change));
  }
  size_t count = json_array_size(regressions);
  if (count) {
    markup_printf(&text, "tank run %s: %zu new regression%s", report->record->run_id, count,
                  count > 1 ? "s" : "");
    text_printf(&text, "%s%s", text_string(&lines), count > MAX_WEBHOOK_LINES ? "\nand more" : "");
    if (dashboard_url) markup_printf(&text, "\n%s", dashboard_url);
    body = json_pack("{so so sO}", "text", json_of_text(text_string(&text)), "run_id",
                     json_of_text(report->record->run_id), "regressions", regressions);
  }
  text_free(&lines);
  text_free(&text);
  arena_destroy(arena);
  return body;
}
