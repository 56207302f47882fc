// The route /metrics, for Prometheus.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "nightly/dashboard/grid.h"

static void gauge(Page *page, const char *name, const char *help) {
  text_printf(&page->text, "# HELP tank_%s %s\n# TYPE tank_%s gauge\n", name, help, name);
}

// Names hold no line breaks, which leaves two characters to escape.
static const char *label_value(Arena *arena, const char *name) {
  Text text = {0};
  for (; *name; name++)
    text_printf(&text, "%s%c", *name == '"' || *name == '\\' ? "\\" : "", *name);
  return text_finish(&text, arena);
}

static void target_metrics(Page *page, const Grid *grid, const char *target) {
  int64_t counts[OUTCOME_COUNT + 1] = {0};
  for (const Cell *cell = grid->cells; cell < grid->cells + grid->cell_count; cell++) {
    if (strcmp(cell->target, target) != 0) continue;
    if (cell->missing) counts[OUTCOME_COUNT] += (int64_t)(cell->rows.count ?: 1);
    for (size_t i = 0; !cell->missing && i < cell->rows.count; i++)
      counts[cell->rows.items[i].trial.outcome]++;
  }
  for (int outcome = 0; outcome <= OUTCOME_COUNT; outcome++)
    text_printf(&page->text, "tank_results{target=\"%s\",outcome=\"%s\"} %" PRId64 "\n",
                label_value(page->arena, target), outcome_choice(outcome) ?: "missing",
                counts[outcome]);
}

static void time_metrics(Page *page, const Grid *grid, Measure time, const char *name,
                         const char *help) {
  Arena *arena = page->arena;
  gauge(page, name, help);
  for (const Cell *cell = grid->cells; cell < grid->cells + grid->cell_count; cell++) {
    for (size_t i = 0; !cell->missing && i < cell->rows.count; i++) {
      const Trial *trial = &cell->rows.items[i].trial;
      double time_ms = measures_of_result(&trial->result).of[time];
      if (!outcome_is_pass(trial->outcome) || isnan(time_ms)) continue;
      text_printf(&page->text, "tank_%s{model=\"%s\",case=\"%s\",target=\"%s\"} %g\n", name,
                  label_value(arena, trial->model), label_value(arena, trial->result.case_name),
                  label_value(arena, trial->target), time_ms / 1e3);
    }
  }
}

Error *api_metrics(Page *page) {
  const RunSummary *run = query_run(page->query, BASELINE_LATEST) ?: &(RunSummary){0};
  gauge(page, "last_run_timestamp_seconds", "When the newest run started, or 0.");
  text_printf(&page->text, "tank_last_run_timestamp_seconds %" PRId64 "\n", run->key / 1000);
  gauge(page, "missing_shards", "Shards of the newest run that have not reported.");
  text_printf(&page->text, "tank_missing_shards %zu\n", run_missing_shard_count(run));

  int64_t open[CHANGE_KIND_COUNT];
  query_change_counts(page->query, CHANGES_OPEN, open);
  gauge(page, "open_regressions", "Regressions that are neither mended nor acknowledged.");
  for (ChangeKind kind = 0; change_is_worse(kind); kind++)
    text_printf(&page->text, "tank_open_regressions{kind=\"%s\"} %" PRId64 "\n",
                change_kind_name(kind), open[kind]);

  Grid grid = grid_read(page->query);
  gauge(page, "results", "Cases, by the outcome of their latest result.");
  for (size_t i = 0; i < grid.target_count; i++) target_metrics(page, &grid, grid.targets[i]);
  time_metrics(page, &grid, MEASURE_PROMPT, "prompt_seconds",
               "The prompt's time, in each case of steps whose latest result is a pass.");
  time_metrics(page, &grid, MEASURE_TOKEN, "token_seconds",
               "The time of each further token, in the same cases.");
  return NULL;
}
