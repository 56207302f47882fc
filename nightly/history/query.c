#include "nightly/history/query.h"

#include <string.h>

#include "nightly/history/tables.h"

// ---- Runs

static const Field summary_fields[] = {
    {FIELD("run", INTEGER, RunSummary, key)},
    {FIELD("reported_shards", INTEGER, RunSummary, reported_shards)},
    {.items = run_fields},
};

#define SELECT_RUNS                                                                                \
  "SELECT *, run AS started, (SELECT max(finished) FROM shards WHERE run = runs.run) AS finished," \
  " (SELECT count(*) FROM shards WHERE run = runs.run) AS reported_shards FROM runs "

static RunSummaries read_runs(Query query, Sql sql) {
  RunSummaries runs;
  runs.items = sql_rows(sql, query.arena, summary_fields, sizeof(RunSummary), &runs.count);
  for (size_t i = 0; i < runs.count; i++)
    tallies_read(
        SQL(query.results,
            "SELECT outcome AS choice, sum(count) AS count FROM tallies WHERE run = ?1 GROUP BY 1",
            sql_int(runs.items[i].key)),
        query.arena, outcome_choice, runs.items[i].counts);
  return runs;
}

void query_freeze(Query query) { sql_run(SQL(query.results, "BEGIN")); }

RunSummaries query_runs(Query query, int64_t before, size_t limit) {
  return read_runs(query,
                   SQL(query.results, SELECT_RUNS "WHERE run < ?1 ORDER BY run DESC LIMIT ?2",
                       sql_int(before), sql_int((int64_t)limit)));
}

const RunSummary *query_run(Query query, const char *run_id) {
  Sql sql = strcmp(run_id, BASELINE_LATEST) == 0
                ? SQL(query.results, SELECT_RUNS "WHERE run = " NEWEST_RUN)
                : SQL(query.results, SELECT_RUNS "WHERE run_id = ?1", sql_text(run_id));
  return read_runs(query, sql).items;
}

size_t run_missing_shard_count(const RunSummary *run) {
  return (size_t)(run->record.shard_count - run->reported_shards);
}

const Shard *query_shards(Query query, const RunSummary *run) {
  static const Field fields[] = {
      {FIELD("has_reported", FLAG, Shard, has_reported)},
      {FIELD("host", TEXT, Shard, host)},
      {FIELD("started", TIME, Shard, started_ms)},
      {FIELD("finished", TIME, Shard, finished_ms)},
      {FIELD("awaited", TEXT, Shard, awaited)},
      {0},
  };
  Sql sql = SQL(query.results,
                "WITH RECURSIVE numbers (n) AS"
                " (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?2)"
                " SELECT shard IS NOT NULL AS has_reported, host, started, finished,"
                " (SELECT group_concat(model || ' on ' || target, ', ') FROM awaited"
                " WHERE run = ?1 AND shard = n) AS awaited"
                " FROM numbers LEFT JOIN shards ON run = ?1 AND shard = n ORDER BY n",
                sql_int(run->key), sql_int(run->record.shard_count));
  return sql_row(sql, query.arena, fields, sizeof(Shard))
             ?: arena_alloc(query.arena, (size_t)run->record.shard_count, sizeof(Shard));
}

// ---- Results

#define BRIEF                                                                              \
  "id, series, run, model, \"case\", target, status, outcome, message, reason, median_ms," \
  " max_abs_error, artifact_text, shader_list, warning, step, prompt_ms, token_ms,"        \
  " ifnull(bound_used, max_ratio) AS bound_used"
#define SUMMARY                                                                               \
  BRIEF                                                                                       \
  ", run_id, expected, max_ratio, compile_ms, samples_ms, wall_ms, dispatches, device_bytes," \
  " peak_bytes, artifact, backend, build, flags, device, driver, environment, shapes,"        \
  " tolerance, timeout, host, \"check\", command, triage, cached, bounds, kernel_check,"      \
  " layers, variables, binaries, length(reproducer) AS has_reproducer"
#define BY_NAME " ORDER BY model, target, \"case\""

// Walking the series in the order of their names avoids a sort, and lets a slice stop early.
#define OF_RUN \
  " FROM series CROSS JOIN results USING (series) WHERE run = ?1" BY_NAME " LIMIT ?2 OFFSET ?3"
#define TRIALS_OF_RUN " FROM trials WHERE id IN (SELECT id" OF_RUN ")" BY_NAME

Rows query_run_rows(Query query, const RunSummary *run, RowDetail detail, Slice slice) {
  static const char *const statements[] = {
      [ROWS_BRIEF] = "SELECT " BRIEF OF_RUN,
      [ROWS_SUMMARY] = "SELECT " SUMMARY TRIALS_OF_RUN,
      [ROWS_FULL] = "SELECT " SUMMARY
                    ", iif(outcome IN ('pass', 'compiled'), NULL, log) AS log" TRIALS_OF_RUN,
  };
  const SqlValue values[] = {
      sql_int(run->key), sql_int((int64_t)slice.limit), sql_int((int64_t)slice.offset), {0}};
  return rows_read(sql_prepare(query.results, statements[detail], values), query.arena);
}

Rows query_latest_rows(Query query) {
  Sql sql = SQL(query.results,
                "SELECT " BRIEF
                " FROM series CROSS JOIN results USING (series)"
                " WHERE id = latest AND latest_run >= " NEWEST_RUN " - ?1" BY_NAME,
                sql_int(RETIRED_AFTER_MS));
  return rows_read(sql, query.arena);
}

Rows query_model_rows(Query query, const char *model) {
  Sql sql = SQL(query.results,
                "SELECT " SUMMARY
                " FROM trials WHERE id IN (SELECT latest FROM series WHERE model = ?1)" BY_NAME,
                sql_text(model));
  return rows_read(sql, query.arena);
}

const Row *query_row(Query query, int64_t id, RowDetail detail) {
  Sql sql =
      detail == ROWS_FULL
          ? SQL(query.results,
                "SELECT " SUMMARY
                ", log, profile, reproducer, shaders, device_features FROM trials WHERE id = ?1",
                sql_int(id))
          : SQL(query.results, "SELECT " SUMMARY " FROM trials WHERE id = ?1", sql_int(id));
  return rows_read(sql, query.arena).items;
}

const Row *query_reproducer_row(Query query, const Row *row) {
  const json_t *first = json_object_get(row->trial.triage, "same_cause_as");
  const char *model = json_string_value(json_object_get(first, "model")),
             *case_name = json_string_value(json_object_get(first, "case"));
  if (row->has_reproducer || !model || !case_name) return row->has_reproducer ? row : NULL;
  Sql sql =
      SQL(query.results,
          "SELECT " SUMMARY
          " FROM trials WHERE run = ?1 AND reproducer IS NOT NULL AND series ="
          " (SELECT series FROM series WHERE model = ?2 AND \"case\" = ?3 AND target = ?4)",
          sql_int(row->run), sql_text(model), sql_text(case_name), sql_text(row->trial.target));
  return rows_read(sql, query.arena).items;
}

const char **query_models(Query query, size_t *out_count) {
  static const Field fields[] = {{.name = "model", .type = FIELD_TEXT}, {0}};
  return sql_rows(
      SQL(query.results, "SELECT DISTINCT model FROM series WHERE latest ORDER BY model"),
      query.arena, fields, sizeof(const char *), out_count);
}

// Naming both values of in_history lets the index `history` find the runs.
Rows query_peers(Query query, const Row *row) {
  const Trial *trial = &row->trial;
  Sql sql = SQL(query.results,
                "SELECT min(abs(run - ?5)), " SUMMARY
                " FROM trials WHERE series IN"
                " (SELECT series FROM series WHERE model = ?1 AND \"case\" = ?2 AND target != ?3)"
                " AND in_history IN (0, 1) AND run BETWEEN ?5 - ?6 AND ?5 + ?6 AND artifact = ?4"
                " AND (in_history OR run = ?5) AND " IS_VERDICT " GROUP BY series ORDER BY target",
                sql_text(trial->model), sql_text(trial->result.case_name), sql_text(trial->target),
                sql_text(trial->artifact), sql_int(row->run), sql_int(DAY_MS));
  return rows_read(sql, query.arena);
}

Rows query_awaited(Query query) {
  Sql sql = SQL(query.results,
                "SELECT model, target, max(run) AS run, run_id FROM awaited JOIN runs USING (run)"
                " WHERE baseline IS NULL AND run + ?1 >= " NEWEST_RUN
                " GROUP BY model, target ORDER BY model, target",
                sql_int(RETIRED_AFTER_MS));
  return rows_read(sql, query.arena);
}

Points query_points(Query query, int64_t series, size_t limit) {
  return points_read(
      SQL(query.results,
          "SELECT " POINT_COLUMNS
          " FROM results WHERE series = ?1 AND in_history = 1 ORDER BY run DESC LIMIT ?2",
          sql_int(series), sql_int((int64_t)limit)),
      query.arena);
}

// ---- Reports

Report query_report(Query query, const RunSummary *run, RowDetail detail) {
  Record *record = arena_copy(query.arena, &run->record, 1, sizeof *record);
  Rows rows = query_run_rows(query, run, detail, WHOLE);
  record->trials = arena_alloc(query.arena, rows.count, sizeof(Trial));
  for (; record->trial_count < rows.count; record->trial_count++)
    record->trials[record->trial_count] = rows.items[record->trial_count].trial;

  Report report = {record, query_run_changes(query, run->key, ALL_SHARDS, WHOLE)};
  const Shard *shards = query_shards(query, run);
  for (int64_t i = 0; i < record->shard_count; i++)
    if (!shards[i].has_reported)
      *ARENA_PUSH(query.arena, report.missing_shards, report.missing_shard_count) = i;
  return report;
}
