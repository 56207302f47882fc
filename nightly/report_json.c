// A report as JSON: whole, or its regressions for a webhook.
#include "nightly/markup.h"
#include "nightly/report.h"

enum { MAX_WEBHOOK_LINES = 10 };

json_t *report_json(const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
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
  Text lines = {0};
  for (size_t i = 0; i < report->changes.count; i++) {
    const Change *change = &report->changes.items[i];
    if (!change->is_regression) continue;
    json_array_append_new(regressions, change_to_json(change));
    if (json_array_size(regressions) <= MAX_WEBHOOK_LINES)
      text_printf(&lines, "\n%s: %s %s on %s: %s", change_kind_name(change->kind), change->model,
                  change->case_name, change->target, change_describe(arena, change));
  }
  size_t count = json_array_size(regressions);
  if (count) {
    const char *plain =
        arena_printf(arena, "tank run %s: %s%s%s%s%s", report->record->run_id,
                     text_of_count(arena, count, "new regression"), text_string(&lines),
                     count > MAX_WEBHOOK_LINES ? "\nand more" : "", dashboard_url ? "\n" : "",
                     dashboard_url ?: "");
    // Chat services treat <!channel> and <url|label> as markup, so the text is escaped as in HTML.
    Text escaped = {0};
    markup_append_text(&escaped, plain);
    body = json_pack("{so so sO}", "text", json_of_text(text_finish(&escaped, arena)), "run_id",
                     json_of_text(report->record->run_id), "regressions", regressions);
  }
  text_free(&lines);
  arena_destroy(arena);
  return body;
}
