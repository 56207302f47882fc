// A report as JSON.
#include "nightly/report.h"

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
