#include "nightly/dashboard/shaders.h"

#include <math.h>

enum { MAX_SHADER_ROWS = 30, NEARBY_RUNS = 20 };

// ---- Features

void add_coverage(Page *page, View *view, Coverages coverages) {
  for (const Coverage *target = coverages.items; target < coverages.items + coverages.count;
       target++) {
    View *row = view_add(view, "coverage");
    view_text(row, "target", target->target);
    view_text(row, "device", target->device);
    view_text(row, "driver", target->driver);
    size_t unused_count = 0;
    for (size_t i = 0; i < target->feature_count; i++) {
      const FeatureUse *use = &target->features[i];
      size_t count = (size_t)(use->run_count ?: use->compiled_count);
      View *item = view_add(row, use->run_count ? "exercised" : count ? "compiled" : "unused");
      view_text(item, "name", use->name);
      view_text(item, "cases", text_of_count(page->arena, count, "case"));
      unused_count += count == 0;
    }
    view_count(row, "unused_count", unused_count);
  }
}

// ---- Statistics

static const char *text_of_cost(Page *page, double cost) {
  return isnan(cost) ? "" : arena_printf(page->arena, "%.15g", cost);
}

// For cost_change.html.
static void add_cost(Page *page, View *view, double before, double after) {
  View *cell = view_add(view, "costs");
  view_text(cell, "after", text_of_cost(page, after));
  if (!(before < after || before > after)) return;
  view_text(cell, "before", text_of_cost(page, before));
  const char *words =
      before > 0 ? arena_printf(page->arena, "%+.1f%%", 100 * (after / before - 1)) : "new";
  add_badge(cell, "change", style_of_change(after > before ? CHANGE_SLOWER : CHANGE_FASTER), words);
}

static void add_totals(Page *page, View *view, const ShaderDiff *diff) {
  for (Cost cost = 0; (int)cost < COST_COUNT; cost++) {
    const CostChange *total = &diff->costs[cost];
    View *row = view_add(view, "totals");
    view_text(row, "name", cost_name(cost));
    view_count(row, "helped_count", total->helped_count);
    view_count(row, "hurt_count", total->hurt_count);
    if (total->helped_count || total->hurt_count) add_cost(page, row, total->before, total->after);
  }
}

void add_shader_changes(Page *page, View *view, const char *title, const char *const sides[2],
                        const ShaderDiff *diff) {
  if (!diff->compared_count) return;
  View *panel = view_add(view, "shader_changes");
  view_text(panel, "title", title);
  if (!same_text(sides[0], sides[1]))
    add_difference_chips(page, panel, NULL, &(Difference){"driver", sides[0], sides[1]}, 1);
  view_count(panel, "change_count", diff->change_count);
  view_text(panel, "compared", text_of_count(page->arena, diff->compared_count, "shader"));
  add_totals(page, panel, diff);
  for (size_t i = 0; i < diff->change_count && i < MAX_SHADER_ROWS; i++) {
    const ShaderChange *change = &diff->changes[i];
    View *row = view_add(panel, "shaders");
    add_names(page, row, &change->row->trial);
    add_link(row, "name", href_result(page, change->row->id, false), change->name);
    view_text(row, "form", change->form);
    for (size_t k = 0; k < COST_COUNT; k++)
      add_cost(page, row, change->before[k], change->after[k]);
  }
  if (diff->change_count > MAX_SHADER_ROWS)
    view_count(panel, "more_count", diff->change_count - MAX_SHADER_ROWS);
}

typedef struct {
  const RunSummary *run;
  const Coverage *target;
} Side;

static void add_sides(Page *page, View *view, const char *title, Side before, Side after) {
  if (same_text(before.target->driver, after.target->driver)) return;
  ShaderDiff diff =
      shader_diff_targets(page->query, (const RunSummary *[]){before.run, after.run},
                          (const char *[]){before.target->target, after.target->target});
  add_shader_changes(page, view, title,
                     (const char *[]){before.target->driver, after.target->driver}, &diff);
}

// A pre-merge run is compared with its baseline, and any other with the night before.
static const RunSummary *run_before(Page *page, const RunSummary *run) {
  const char *baseline = run->record.baseline;
  if (baseline && strcmp(baseline, BASELINE_LATEST) != 0) return query_run(page->query, baseline);
  RunSummaries earlier = query_runs(page->query, run->key, NEARBY_RUNS);
  for (size_t i = 0; i < earlier.count; i++)
    if (!earlier.items[i].record.baseline) return &earlier.items[i];
  return NULL;
}

void add_driver_changes(Page *page, View *view, const RunSummary *run, Coverages coverages) {
  const RunSummary *previous = coverages.count ? run_before(page, run) : NULL;
  Coverages earlier = previous ? query_coverage(page->query, previous) : (Coverages){0};
  const Coverage *end = coverages.items + coverages.count;
  for (const Coverage *target = coverages.items; target < end; target++)
    for (size_t i = 0; i < earlier.count; i++)
      if (same_text(earlier.items[i].target, target->target))
        add_sides(
            page, view,
            arena_printf(page->arena, "%s, since %s", target->target, previous->record.run_id),
            (Side){previous, &earlier.items[i]}, (Side){run, target});
  for (const Coverage *target = coverages.items; target < end; target++) {
    const Coverage *first = coverages.items;
    while (!same_text(first->device, target->device)) first++;
    add_sides(page, view,
              arena_printf(page->arena, "%s, against %s", target->target, first->target),
              (Side){run, first}, (Side){run, target});
  }
}

void add_shaders(Page *page, View *view, const Execution *execution) {
  bool has_statistics = false;
  for (size_t i = 0; i < execution->shader_count; i++)
    has_statistics |= json_object_size(execution->shaders[i].statistics) > 0;
  view_flag(view, "has_statistics", has_statistics);
  for (size_t i = 0; i < execution->shader_count; i++) {
    const ShaderReport *shader = &execution->shaders[i];
    View *row = view_add(view, "shaders");
    view_text(row, "name", shader->name);
    view_text(row, "form", shader->form);
    view_text(row, "features", shader->features);
    for (Cost cost = 0; has_statistics && (int)cost < COST_COUNT; cost++)
      view_text(view_add(row, "costs"), "value", text_of_cost(page, shader_cost(shader, cost)));
    const char *key;
    json_t *value;
    json_object_foreach (shader->statistics, key, value)
      add_chip(row, key, json_format(page->arena, value, JSON_COMPACT));
  }
}
