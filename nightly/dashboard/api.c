// The JSON API. docs/dashboard.md lists the routes and their keys.
#include <string.h>

#include "nightly/dashboard/catalogue.h"
#include "nightly/history/coverage.h"
#include "nightly/history/diagnosis.h"
#include "nightly/history/run_diff.h"
#include "tank/base/version.h"
#include "tank/formats/document.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000, DEFAULT_POINTS = 30 };

// Takes the reference.
static Error *answer(Page *page, json_t *value) {
  json_in_arena(page->arena, value);
  text_printf(&page->text, "%s\n",
              json_format(page->arena, value, JSON_COMPACT | JSON_REAL_PRECISION(9)));
  return NULL;
}

// Moves the members of `more` into `object`, and returns it.
static json_t *with(json_t *object, json_t *more) {
  json_object_update_new(object, more);
  return object;
}

static Error *read_slice(const Page *page, Slice *out_slice) {
  *out_slice = (Slice){0, DEFAULT_LIMIT};
  return page_integer(page, "offset", INT32_MAX, &out_slice->offset)
             ?: page_integer(page, "limit", MAX_LIMIT, &out_slice->limit);
}

// ---- Runs

static json_t *run_json(const RunSummary *run) {
  RunVerdict verdict = run_verdict(run->counts, run_missing_shard_count(run));
  return with(
      fields_to_json(run_fields, &run->record),
      json_pack("{sI ss so}", "reported_shards", (json_int_t)run->reported_shards, "verdict",
                run_verdict_name(verdict), "counts", counts_to_json(run->counts)));
}

Error *api_runs(Page *page) {
  const RunSummary *before = &(RunSummary){.key = NEWEST};
  size_t limit = DEFAULT_LIMIT;
  Error *err = page_integer(page, "limit", MAX_LIMIT, &limit);
  if (!err && page_parameter(page, "before"))
    err = page_find_run(page, page_parameter(page, "before"), &before);
  if (err) return err;
  RunSummaries runs = query_runs(page->query, before->key, limit);
  json_t *list = json_array();
  for (size_t i = 0; i < runs.count; i++) json_array_append_new(list, run_json(&runs.items[i]));
  return answer(page, json_pack("{so}", "runs", list));
}

static json_t *coverage_json(Coverages coverages) {
  json_t *targets = json_array();
  for (const Coverage *target = coverages.items; target < coverages.items + coverages.count;
       target++) {
    json_t *features = json_array();
    for (const FeatureUse *use = target->features; use < target->features + target->feature_count;
         use++)
      json_array_append_new(features, json_pack("{so sI sI}", "name", json_of_text(use->name),
                                                "ran", (json_int_t)use->run_count, "compiled",
                                                (json_int_t)use->compiled_count));
    json_array_append_new(targets, json_pack("{so so}", "target", json_of_text(target->target),
                                             "features", features));
  }
  return targets;
}

Error *api_run(Page *page) {
  const RunSummary *run;
  Error *err = page_find_run(page, page->name, &run);
  if (err) return err;
  const Shard *shards = query_shards(page->query, run);
  json_t *missing = json_array();
  for (int64_t i = 0; i < run->record.shard_count; i++)
    if (!shards[i].has_reported) json_array_append_new(missing, json_integer(i));
  return answer(page,
                with(run_json(run), json_pack("{so so}", "missing_shards", missing, "coverage",
                                              coverage_json(query_coverage(page->query, run)))));
}

// ---- Results

static json_t *row_json(const Row *row) {
  return with(trial_summary_json(&row->trial),
              json_pack("{sI so}", "id", (json_int_t)row->id, "run_id", json_of_text(row->run_id)));
}

Error *api_results(Page *page) {
  const RunSummary *run;
  Slice slice;
  Error *err = read_slice(page, &slice)
                   ?: page_find_run(page, page_parameter(page, "run_id") ?: BASELINE_LATEST, &run);
  if (err) return err;
  Rows rows = query_run_rows(page->query, run, ROWS_SUMMARY, slice);
  json_t *list = json_array();
  for (size_t i = 0; i < rows.count; i++) json_array_append_new(list, row_json(&rows.items[i]));
  return answer(page, json_pack("{so}", "results", list));
}

Error *api_result(Page *page) {
  const Row *row;
  Error *err = page_find_row(page, &row);
  if (err) return err;
  const Trial *trial = &row->trial;
  Changes changes = query_row_changes(page->query, row);
  json_t *grown = json_array();
  for (size_t i = 0; i < changes.count; i++) {
    Growths growths = diagnosis_growth(page->query, &changes.items[i]);
    for (const Growth *growth = growths.items; growth < growths.items + growths.count; growth++)
      json_array_append_new(grown, json_pack("{so so so}", "name", json_of_text(growth->name),
                                             "before_ms", json_of_number(growth->before_ms),
                                             "after_ms", json_of_number(growth->after_ms)));
  }
  Follows follows = status_is_failure(trial->result.status)
                        ? diagnosis_follows(trial, query_peers(page->query, row))
                        : FOLLOWS_UNKNOWN;
  json_t *object = row_json(row);
  for (const char *const *key = KEYS("shaders", "device_features"); *key; key++)
    json_object_set_new(object, *key, field_to_json(field_find(trial_fields, *key), trial));
  return answer(
      page,
      with(object,
           json_pack(
               "{so so ss? ss? so so}", "log", json_of_text(trial->result.log), "profile",
               field_to_json(field_find(trial_fields, "profile"), trial), "reproducer",
               row->has_reproducer ? href_reproducer(page, row->id) + strlen(page->root) : NULL,
               "follows", follows_name(follows), "changes", changes_to_json(changes),
               "grown_kernels", grown)));
}

// ---- Models

Error *api_models(Page *page) {
  Catalogue catalogue;
  Error *err = catalogue_read(page, &catalogue);
  if (err) return err;
  json_t *list = json_array();
  for (const Listing *listing = catalogue.items; listing < catalogue.items + catalogue.count;
       listing++)
    json_array_append_new(
        list,
        json_pack("{so so so so sb}", "name", json_of_text(listing->name), "description",
                  json_of_text(listing->description), "labels",
                  json_deep_copy(listing->labels) ?: json_array(), "digest",
                  json_of_text(listing->entry ? digest_text(&listing->entry->digest).text : NULL),
                  "has_results", listing->has_results));
  return answer(page, json_pack("{so}", "models", list));
}

static json_t *series_json(Page *page, const Row *row, size_t limit) {
  Points points = query_points(page->query, row->series, limit);
  json_t *history = json_array();
  for (size_t i = 0; i < points.count; i++)
    json_array_append_new(history, fields_to_json(point_fields, &points.items[i]));
  json_t *object =
      json_pack("{so so so so}", "case", json_of_text(row->trial.result.case_name), "target",
                json_of_text(row->trial.target), "latest", row_json(row), "history", history);
  static const char *const keys[] = {[MEASURE_MEDIAN] = "baseline_ms",
                                     [MEASURE_PROMPT] = "baseline_prompt_ms",
                                     [MEASURE_TOKEN] = "baseline_token_ms"};
  FOR_EACH_TIME (time)
    json_object_set_new(object, keys[time],
                        json_of_number(query_baseline_ms(page->query, row->series, time)));
  return object;
}

Error *api_model(Page *page) {
  size_t limit = DEFAULT_POINTS;
  Error *err = page_integer(page, "limit", MAX_LIMIT, &limit);
  if (err) return err;
  const char *target = page_parameter(page, "target");
  Rows rows = query_model_rows(page->query, page->name);
  if (!rows.count) return error_new(ERROR_NOT_FOUND, "no results of a model \"%s\"", page->name);
  json_t *list = json_array();
  for (size_t i = 0; i < rows.count; i++)
    if (!target || strcmp(rows.items[i].trial.target, target) == 0)
      json_array_append_new(list, series_json(page, &rows.items[i], limit));
  return answer(page, json_pack("{so}", "series", list));
}

// ---- Changes

static Error *answer_changes(Page *page, Changes changes) {
  return answer(page, json_pack("{so}", "changes", changes_to_json(changes)));
}

Error *api_changes(Page *page) {
  const char *state = page_parameter(page, "state") ?: "all",
             *run_id = page_parameter(page, "run_id");
  const RunSummary *run;
  Slice slice;
  Error *err = read_slice(page, &slice);
  if (err) return err;
  if (run_id && (page_parameter(page, "state") || page_parameter(page, "model")))
    return error_new(ERROR_INPUT, "run_id does not go with state or model");
  if (run_id)
    return page_find_run(page, run_id, &run)
               ?: answer_changes(page, query_run_changes(page->query, run->key, ALL_SHARDS, slice));

  static const char *const states[] = {
      [CHANGES_NEW] = "new", [CHANGES_OPEN] = "open", [CHANGES_ALL] = "all"};
  for (size_t i = 0; i < COUNT_OF(states); i++)
    if (states[i] && strcmp(states[i], state) == 0)
      return answer_changes(
          page, query_changes(page->query, (ChangeState)i, page_parameter(page, "model"), slice));
  return error_new(ERROR_INPUT, "state is new, open or all, not \"%s\"", state);
}

static json_t *side_json(const Row *row) {
  if (!row) return json_null();
  const Trial *trial = &row->trial;
  return fields_to_json(point_fields,
                        &(Point){row->id, row->run, trial->outcome, trial->result.status,
                                 measures_of_result(&trial->result)});
}

static json_t *shader_diff_json(const ShaderDiff *diff) {
  json_t *object = json_pack("{sI sI}", "compared", (json_int_t)diff->compared_count, "changed",
                             (json_int_t)diff->change_count);
  for (Cost cost = 0; (int)cost < COST_COUNT; cost++) {
    const CostChange *total = &diff->costs[cost];
    json_object_set_new(
        object, cost_name(cost),
        json_pack("{so so sI sI}", "before", json_of_number(total->before), "after",
                  json_of_number(total->after), "helped", (json_int_t)total->helped_count, "hurt",
                  (json_int_t)total->hurt_count));
  }
  return object;
}

Error *api_compare(Page *page) {
  const RunSummary *before, *after;
  Slice slice;
  Error *err;
  if ((err = read_slice(page, &slice)) ||
      (err = page_find_run(page, page_parameter(page, "before"), &before)) ||
      (err = page_find_run(page, page_parameter(page, "after"), &after)))
    return err;
  RunDiff diff = run_diff(page->query, before, after);
  json_t *targets = json_array(), *pairs = json_array();
  for (const TargetDiff *target = diff.targets; target < diff.targets + diff.target_count; target++)
    json_array_append_new(
        targets, json_pack("{so so so so}", "target", json_of_text(target->target), "time_ratio",
                           json_of_number(target->time_ratio), "differences",
                           field_to_json(field_find(change_fields, "differences"), &target->facts),
                           "shaders", shader_diff_json(&target->shaders)));
  for (size_t i = slice.offset; i < diff.pair_count && i < slice.offset + slice.limit; i++) {
    const Pair *pair = &diff.pairs[i];
    const Trial *trial = &(pair->after ?: pair->before)->trial;
    json_array_append_new(
        pairs,
        json_pack("{so so so so so}", "model", json_of_text(trial->model), "case",
                  json_of_text(trial->result.case_name), "target", json_of_text(trial->target),
                  "before", side_json(pair->before), "after", side_json(pair->after)));
  }
  return answer(page, json_pack("{so so}", "targets", targets, "results", pairs));
}

// ---- Writes

Error *api_add_record(Page *page) {
  Record record;
  Changes changes;
  Error *err;
  if ((err = record_decode(page->arena, "the record", page->request->body, &record)) ||
      (err = results_add(page->query.results, &record, page->arena, &changes)))
    return err;
  return answer_changes(page, changes);
}

Error *api_acknowledge(Page *page) {
  json_t *body;
  Error *err = json_parse(page->arena, "the body", page->request->body, &body);
  if (err) return err;
  const json_t *list = json_object_get(body, "changes");
  size_t count = json_array_size(list);
  if (!count) return error_new(ERROR_INPUT, "\"changes\" must list the ids of regressions");
  int64_t *ids = arena_alloc(page->arena, count, sizeof *ids);
  for (size_t i = 0; i < count; i++) ids[i] = json_integer_value(json_array_get(list, i));
  return results_acknowledge(page->query.results, ids, count,
                             json_string_value(json_object_get(body, "note")))
             ?: answer(page, json_pack("{sI}", "acknowledged", (json_int_t)count));
}

// ---- Monitoring

Error *api_health(Page *page) {
  const RunSummary *run = query_run(page->query, BASELINE_LATEST);
  return answer(page, json_pack("{ss ss so}", "status", "ok", "version", TANK_VERSION, "latest_run",
                                json_of_text(run ? run->record.run_id : NULL)));
}
