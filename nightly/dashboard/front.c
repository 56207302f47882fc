// The front page: what is new, what still needs attention, and then the grid.
#include <string.h>

#include "nightly/dashboard/cards.h"
#include "nightly/dashboard/grid.h"
#include "nightly/dashboard/shaders.h"

enum { MAX_ATTENTION_ROWS = 20 };
#define OVERDUE_MS (36 * HOUR_MS)

typedef struct {
  const RunSummary *run;
  Grid grid;
  int64_t new_counts[CHANGE_KIND_COUNT];  // New regressions, and new changes for the better.
  int64_t open_count;                     // Regressions, new or not.
  size_t missing_count;                   // Cells.
  size_t failing_count;                   // Cases.
  Rows inconclusive;  // Neither a pass nor a failure: flakes, infra and the like.
  const char *stale;  // The targets without recent results, or "".
} Overview;

// The targets whose results are all much older than the newest run. A job that has stopped
// altogether shows only in this way, since it leaves no missing shard.
static const char *stale_targets(Page *page, const Grid *grid, int64_t newest) {
  Text names = {0};
  for (size_t i = 0; i < grid->target_count; i++) {
    const Cell *cell = grid->cells, *end = cell + grid->cell_count;
    for (; cell < end; cell++) {
      const Row *row = cell->missing ?: cell->worst;
      if (newest - row->run <= OVERDUE_MS && strcmp(cell->target, grid->targets[i]) == 0) break;
    }
    if (cell == end) text_printf(&names, "%s%s", names.size ? ", " : "", grid->targets[i]);
  }
  return text_finish(&names, page->arena);
}

static void count_results(Page *page, Overview *overview) {
  int64_t open[CHANGE_KIND_COUNT];
  overview->stale = stale_targets(page, &overview->grid, overview->run->key);
  query_change_counts(page->query, CHANGES_NEW, overview->new_counts);
  query_change_counts(page->query, CHANGES_OPEN, open);
  for (int kind = 0; kind < CHANGE_KIND_COUNT; kind++) overview->open_count += open[kind];
  for (size_t i = 0; i < overview->grid.cell_count; i++) {
    const Cell *cell = &overview->grid.cells[i];
    overview->missing_count += cell->missing != NULL;
    for (size_t j = 0; !cell->missing && j < cell->rows.count; j++) {
      Outcome outcome = cell->rows.items[j].trial.outcome;
      overview->failing_count += outcome == OUTCOME_FAILURE;
      if (outcome == OUTCOME_INFRA ||
          (outcome != OUTCOME_FAILURE && outcome_info(outcome)->fails_job))
        *ARENA_PUSH(page->arena, overview->inconclusive.items, overview->inconclusive.count) =
            cell->rows.items[j];
    }
  }
}

static size_t new_regressions(const Overview *overview) {
  return (size_t)(overview->new_counts[CHANGE_BROKE] + overview->new_counts[CHANGE_SLOWER] +
                  overview->new_counts[CHANGE_LESS_ACCURATE]);
}

// The page's headline: the most urgent problem, or "All as expected" if there is none.
static const char *headline(Page *page, const Overview *overview, Style *out_style) {
  const RunSummary *run = overview->run;
  *out_style = style_of_outcome(OUTCOME_FAILURE);
  if (new_regressions(overview))
    return text_of_count(page->arena, new_regressions(overview), "new regression");
  *out_style = STYLE_MISSING;
  if (overview->missing_count || *overview->stale || run_missing_shard_count(run))
    return "Results are missing";
  if (timestamp_now_ms() - run->key > OVERDUE_MS)
    return arena_printf(page->arena, "No run since %s", text_of_date(page, run->key));
  *out_style = style_of_outcome(OUTCOME_UNEXPECTED_PASS);
  if (overview->open_count)
    return arena_printf(page->arena, "Nothing new broke; %s still open",
                        text_of_count(page->arena, (size_t)overview->open_count, "regression"));
  if (overview->failing_count)
    return arena_printf(page->arena, "Nothing new broke; %s still failing",
                        text_of_count(page->arena, overview->failing_count, "case"));
  if (overview->inconclusive.count)
    return arena_printf(page->arena, "%s to look at",
                        text_of_count(page->arena, overview->inconclusive.count, "result"));
  RunVerdict verdict = run_verdict(run->counts, 0);
  if (verdict == RUN_COMPILED) {
    *out_style = style_of_outcome(OUTCOME_COMPILED);
    return "Compiled as expected; the latest run ran nothing";
  }
  if (verdict != RUN_PASSED) return "The latest run ran nothing";
  *out_style = style_of_outcome(OUTCOME_PASS);
  return "All as expected";
}

static void add_tile(View *view, const Overview *overview, ChangeKind kind, const char *words) {
  View *tile = view_add(view, "tiles");
  set_style(tile, style_of_change(kind));
  view_number(tile, "count", overview->new_counts[kind]);
  view_text(tile, "words", words);
}

static void add_summary(Page *page, View *view, const Overview *overview) {
  const RunSummary *run = overview->run;
  add_run(page, view, run);
  add_tile(view, overview, CHANGE_BROKE, "broke");
  add_tile(view, overview, CHANGE_SLOWER, "slower");
  add_tile(view, overview, CHANGE_LESS_ACCURATE, "less accurate");
  add_tile(view, overview, CHANGE_FIXED, "fixed");
  add_tile(view, overview, CHANGE_FASTER, "faster");

  view_text(view, "stale_targets", overview->stale);
  view_number(view, "shard_count", run->record.shard_count);
  view_count(view, "missing_shard_count", run_missing_shard_count(run));
  if (overview->missing_count)
    view_text(view, "missing_cells", text_of_count(page->arena, overview->missing_count, "cell"));
}

static void add_inconclusive(Page *page, View *view, Rows rows) {
  for (size_t i = 0; i < rows.count && i < MAX_ATTENTION_ROWS; i++)
    add_explained_row(page, view, "inconclusive", &rows.items[i]);
  if (rows.count > MAX_ATTENTION_ROWS)
    view_count(view, "more_count", rows.count - MAX_ATTENTION_ROWS);
}

static void add_changes(Page *page, View *view, const char *name, ChangeState state) {
  Changes changes = query_changes(page->query, state, NULL, CARD_SLICE);
  if (changes.count) add_cards(page, view_add(view, name), changes);
}

Error *front_page(Page *page) {
  Overview overview = {query_run(page->query, BASELINE_LATEST), grid_read(page->query)};
  View *view = view_create(page->arena);
  if (!overview.run) {
    page_render(page, "no_runs", view, SECTION_OVERVIEW, "No runs yet");
    return NULL;
  }
  Style style;
  count_results(page, &overview);
  const char *title = headline(page, &overview, &style);
  set_style(view, style);
  add_summary(page, view, &overview);
  add_changes(page, view, "new_changes", CHANGES_NEW);
  add_inconclusive(page, view, overview.inconclusive);
  add_changes(page, view, "older_changes", CHANGES_OLDER);
  add_grid(page, view, &overview.grid, overview.run->key);
  add_coverage(page, view, query_coverage(page->query, overview.run));
  page_render(page, "front", view, SECTION_OVERVIEW, title);
  return NULL;
}
