#include <string.h>

#include "nightly/history/tables.h"

// ---- Runs

#define NEWEST_RUN "(SELECT run FROM runs WHERE baseline IS NULL ORDER BY run DESC LIMIT 1)"

static const Field summary_fields[] = {
    {FIELD("run", INTEGER, RunSummary, key)},
    {FIELD("reported_shards", INTEGER, RunSummary, reported_shards)},
    {.items = run_fields},
};

typedef struct {
  int choice;
  int64_t count;
} Tally;

static void read_tallies(Sql sql, Arena *arena, const char *(*choice)(int), int64_t *counts) {
  const Field fields[] = {
      {FIELD("choice", CHOICE, Tally, choice), .choice = choice},
      {FIELD("count", INTEGER, Tally, count)},
      {0},
  };
  size_t count;
  const Tally *tallies = sql_rows(sql, arena, fields, sizeof(Tally), &count);
  for (size_t i = 0; i < count; i++) counts[tallies[i].choice] = tallies[i].count;
}

#define SELECT_RUNS                                                                                \
  "SELECT *, run AS started, (SELECT max(finished) FROM shards WHERE run = runs.run) AS finished," \
  " (SELECT count(*) FROM shards WHERE run = runs.run) AS reported_shards FROM runs "

static RunSummaries read_runs(Query query, Sql sql) {
  RunSummaries runs;
  runs.items = sql_rows(sql, query.arena, summary_fields, sizeof(RunSummary), &runs.count);
  for (size_t i = 0; i < runs.count; i++)
    read_tallies(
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
                "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE "
                "n + 1 < ?2)"
                " SELECT shard IS NOT NULL AS has_reported, host, started, finished,"
                " (SELECT group_concat(model || ' on ' || target, ', ') FROM awaited WHERE run = "
                "?1 AND shard = n) AS awaited"
                " FROM numbers LEFT JOIN shards ON run = ?1 AND shard = n ORDER BY n",
                sql_int(run->key), sql_int(run->record.shard_count));
  return sql_row(sql, query.arena, fields, sizeof(Shard))
             ?: arena_alloc(query.arena, (size_t)run->record.shard_count, sizeof(Shard));
}

// ---- Results

const Field row_fields[] = {
    {FIELD("id", INTEGER, Row, id)},
    {FIELD("series", INTEGER, Row, series)},
    {FIELD("run", INTEGER, Row, run)},
    {FIELD("run_id", TEXT, Row, run_id)},
    {FIELD("has_reproducer", FLAG, Row, has_reproducer)},
    {.items = trial_fields},
};

#define BRIEF                                                                               \
  "id, series, run, model, \"case\", target, status, outcome, message, reason, median_ms, " \
  "max_abs_error"
#define SUMMARY                                                                               \
  BRIEF                                                                                       \
  ", run_id, expected, max_ratio, compile_ms, samples_ms, wall_ms, dispatches, device_bytes," \
  " peak_bytes, artifact, backend, build, flags, device, driver, environment, shapes, "       \
  "tolerance,"                                                                                \
  " time_limit, host, command, triage, length(reproducer) AS has_reproducer"
#define BY_NAME " ORDER BY model, target, \"case\""

// Walking the series in the order of their names spares a sort, and lets a slice stop early.
#define OF_RUN                                         \
  " FROM (SELECT series AS wanted FROM series" BY_NAME \
  " LIMIT -1) CROSS JOIN trials"                       \
  " ON run = ?1 AND series = wanted LIMIT ?2 OFFSET ?3"

static Rows read_rows(Query query, Sql sql) {
  Rows rows;
  rows.items = sql_rows(sql, query.arena, row_fields, sizeof(Row), &rows.count);
  return rows;
}

Rows query_run_rows(Query query, const RunSummary *run, RowDetail detail, Slice slice) {
  static const char *const statements[] = {
      [ROWS_BRIEF] = "SELECT " BRIEF ", artifact" OF_RUN,
      [ROWS_SUMMARY] = "SELECT " SUMMARY OF_RUN,
      [ROWS_FULL] = "SELECT " SUMMARY ", iif(outcome = 'pass', NULL, log) AS log" OF_RUN,
  };
  const SqlValue values[] = {
      sql_int(run->key), sql_int((int64_t)slice.limit), sql_int((int64_t)slice.offset), {0}};
  return read_rows(query, sql_prepare(query.results, statements[detail], values));
}

Rows query_latest_rows(Query query) {
  return read_rows(
      query, SQL(query.results,
                 "SELECT " BRIEF " FROM (SELECT model, \"case\", target, latest FROM series)"
                 " CROSS JOIN results ON id = latest WHERE run >= " NEWEST_RUN " - ?1" BY_NAME,
                 sql_int(RETIRED_AFTER_MS)));
}

Rows query_model_rows(Query query, const char *model) {
  return read_rows(
      query, SQL(query.results,
                 "SELECT " SUMMARY
                 " FROM trials WHERE id IN (SELECT latest FROM series WHERE model = ?1)" BY_NAME,
                 sql_text(model)));
}

const Row *query_row(Query query, int64_t id, RowDetail detail) {
  Sql sql = detail == ROWS_FULL
                ? SQL(query.results,
                      "SELECT " SUMMARY ", log, profile, reproducer FROM trials WHERE id = ?1",
                      sql_int(id))
                : SQL(query.results, "SELECT " SUMMARY " FROM trials WHERE id = ?1", sql_int(id));
  return read_rows(query, sql).items;
}

const char **query_models(Query query, size_t *out_count) {
  static const Field fields[] = {{.name = "model", .type = FIELD_TEXT}, {0}};
  return sql_rows(
      SQL(query.results, "SELECT DISTINCT model FROM series WHERE latest ORDER BY model"),
      query.arena, fields, sizeof(const char *), out_count);
}

Rows query_peers(Query query, const Row *row) {
  const Trial *trial = &row->trial;
  return read_rows(
      query, SQL(query.results,
                 "SELECT " SUMMARY
                 ", min(abs(run - ?5)) FROM trials WHERE series IN (SELECT series FROM series"
                 " WHERE model = ?1 AND \"case\" = ?2 AND target != ?3) AND artifact = ?4"
                 " AND in_history IN (0, 1) AND run BETWEEN ?5 - ?6 AND ?5 + ?6"
                 " AND (in_history OR run = ?5) AND " IS_VERDICT " GROUP BY series ORDER BY target",
                 sql_text(trial->model), sql_text(trial->result.case_name), sql_text(trial->target),
                 sql_text(trial->artifact), sql_int(row->run), sql_int(DAY_MS)));
}

Rows query_awaited(Query query) {
  return read_rows(
      query, SQL(query.results,
                 "SELECT model, target, max(run) AS run, run_id FROM awaited JOIN runs USING (run)"
                 " WHERE baseline IS NULL AND run >= " NEWEST_RUN
                 " - ?1 GROUP BY model, target ORDER BY model, target",
                 sql_int(RETIRED_AFTER_MS)));
}

const Field point_fields[] = {
    {FIELD("id", INTEGER, Point, id)},
    {FIELD("started", TIME, Point, run)},
    {FIELD("outcome", CHOICE, Point, outcome), .choice = outcome_choice},
    {FIELD("status", CHOICE, Point, status), .choice = status_choice},
    {FIELD("median_ms", NUMBER, Point, median_ms)},
    {FIELD("max_abs_error", NUMBER, Point, max_abs_error)},
    {0},
};

Points points_read(Sql sql, Arena *arena) {
  Points points;
  points.items = sql_rows(sql, arena, point_fields, sizeof(Point), &points.count);
  for (size_t i = 0; i < points.count / 2; i++) {
    Point newer = points.items[i];
    points.items[i] = points.items[points.count - 1 - i];
    points.items[points.count - 1 - i] = newer;
  }
  return points;
}

Points query_points(Query query, int64_t series, size_t limit) {
  return points_read(
      SQL(query.results,
          "SELECT " POINT_COLUMNS
          " FROM results WHERE series = ?1 AND in_history = 1 ORDER BY run DESC LIMIT ?2",
          sql_int(series), sql_int((int64_t)limit)),
      query.arena);
}

// ---- Changes

#define SELECT_CHANGES "SELECT * FROM named_changes WHERE "
#define WORST_FIRST                                                                 \
  " ORDER BY instr('broke slower less-accurate fixed faster more-accurate', kind)," \
  " first_after DESC, target, last_before, model, \"case\""
#define LATEST_RUN "(SELECT run FROM results WHERE id = latest)"
#define IS_NEW "(found >= " NEWEST_RUN " - ?2 AND found = " LATEST_RUN ")"
#define IS_OPEN "regression AND " LATEST_RUN " >= " NEWEST_RUN " - ?1"
#define IN_SLICE(condition, order)                                                    \
  SELECT_CHANGES                                                                      \
  "in_history AND " condition                                                         \
  " AND (?3 IS NULL OR series IN (SELECT series FROM series WHERE model = ?3))" order \
  " LIMIT ?4 OFFSET ?5"

static Changes read_changes(Query query, Sql sql) {
  Changes changes;
  changes.items = sql_rows(sql, query.arena, change_fields, sizeof(Change), &changes.count);
  return changes;
}

Changes query_changes(Query query, ChangeState state, const char *model, Slice slice) {
  static const char *const statements[] = {
      [CHANGES_NEW] = IN_SLICE(IS_NEW, WORST_FIRST),
      [CHANGES_OLDER] = IN_SLICE(IS_OPEN " AND NOT " IS_NEW, WORST_FIRST),
      [CHANGES_OPEN] = IN_SLICE(IS_OPEN, WORST_FIRST),
      [CHANGES_ALL] = IN_SLICE("true", " ORDER BY found DESC, id DESC"),
  };
  const SqlValue values[] = {sql_int(RETIRED_AFTER_MS),
                             sql_int(DAY_MS),
                             sql_text(model),
                             sql_int((int64_t)slice.limit),
                             sql_int((int64_t)slice.offset),
                             {0}};
  return read_changes(query, sql_prepare(query.results, statements[state], values));
}

Changes query_run_changes(Query query, int64_t run, int64_t shard, Slice slice) {
  return read_changes(
      query, SQL(query.results,
                 SELECT_CHANGES "found = ?1 AND (?2 < 0 OR ?2 = (SELECT shard FROM results"
                                " WHERE run = ?1 AND series = named_changes.series))" WORST_FIRST
                                " LIMIT ?3 OFFSET ?4",
                 sql_int(run), sql_int(shard), sql_int((int64_t)slice.limit),
                 sql_int((int64_t)slice.offset)));
}

Changes query_row_changes(Query query, const Row *row) {
  return read_changes(
      query, SQL(query.results, SELECT_CHANGES "series = ?1 AND first_after = ?2" WORST_FIRST,
                 sql_int(row->series), sql_int(row->run)));
}

void query_change_counts(Query query, ChangeState state, int64_t out_counts[CHANGE_KIND_COUNT]) {
#define COUNT_WHERE(condition)                                                                  \
  "SELECT kind AS choice, count(*) AS count FROM named_changes WHERE in_history AND " condition \
  " GROUP BY +kind"
  Sql sql =
      state == CHANGES_NEW
          ? SQL(query.results,
                COUNT_WHERE(IS_NEW
                            " AND (regression OR kind IN ('fixed', 'faster', 'more-accurate'))"),
                sql_int(RETIRED_AFTER_MS), sql_int(DAY_MS))
          : SQL(query.results, COUNT_WHERE(IS_OPEN), sql_int(RETIRED_AFTER_MS));
  memset(out_counts, 0, CHANGE_KIND_COUNT * sizeof *out_counts);
  read_tallies(sql, query.arena, field_find(change_fields, "kind")->choice, out_counts);
}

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
