#include "nightly/history/timeline.h"

#include <math.h>
#include <string.h>

#include "nightly/history/shift.h"
#include "nightly/history/tables.h"

static const Metric *metric_of(Measure measure) {
  return measure == MEASURE_ERROR ? &error_metric : &time_metric;
}

static ChangeKind kind_of_shift(Measure measure, bool is_worse) {
  if (measure == MEASURE_ERROR) return is_worse ? CHANGE_LESS_ACCURATE : CHANGE_MORE_ACCURATE;
  return is_worse ? CHANGE_SLOWER : CHANGE_FASTER;
}

typedef struct {
  Query query;
  int64_t series;
  bool in_history;
} Timeline;

// A change, with the results around it.
typedef struct {
  Change change;
  const Point *before;  // Or NULL.
  const Point *after;
  int64_t found;  // The run that showed it.
} Detection;

static void save(const Timeline *timeline, Detection detection) {
  Query query = timeline->query;
  Change *change = &detection.change;
  const Row *before =
      detection.before ? query_row(query, detection.before->id, ROWS_SUMMARY) : NULL;
  const Row *after = query_row(query, detection.after->id, ROWS_SUMMARY);
  const RunSummary *runs[] = {before ? query_run(query, before->run_id) : NULL,
                              after ? query_run(query, after->run_id) : NULL};
  if (runs[0] && runs[1])
    change_find_differences(query.arena, change, (const Trial *[]){&before->trial, &after->trial},
                            (json_t *[]){runs[0]->record.labels, runs[1]->record.labels});

  // If the change is stored already, it has been acknowledged, and must keep its id and note.
  Sql sql = SQL(
      query.results,
      "INSERT OR IGNORE INTO changes (series, in_history, last_before, first_after, found,"
      " kind, measure, is_unexpected, before, after, differences)"
      " VALUES (?1, ?2, nullif(?3, 0), ?4, ?5, :kind, :measure, :regression, :before, :after, "
      ":differences)",
      sql_int(timeline->series), sql_int(timeline->in_history), sql_int(before ? before->run : 0),
      sql_int(detection.after->run), sql_int(detection.found));
  sql_run(sql_bind(sql, query.arena, change_fields, change));
}

// Closes the open changes for the worse in `measure` that began from `level` or above.
static void close_changes(const Timeline *timeline, Measure measure, int64_t run, double level) {
  ChangeKind kind = measure == MEASURE_STATUS ? CHANGE_BROKE : kind_of_shift(measure, true);
  sql_run(SQL(timeline->query.results,
              "UPDATE changes SET closed = ?3 WHERE series = ?1 AND kind = ?2 AND measure = ?5"
              " AND in_history AND closed IS NULL AND first_after < ?3"
              " AND (before IS NULL OR before >= ?4)",
              sql_int(timeline->series), sql_text(change_kind_name(kind)), sql_int(run),
              sql_real(level), sql_text(measure_choice(measure))));
}

// What a result in the run `run` is compared with: the last verdict in history before it, or else
// the verdict of the run `baseline`.
static const Point *verdict_before(Query query, int64_t series, int64_t run, const char *baseline) {
  Sql sql = !baseline || strcmp(baseline, BASELINE_LATEST) == 0
                ? SQL(query.results,
                      "SELECT " POINT_COLUMNS
                      " FROM results WHERE series = ?1 AND in_history = 1"
                      " AND run < ?2 AND " IS_VERDICT " ORDER BY run DESC LIMIT 1",
                      sql_int(series), sql_int(baseline ? NEWEST : run))
                : SQL(query.results,
                      "SELECT " POINT_COLUMNS
                      " FROM results WHERE series = ?1"
                      " AND run = (SELECT run FROM runs WHERE run_id = ?2) AND " IS_VERDICT,
                      sql_int(series), sql_text(baseline));
  return points_read(sql, query.arena).items;
}

static bool is_new_failure(const Point *before, Outcome outcome, Status status) {
  return outcome == OUTCOME_FAILURE &&
         !(before && before->outcome == OUTCOME_FAILURE && before->status == status);
}

// Whether `point` only compiled, on a target that used to run. It then says nothing about the
// earlier result, unless that was a compile error.
static bool keeps_earlier_verdict(Query query, const Point *before, const Point *point) {
  if (!before || point->status != STATUS_COMPILED || before->status == STATUS_COMPILED ||
      before->status == STATUS_COMPILE_ERROR)
    return false;
  const Row *row = query_row(query, before->id, ROWS_SUMMARY);
  return !row || !same_text(row->trial.check, CHECK_COMPILATION);
}

static void find_status_change(const Timeline *timeline, const Point *before, const Point *point) {
  if (keeps_earlier_verdict(timeline->query, before, point)) return;
  bool is_unexpected = is_new_failure(before, point->outcome, point->status);
  bool differs = before && before->status != point->status;
  bool stays_compiled = !differs && point->status == STATUS_COMPILED;
  if (timeline->in_history && before && !stays_compiled &&
      (differs || before->outcome != point->outcome))
    close_changes(timeline, MEASURE_STATUS, point->run, 0);
  if (!is_unexpected && !differs) return;
  if (!is_unexpected && before->status == STATUS_COMPILED && point->status == STATUS_PASS) return;
  bool is_fixed = outcome_is_pass(point->outcome) || point->outcome == OUTCOME_COMPILED;
  Change change = {.kind = is_fixed ? CHANGE_FIXED : CHANGE_BROKE,
                   .is_regression = is_unexpected,
                   .before = NAN,
                   .after = NAN};
  save(timeline, (Detection){change, before, point, point->run});
}

// The passes up to `run`. Failures are left out, since their times and errors are not comparable.
static Points passes_until(Query query, int64_t series, int64_t run) {
  return points_read(
      SQL(query.results,
          "SELECT " POINT_COLUMNS " FROM results WHERE series = ?1 AND in_history = 1"
          " AND run <= ?2 AND outcome IN ('pass', 'unexpected-pass')"
          " ORDER BY run DESC LIMIT ?3",
          sql_int(series), sql_int(run), sql_int(SHIFT_WINDOW)),
      query.arena);
}

typedef struct {
  double values[SHIFT_WINDOW];
  const Point *points[SHIFT_WINDOW];
  Nights nights;
} Window;

// Fills `window` with the passes that have a value for `measure`. False if there is none since the
// last shift.
static bool window_fill(Window *window, const Timeline *timeline, Measure measure, Points passes) {
  if (!passes.count) return false;
  int64_t last_shift =
      sql_integer(SQL(timeline->query.results,
                      "SELECT max(first_after) FROM changes"
                      " WHERE series = ?1 AND measure = ?2 AND in_history AND found <= ?3",
                      sql_int(timeline->series), sql_text(measure_choice(measure)),
                      sql_int(passes.items[passes.count - 1].run)));
  Nights *nights = &window->nights;
  *nights = (Nights){.values = window->values};
  for (const Point *point = passes.items; point < passes.items + passes.count; point++) {
    if (!measure_is_followed(&point->measures, measure)) continue;
    window->points[nights->count] = point;
    window->values[nights->count++] = point->measures.of[measure];
    nights->level_start += point->run < last_shift;
  }
  return nights->level_start < nights->count;
}

static Change change_of_shift(Measure measure, Shift shift) {
  bool is_worse = shift.after > shift.before;
  return (Change){.kind = kind_of_shift(measure, is_worse),
                  .measure = measure,
                  .is_regression = is_worse,
                  .before = shift.before,
                  .after = shift.after};
}

static void find_shifts(const Timeline *timeline, const Point *point) {
  Points passes = passes_until(timeline->query, timeline->series, point->run);
  FOR_EACH_NUMBER (measure) {
    Window window;
    if (!measure_is_followed(&point->measures, measure) ||
        !window_fill(&window, timeline, measure, passes))
      continue;
    Shift shift = shift_find(metric_of(measure), window.nights);
    if (!shift.found) continue;
    double reached = shift.after > metric_of(measure)->floor ? shift.after / shift.resolution : 0;
    if (shift.after < shift.before) close_changes(timeline, measure, point->run, reached);
    save(timeline, (Detection){change_of_shift(measure, shift), window.points[shift.first - 1],
                               window.points[shift.first], point->run});
  }
}

void timeline_replay(Query query, int64_t series, int64_t from) {
  Timeline timeline = {query, series, .in_history = true};
  sql_run(
      SQL(query.results,
          "DELETE FROM changes WHERE series = ?1 AND in_history AND +found >= ?2 AND note IS NULL",
          sql_int(series), sql_int(from)));
  sql_run(SQL(query.results, "UPDATE changes SET closed = NULL WHERE series = ?1 AND closed >= ?2",
              sql_int(series), sql_int(from)));
  sql_run(SQL(query.results,
              "UPDATE series SET (latest, latest_run) = (SELECT id, run FROM results"
              " WHERE series = ?1 AND in_history = 1 ORDER BY run DESC LIMIT 1) WHERE series = ?1",
              sql_int(series)));

  const Point *before = verdict_before(query, series, from, NULL);
  Points points =
      points_read(SQL(query.results,
                      "SELECT " POINT_COLUMNS " FROM results WHERE series = ?1"
                      " AND in_history = 1 AND run >= ?2 AND " IS_VERDICT " ORDER BY run DESC",
                      sql_int(series), sql_int(from)),
                  query.arena);
  for (size_t i = 0; i < points.count; i++) {
    const Point *point = &points.items[i];
    find_status_change(&timeline, before, point);
    if (outcome_is_pass(point->outcome)) find_shifts(&timeline, point);
    before = point;
  }
}

void timeline_compare(Query query, int64_t series, int64_t run, const char *baseline) {
  Timeline timeline = {query, series, .in_history = false};
  sql_run(SQL(query.results, "DELETE FROM changes WHERE series = ?1 AND first_after = ?2",
              sql_int(series), sql_int(run)));
  Sql sql =
      SQL(query.results,
          "SELECT " POINT_COLUMNS " FROM results WHERE series = ?1 AND run = ?2 AND " IS_VERDICT,
          sql_int(series), sql_int(run));
  const Point *point = points_read(sql, query.arena).items;
  if (!point) return;
  const Point *before = verdict_before(query, series, run, baseline);
  find_status_change(&timeline, before, point);
  if (!before || !outcome_is_pass(before->outcome) || !outcome_is_pass(point->outcome)) return;

  // A baseline that is itself a pre-merge run has no history but its one result.
  Points passes = passes_until(query, series, before->run);
  if (!passes.count || passes.items[passes.count - 1].id != before->id)
    passes = (Points){(Point *)before, 1};
  FOR_EACH_NUMBER (measure) {
    Window window;
    const Metric *metric = metric_of(measure);
    double value = point->measures.of[measure];
    if (!measure_is_followed(&point->measures, measure) ||
        !window_fill(&window, &timeline, measure, passes))
      continue;
    // The baseline's own result may already show a shift that history has yet to confirm.
    Shift shift = shift_compare(metric, window.nights, value);
    double moved = value / before->measures.of[measure];
    if (shift.found && (shift.after > shift.before ? moved : 1 / moved) > metric->min_ratio)
      save(&timeline, (Detection){change_of_shift(measure, shift), before, point, run});
  }
}

double query_baseline_ms(Query query, int64_t series, Measure time) {
  const Change *oldest = sql_row(SQL(query.results,
                                     "SELECT before FROM changes WHERE series = ?1 AND measure = ?2"
                                     " AND in_history AND regression ORDER BY first_after LIMIT 1",
                                     sql_int(series), sql_text(measure_choice(time))),
                                 query.arena, change_fields, sizeof(Change));
  if (oldest) return oldest->before;
  Window window;
  Timeline timeline = {query, series};
  return window_fill(&window, &timeline, time, passes_until(query, series, NEWEST))
             ? present_level(window.nights)
             : NAN;
}

Error *results_is_new_failure(Results *results, const char *baseline, const Trial *trial,
                              bool *out_is_new) {
  Query query = {results, arena_create()};
  int64_t series = sql_integer(
      sql_bind(SQL(results, "SELECT " SERIES_OF_TRIAL), query.arena, trial_fields, trial));
  *out_is_new = is_new_failure(verdict_before(query, series, NEWEST, baseline), trial->outcome,
                               trial->result.status);
  arena_destroy(query.arena);
  return results_take_fault(results);
}
