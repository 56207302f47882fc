// The front page: what is new, what still needs someone, and then the grid.
#include <string.h>

#include "nightly/dashboard/cards.h"
#include "nightly/dashboard/grid.h"

enum { MAX_ATTENTION_ROWS = 20 };
#define OVERDUE_MS (36 * HOUR_MS)

typedef struct {
  const RunSummary *run;
  Grid grid;
  int64_t fresh[CHANGE_KIND_COUNT];  // New changes, but not those for the worse that are answered.
  int64_t open_count;                // Regressions, new or not.
  size_t missing_count;              // Cells.
  size_t failing_count;              // Cases.
  Rows unsettled;                    // Neither a pass nor a failure: flakes, infra and the like.
  const char *silent;                // The targets that the others have left behind, or "".
} Overview;

// A job that has stopped altogether leaves no missing shard behind, only results that grow old.
static const char *silent_targets(Page *page, const Grid *grid, int64_t newest) {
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

static void survey(Page *page, Overview *overview) {
  int64_t open[CHANGE_KIND_COUNT];
  overview->silent = silent_targets(page, &overview->grid, overview->run->key);
  query_change_counts(page->query, CHANGES_NEW, overview->fresh);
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
        *ARENA_PUSH(page->arena, overview->unsettled.items, overview->unsettled.count) =
            cell->rows.items[j];
    }
  }
}

static size_t new_regressions(const Overview *overview) {
  return (size_t)(overview->fresh[CHANGE_BROKE] + overview->fresh[CHANGE_SLOWER] +
                  overview->fresh[CHANGE_LESS_ACCURATE]);
}

// Says "all is well" only when nothing at all speaks against it.
static const char *headline(Page *page, const Overview *overview, Look *out_look) {
  const RunSummary *run = overview->run;
  *out_look = look_of_outcome(OUTCOME_FAILURE);
  if (new_regressions(overview))
    return text_of_count(page->arena, new_regressions(overview), "new regression");
  *out_look = LOOK_MISSING;
  if (overview->missing_count || *overview->silent ||
      run->reported_shards < run->record.shard_count)
    return "Results are missing";
  if (timestamp_now_ms() - run->key > OVERDUE_MS)
    return arena_printf(page->arena, "No run since %s", text_of_date(page, run->key));
  *out_look = look_of_outcome(OUTCOME_UNEXPECTED_PASS);
  if (overview->open_count)
    return arena_printf(page->arena, "Nothing new broke; %s still open",
                        text_of_count(page->arena, (size_t)overview->open_count, "regression"));
  if (overview->failing_count)
    return arena_printf(page->arena, "Nothing new broke; %s still failing",
                        text_of_count(page->arena, overview->failing_count, "case"));
  if (overview->unsettled.count)
    return arena_printf(page->arena, "%s to look at",
                        text_of_count(page->arena, overview->unsettled.count, "result"));
  if (run_verdict(run->counts, 0) != RUN_PASSED) return "The latest run ran nothing";
  *out_look = look_of_outcome(OUTCOME_PASS);
  return "All as expected";
}

static void emit_tile(Page *page, Look look, int64_t count, const char *words) {
  emit(page, "<li class=\"%s\"><b>%ld</b> %s %s", count ? look.tone : "mute", count, look.sign,
       words);
}

static void emit_summary(Page *page, const Overview *overview, Look look, const char *title) {
  const RunSummary *run = overview->run;
  const int64_t *fresh = overview->fresh;
  emit(page, "<div class=\"hero\"><div><h1><i class=\"%s\">%s</i> %s</h1><p>Run ", look.tone,
       look.sign, title);
  emit_link(page, href_run(page, run->record.run_id), run->record.run_id);
  emit(page, " · %s · %s", text_of_date(page, run->key), counts_describe(page->arena, run->counts));
  emit_labels(page, run->record.labels);
  emit(page, "</p></div><ul class=\"tiles\">");
  emit_tile(page, look_of_change(CHANGE_BROKE), fresh[CHANGE_BROKE], "broke");
  emit_tile(page, look_of_change(CHANGE_SLOWER), fresh[CHANGE_SLOWER], "slower");
  emit_tile(page, look_of_change(CHANGE_LESS_ACCURATE), fresh[CHANGE_LESS_ACCURATE],
            "less accurate");
  emit_tile(page, look_of_change(CHANGE_FIXED), fresh[CHANGE_FIXED], "fixed");
  emit_tile(page, look_of_change(CHANGE_FASTER), fresh[CHANGE_FASTER], "faster");
  emit(page, "</ul></div>\n");
}

static void emit_missing(Page *page, const Overview *overview) {
  const RunSummary *run = overview->run;
  if (*overview->silent)
    emit(page, "<p class=\"banner warn\">? <b>Missing:</b> no recent results from %s.</p>\n",
         overview->silent);
  if (run->reported_shards < run->record.shard_count) {
    emit(page, "<p class=\"banner warn\">? <b>Missing:</b> %ld of the %ld shards of ",
         run->record.shard_count - run->reported_shards, run->record.shard_count);
    emit_link(page, href_run(page, run->record.run_id), run->record.run_id);
    emit(page, " did not report.</p>\n");
  } else if (overview->missing_count) {
    emit(page,
         "<p class=\"banner warn\">? <b>Missing:</b>"
         " a shard never reported on %s of the grid.</p>\n",
         text_of_count(page->arena, overview->missing_count, "cell"));
  }
}

static void emit_unsettled(Page *page, Rows rows) {
  if (!rows.count) return;
  emit(page, "<h2>To look at</h2>\n");
  table_begin(page, "Result|Model|Case|Target|Why");
  for (size_t i = 0; i < rows.count && i < MAX_ATTENTION_ROWS; i++) {
    emit(page, "<tr>");
    emit_outcome_cell(page, &rows.items[i], true);
    emit_name_cells(page, &rows.items[i].trial);
    emit(page, "<td class=\"why\"><p class=\"message\">%s</p>\n",
         trial_explain(page->arena, &rows.items[i].trial));
  }
  if (rows.count > MAX_ATTENTION_ROWS)
    emit(page, "<tr><td colspan=\"5\">and %zu more, in the grid", rows.count - MAX_ATTENTION_ROWS);
  table_end(page);
}

static void emit_section(Page *page, const char *heading, ChangeState state) {
  Changes changes = query_changes(page->query, state, NULL, CARD_SLICE);
  if (changes.count) emit(page, "<h2>%s</h2>\n", heading);
  emit_cards(page, changes);
}

Error *front_page(Page *page) {
  Overview overview = {query_run(page->query, BASELINE_LATEST), grid_read(page->query)};
  if (overview.run) {
    Look look;
    survey(page, &overview);
    const char *title = headline(page, &overview, &look);
    page_begin(page, SECTION_OVERVIEW, title);
    emit_summary(page, &overview, look, title);
    emit_missing(page, &overview);
    emit_section(page, "New", CHANGES_NEW);
    emit_unsettled(page, overview.unsettled);
    emit_section(page, "Still open", CHANGES_OLDER);
    emit(page, "<h2>Models and targets</h2>\n");
    emit_grid(page, &overview.grid, overview.run->key);
  } else {
    page_begin(page, SECTION_OVERVIEW, "No runs yet");
    emit(page, "<h1>No runs yet</h1><p>Results appear here after the first nightly run:</p>\n");
    emit_command(page, "tank nightly");
  }
  page_end(page);
  return NULL;
}
