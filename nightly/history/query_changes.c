// The queries about changes. Thousands may be open, so each query first selects ids from the table
// `changes`, and joins only those rows with their results.
#include <string.h>

#include "nightly/history/query.h"
#include "nightly/history/tables.h"

#define BARE " FROM changes CROSS JOIN series USING (series) WHERE "
#define CHOSEN(condition, order)                                            \
  "SELECT * FROM named_changes WHERE id IN (SELECT id" BARE condition order \
  " LIMIT ?4 OFFSET ?5)" order

#define WORST_FIRST                                                                 \
  " ORDER BY instr('broke slower less-accurate fixed faster more-accurate', kind)," \
  " first_after DESC, target, last_before NULLS LAST, model, \"case\", measure"

#define IS_OPEN "in_history AND regression AND latest_run >= " NEWEST_RUN " - ?1"
#define IS_RECENT "found >= " NEWEST_RUN " - ?2 AND found = latest_run"
#define IS_NEW "in_history AND " IS_RECENT

static Changes read_changes(Query query, Sql sql) {
  Changes changes;
  changes.items = sql_rows(sql, query.arena, change_fields, sizeof(Change), &changes.count);
  return changes;
}

Changes query_changes(Query query, ChangeState state, const char *model, Slice slice) {
#define OF_MODEL \
  " AND (?3 IS NULL OR changes.series IN (SELECT series FROM series WHERE model = ?3))"
  static const char *const statements[] = {
      [CHANGES_NEW] = CHOSEN(IS_NEW OF_MODEL, WORST_FIRST),
      [CHANGES_OLDER] = CHOSEN(IS_OPEN " AND NOT (" IS_RECENT ")" OF_MODEL, WORST_FIRST),
      [CHANGES_OPEN] = CHOSEN(IS_OPEN OF_MODEL, WORST_FIRST),
      [CHANGES_ALL] = CHOSEN("in_history" OF_MODEL, " ORDER BY found DESC, id DESC"),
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
#define SHARD "(SELECT shard FROM results WHERE run = ?1 AND results.series = changes.series)"
  Sql sql = SQL(query.results, CHOSEN("found = ?1 AND ?2 IN (?3, " SHARD ")", WORST_FIRST),
                sql_int(run), sql_int(shard), sql_int(ALL_SHARDS), sql_int((int64_t)slice.limit),
                sql_int((int64_t)slice.offset));
  return read_changes(query, sql);
}

Changes query_row_changes(Query query, const Row *row) {
  Sql sql = SQL(query.results,
                "SELECT * FROM named_changes WHERE series = ?1 AND first_after = ?2" WORST_FIRST,
                sql_int(row->series), sql_int(row->run));
  return read_changes(query, sql);
}

void query_change_counts(Query query, ChangeState state, int64_t out_counts[CHANGE_KIND_COUNT]) {
#define COUNTED(condition) "SELECT kind AS choice, count(*) AS count" BARE condition " GROUP BY 1"
#define IS_FOR_THE_BETTER "kind IN ('fixed', 'faster', 'more-accurate')"
  SqlValue retired = sql_int(RETIRED_AFTER_MS);
  Sql sql = state == CHANGES_NEW
                ? SQL(query.results, COUNTED(IS_NEW " AND (regression OR " IS_FOR_THE_BETTER ")"),
                      retired, sql_int(DAY_MS))
                : SQL(query.results, COUNTED(IS_OPEN), retired);
  memset(out_counts, 0, CHANGE_KIND_COUNT * sizeof *out_counts);
  tallies_read(sql, query.arena, field_find(change_fields, "kind")->choice, out_counts);
}

OpenShifts query_open_shifts(Query query) {
  const Field fields[] = {
      {FIELD("series", INTEGER, OpenShift, series)},
      {FIELD("kind", CHOICE, OpenShift, kind), .choice = field_find(change_fields, "kind")->choice},
      {FIELD("measure", CHOICE, OpenShift, measure), .choice = measure_choice},
      {FIELD("ratio", NUMBER, OpenShift, ratio)},
      {0},
  };
  Sql sql =
      SQL(query.results,
          "SELECT series, kind, measure, after / before AS ratio, min(first_after) FROM changes"
          " WHERE in_history AND regression AND kind != 'broke' GROUP BY series ORDER BY series");
  OpenShifts shifts;
  shifts.items = sql_rows(sql, query.arena, fields, sizeof(OpenShift), &shifts.count);
  return shifts;
}
