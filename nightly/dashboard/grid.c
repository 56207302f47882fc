#include "nightly/dashboard/grid.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nightly/dashboard/chart.h"
#include "tank/base/words.h"

enum { TREND_RUNS = 14 };

static int by_place(const Trial *a, const Trial *b) {
  return strcmp(a->model, b->model) ?: strcmp(a->target, b->target);
}

// Takes the cases of one model on one target, and keeps those of the latest run.
static void keep_latest_rows(Cell *cell, Row *rows, size_t count) {
  int64_t latest = 0;
  for (size_t i = 0; i < count; i++) latest = MAX(latest, rows[i].run);
  cell->rows.items = rows;
  for (size_t i = 0; i < count; i++) {
    if (rows[i].run != latest) continue;
    Row *row = &rows[cell->rows.count++];
    if (row != &rows[i]) *row = rows[i];
    if (!cell->worst ||
        outcome_severity(row->trial.outcome) > outcome_severity(cell->worst->trial.outcome))
      cell->worst = row;
  }
}

Grid grid_read(Query query) {
  Rows rows = query_latest_rows(query), awaited = query_awaited(query);
  Map targets = {query.arena};
  Grid grid = {0};
  for (size_t i = 0, j = 0; i < rows.count || j < awaited.count;) {
    int order = i == rows.count      ? 1
                : j == awaited.count ? -1
                                     : by_place(&rows.items[i].trial, &awaited.items[j].trial);
    const Trial *place = order <= 0 ? &rows.items[i].trial : &awaited.items[j].trial;
    Cell *cell = ARENA_PUSH(query.arena, grid.cells, grid.cell_count);
    *cell = (Cell){place->model, place->target};
    size_t first = i;
    while (i < rows.count && by_place(&rows.items[i].trial, place) == 0) i++;
    if (i > first) keep_latest_rows(cell, &rows.items[first], i - first);
    if (order >= 0 && (!cell->worst || awaited.items[j].run > cell->worst->run))
      cell->missing = &awaited.items[j];
    j += order >= 0;

    if (map_add(&targets, cell->target))
      *ARENA_PUSH(query.arena, grid.targets, grid.target_count) = cell->target;
  }
  words_sort(grid.targets, grid.target_count);
  return grid;
}

static int by_series(const void *left, const void *right) {
  const OpenShift *a = left, *b = right;
  return (a->series > b->series) - (a->series < b->series);
}

static const OpenShift *shift_of(OpenShifts shifts, const Row *row) {
  if (!shifts.count || row->trial.outcome != OUTCOME_PASS) return NULL;
  return bsearch(&(OpenShift){row->series}, shifts.items, shifts.count, sizeof(OpenShift),
                 by_series);
}

// The case that the cell shows: one that failed, one with an open shift in time or error, one that
// is known to fail, or else any; and of those that pass, the slowest.
static const Row *shown_row(const Cell *cell, OpenShifts shifts) {
  if (outcome_severity(cell->worst->trial.outcome) >= outcome_severity(OUTCOME_INFRA))
    return cell->worst;
  const Row *slowest = cell->worst, *shifted = NULL;
  for (const Row *row = cell->rows.items; row < cell->rows.items + cell->rows.count; row++) {
    double time_ms = row->trial.result.median_ms;
    if (shift_of(shifts, row) && (!shifted || time_ms > shifted->trial.result.median_ms))
      shifted = row;
    if (slowest->trial.outcome == OUTCOME_PASS && time_ms > slowest->trial.result.median_ms)
      slowest = row;
  }
  return shifted ?: slowest;
}

static Measure shown_time(const Trial *shown, const OpenShift *shift) {
  Measures measures = measures_of_result(&shown->result);
  return shift && shift->kind == CHANGE_SLOWER ? shift->measure : measures_main_time(&measures);
}

static const char *cell_words(Page *page, const Cell *cell, const Trial *shown,
                              const OpenShift *shift) {
  Measure measure = shown_time(shown, shift);
  double time_ms = measures_of_result(&shown->result).of[measure];
  const char *time = arena_printf(page->arena, "%s%s", text_of_time(page->arena, time_ms),
                                  measure_suffix(measure));
  if (shift && shift->kind == CHANGE_SLOWER)
    return arena_printf(page->arena, "%+.0f%% %s", 100 * (shift->ratio - 1), time);
  if (shift) return "less accurate";
  if (shown->outcome == OUTCOME_PASS && !isnan(time_ms)) return time;
  size_t alike = 0;
  for (size_t i = 0; i < cell->rows.count; i++)
    alike += cell->rows.items[i].trial.outcome == shown->outcome;
  const char *label = trial_label(page->arena, shown->outcome, shown->result.status);
  return alike == cell->rows.count
             ? label
             : arena_printf(page->arena, "%s %zu/%zu", label, alike, cell->rows.count);
}

static void fill_cell(Page *page, View *view, const Cell *cell, OpenShifts shifts, int64_t newest) {
  if (cell->missing) {
    view_flag(view, "is_missing", true);
    set_style(view, STYLE_MISSING);
    view_text(view, "href", href_run(page, cell->missing->run_id));
    return;
  }
  const Row *shown = shown_row(cell, shifts);
  const OpenShift *shift = shift_of(shifts, shown);
  Style style = shift ? style_of_change(shift->kind) : style_of_outcome(shown->trial.outcome);
  int64_t age_days = (newest - shown->run - HOUR_MS) / DAY_MS;
  if (age_days && strcmp(style.tone, "good") == 0) style.tone = "mute";
  set_style(view, style);
  view_text(view, "case", shown->trial.result.case_name);
  view_text(view, "href", href_model(page, cell->model));
  view_text(view, "anchor", name_escape(page->arena, cell->target));
  view_text(view, "words", cell_words(page, cell, &shown->trial, shift));
  if (age_days)
    view_text(view, "age", text_of_count(page->arena, (size_t)age_days, "day"));
  else
    add_sparkline(page, view, query_points(page->query, shown->series, TREND_RUNS),
                  shown_time(&shown->trial, shift));
}

void add_grid(Page *page, View *view, const Grid *grid, int64_t newest) {
  OpenShifts shifts = query_open_shifts(page->query);
  View *table = view_add(view, "grid");
  view_number(table, "trend_runs", TREND_RUNS);
  for (size_t i = 0; i < grid->target_count; i++)
    view_text(view_add(table, "targets"), "name", grid->targets[i]);
  for (const Cell *cell = grid->cells, *end = cell + grid->cell_count; cell < end;) {
    const char *model = cell->model;
    View *row = view_add(table, "rows");
    add_link(row, "model", href_model(page, model), model);
    for (size_t i = 0; i < grid->target_count; i++) {
      View *item = view_add(row, "cells");
      if (cell < end && strcmp(cell->model, model) == 0 &&
          strcmp(cell->target, grid->targets[i]) == 0)
        fill_cell(page, item, cell++, shifts, newest);
    }
  }
}
