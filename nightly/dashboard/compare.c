// The page that compares two runs.
#include <math.h>
#include <string.h>

#include "nightly/dashboard/page.h"
#include "nightly/history/run_diff.h"

enum { MAX_PAIR_ROWS = 2000 };

static void emit_ratio_cell(Page *page, double ratio) {
  emit(page, "<td class=\"n\">");
  if (isnan(ratio)) return;
  const char *words = arena_printf(page->arena, "%+.1f%%", 100 * (ratio - 1));
  if (fabs(log(ratio)) > log(DIFF_TIME_RATIO))
    emit_badge(page, look_of_change(ratio > 1 ? CHANGE_SLOWER : CHANGE_FASTER), words);
  else
    emit(page, "%s", words);
}

static void emit_target_diffs(Page *page, const RunDiff *diff) {
  table_begin(page, "Target|>Time, geometric mean|>Cases timed|What differs");
  for (const TargetDiff *target = diff->targets; target < diff->targets + diff->target_count;
       target++) {
    emit(page, "<tr><td>%s", target->target);
    emit_ratio_cell(page, target->time_ratio);
    emit(page, "<td class=\"n\">%zu<td class=\"why\">", target->timed_count);
    emit_differences(page, target->facts.differences, target->facts.difference_count);
    if (target->changed_artifact_count)
      emit(page, " <span class=\"chip\">artifact <code>in %s</code></span>",
           text_of_count(page->arena, target->changed_artifact_count, "case"));
    emit(page, "\n");
  }
  table_end(page);
}

static void emit_side(Page *page, const Row *row) {
  if (!row) {
    emit(page, "<td class=\"dim\">not in the run<td><td>");
    return;
  }
  emit_outcome_cell(page, row, false);
  emit(page, "<td class=\"n\">%s<td class=\"n\">%s",
       text_of_time(page->arena, row->trial.result.median_ms),
       text_of_error(page->arena, row->trial.result.max_abs_error));
}

static void emit_pairs(Page *page, const RunDiff *diff) {
  emit(page,
       "<h2>%zu of %s differ</h2><p class=\"dim\">"
       "In result, in time by over %.0f%%, or in error by over a factor of two."
       " Two runs alone cannot tell a change from noise.</p>\n",
       diff->pair_count, text_of_count(page->arena, diff->pair_count + diff->same_count, "case"),
       100 * (DIFF_TIME_RATIO - 1));
  if (!diff->pair_count) return;
  table_begin(page, "Model|Case|Target|Before|>Time|>Error|After|>Time|>Error|>Change");
  for (size_t i = 0; i < diff->pair_count && i < MAX_PAIR_ROWS; i++) {
    const Pair *pair = &diff->pairs[i];
    emit(page, "<tr>");
    emit_name_cells(page, &(pair->after ?: pair->before)->trial);
    emit_side(page, pair->before);
    emit_side(page, pair->after);
    emit_ratio_cell(page, pair->time_ratio);
    emit(page, "\n");
  }
  if (diff->pair_count > MAX_PAIR_ROWS)
    emit(page, "<tr><td colspan=\"10\">and %zu more, in the API", diff->pair_count - MAX_PAIR_ROWS);
  table_end(page);
}

Error *compare_page(Page *page) {
  const char *ids[] = {page_parameter(page, "before"), page_parameter(page, "after")};
  const char *comma = page->name ? strchr(page->name, ',') : NULL;
  if (comma) {
    ids[0] = name_unescape(page->arena,
                           arena_strndup(page->arena, page->name, (size_t)(comma - page->name)));
    ids[1] = name_unescape(page->arena, comma + 1);
  }
  const RunSummary *runs[2];
  Error *err = page_find_run(page, ids[0], &runs[0]) ?: page_find_run(page, ids[1], &runs[1]);
  if (err) return err;
  RunDiff diff = run_diff(page->query, runs[0], runs[1]);

  page_begin(page, SECTION_RUNS, "Comparison");
  emit(page, "<h1>Comparison</h1>\n<dl>");
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    emit(page, "<dt>%s<dd>", i ? "After" : "Before");
    emit_link(page, href_run(page, runs[i]->record.run_id), runs[i]->record.run_id);
    emit(page, " · %s · %s ", text_of_date(page, runs[i]->key),
         counts_describe(page->arena, runs[i]->counts));
    emit_verdict(page, runs[i]);
  }
  emit(page, "</dl>\n");
  emit_target_diffs(page, &diff);
  emit_pairs(page, &diff);
  page_end(page);
  return NULL;
}
