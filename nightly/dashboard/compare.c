// The page that compares two runs.
#include <math.h>
#include <string.h>

#include "nightly/dashboard/shaders.h"
#include "nightly/history/run_diff.h"

enum { MAX_PAIR_ROWS = 2000 };

static void add_ratio(Page *page, View *view, double ratio) {
  if (isnan(ratio)) return;
  const char *words = arena_printf(page->arena, "%+.1f%%", 100 * (ratio - 1));
  if (fabs(log(ratio)) > log(DIFF_TIME_RATIO))
    add_badge(view, "large_ratio", style_of_change(ratio > 1 ? CHANGE_SLOWER : CHANGE_FASTER),
              words);
  else
    view_text(view, "ratio", words);
}

static void add_target(Page *page, View *view, const json_t *labels, const TargetDiff *target) {
  View *row = view_add(view, "targets");
  view_text(row, "name", target->target);
  add_ratio(page, row, target->time_ratio);
  view_count(row, "timed_count", target->timed_count);
  add_difference_chips(page, row, labels, target->facts.differences,
                       target->facts.difference_count);
  if (target->changed_artifact_count)
    add_chip(row, "artifact",
             arena_printf(page->arena, "in %s",
                          text_of_count(page->arena, target->changed_artifact_count, "case")));
  // The table of targets shows how the drivers differ.
  add_shader_changes(page, view, target->target, (const char *[2]){0}, &target->shaders);
}

static void add_side(Page *page, View *view, const Row *row) {
  View *side = view_add(view, "sides");
  if (!row) return;
  add_outcome_link(page, side, row, false);
  add_measures(page, side, &row->trial.result);
}

static void add_pairs(Page *page, View *view, const RunDiff *diff) {
  view_count(view, "pair_count", diff->pair_count);
  view_text(view, "cases", text_of_count(page->arena, diff->pair_count + diff->same_count, "case"));
  view_printf(view, "time_percent", "%.0f", 100 * (DIFF_TIME_RATIO - 1));
  for (size_t i = 0; i < diff->pair_count && i < MAX_PAIR_ROWS; i++) {
    const Pair *pair = &diff->pairs[i];
    View *row = view_add(view, "pairs");
    add_names(page, row, &(pair->after ?: pair->before)->trial);
    add_side(page, row, pair->before);
    add_side(page, row, pair->after);
    add_ratio(page, row, pair->time_ratio);
  }
  if (diff->pair_count > MAX_PAIR_ROWS)
    view_count(view, "more_count", diff->pair_count - MAX_PAIR_ROWS);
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

  View *view = view_create(page->arena);
  add_run(page, view_add(view, "before"), runs[0]);
  add_run(page, view_add(view, "after"), runs[1]);
  for (size_t i = 0; i < diff.target_count; i++)
    add_target(page, view, runs[1]->record.labels, &diff.targets[i]);
  add_pairs(page, view, &diff);
  page_render(page, "compare", view, SECTION_RUNS, "Comparison");
  return NULL;
}
