// The page of one result: why it is what it is, how to reproduce it, and its log.
#include <math.h>
#include <stdlib.h>

#include "nightly/dashboard/cards.h"
#include "nightly/dashboard/findings.h"
#include "nightly/dashboard/shaders.h"
#include "nightly/history/diagnosis.h"
#include "tank/base/words.h"

enum { SLOWEST_KERNELS = 10 };

static const char *text_of_bound(Page *page, double bound) {
  return isnan(bound) ? "" : arena_printf(page->arena, "%.3g", bound);
}

// An infinite share is stored as null, and so arrives here as NaN.
static void add_used(Page *page, View *view, double used) {
  const char *share = isfinite(used) ? text_of_share(page->arena, used) : "∞";
  if (used <= 1)
    view_text(view, "used", share);
  else
    add_badge(view, "exceeded", style_of_outcome(OUTCOME_FAILURE), share);
}

static void add_bound(Page *page, View *view, const OutputBound *bound) {
  const Tolerance *tolerance = &bound->tolerance;
  View *row = view_add(view, "bounds");
  view_text(row, "output", bound->output);
  view_flag(row, "is_calibrated", tolerance->is_calibrated);
  view_flag(row, "is_widened", tolerance->is_widened);
  add_used(page, row, bound->used);
  view_text(row, "sensitivity", text_of_share(page->arena, tolerance->sensitivity));
  view_text(row, "error", text_of_error(page->arena, bound->max_abs_error));
  view_text(row, "atol", text_of_bound(page, tolerance->atol));
  view_text(row, "rtol", text_of_bound(page, tolerance->rtol));
  view_text(row, "rms_error", text_of_error(page->arena, bound->rms_error));
  view_text(row, "rms_bound", text_of_bound(page, tolerance->rms));
  view_count(row, "open_count", bound->open_count);
}

static void add_kernel_check(Page *page, View *view, const KernelCheck *check) {
  if (!check->has_run) return;
  View *item = view_add(view, "kernel_check");
  view_count(item, "dispatches", check->dispatches);
  view_text(item, "coverage", text_of_share(page->arena, check->coverage));
  add_used(page, item, check->used);
  view_text(item, "culprit", check->culprit);
}

static void add_peers(Page *page, View *view, const Row *row) {
  if (!status_is_failure(row->trial.result.status)) return;
  Rows peers = query_peers(page->query, row);
  view_text(view, "follows", follows_sentence(diagnosis_follows(&row->trial, peers)));
  for (const Row *peer = peers.items; peer < peers.items + peers.count; peer++) {
    const Trial *trial = &peer->trial;
    View *item = view_add(view, "peers");
    add_outcome_link(page, item, peer, false);
    view_text(item, "target", trial->target);
    view_text(item, "backend", trial->backend);
    view_text(item, "build", trial->result.platform.build);
    view_text(item, "flags", trial->flags);
    view_text(item, "device", trial->result.platform.device);
    view_text(item, "driver", trial->result.platform.driver);
  }
}

static void add_fact(View *view, const char *list, const char *name, const char *value) {
  if (same_text(value, NULL)) return;
  View *fact = view_add(view, list);
  view_text(fact, "name", name);
  view_text(fact, "value", value);
}

static void add_facts(View *view, const Trial *trial) {
  FOR_EACH_FIELD (field, trial_summary_fields)
    if (field->is_fact)
      add_fact(view, "facts", field->name, FIELD_MEMBER(const char *, field, trial));
  add_fact(view, "facts", "layers", trial->inventory.layers);
  const char *name;
  json_t *value;
  json_object_foreach (trial->inventory.variables, name, value)
    add_fact(view, "variables", name, json_string_value(value));
  json_object_foreach (trial->inventory.binaries, name, value)
    add_fact(view, "binaries", name, json_string_value(value));
}

static void add_all_measures(Page *page, View *view, const Result *result) {
  const Execution *execution = &result->execution;
  Arena *arena = page->arena;
  add_measures(page, view, result);
  if (result->names_step) view_printf(view, "step", "%zu", result->step);
  if (!isnan(result->prompt_ms))
    view_text(view, "all_steps", text_of_time(arena, result->median_ms));
  Text samples = {0};
  for (size_t i = 0; i < execution->sample_count; i++)
    text_printf(&samples, "%s%s", i ? ", " : "", text_of_time(arena, execution->samples_ms[i]));
  view_text(view, "samples", text_finish(&samples, arena));
  if (isfinite(result->max_ratio)) view_printf(view, "error_ratio", "%.3g", result->max_ratio);
  if (execution->is_cached)
    view_text(view, "compilation", "cached");
  else if (execution->compile_ms > 0)
    view_text(view, "compilation", text_of_time(arena, execution->compile_ms));
  if (execution->dispatches > 0) view_number(view, "dispatches", execution->dispatches);
  if (execution->device_bytes)
    view_text(view, "device_memory", text_of_size(arena, execution->device_bytes));
  if (result->peak_bytes) view_text(view, "peak_memory", text_of_size(arena, result->peak_bytes));
}

static int by_duration(const void *left, const void *right) {
  const KernelTime *a = left, *b = right;
  return (a->duration_ms < b->duration_ms) - (a->duration_ms > b->duration_ms);
}

static void add_profile(Page *page, View *view, const Execution *execution) {
  size_t count = execution->profile_count;
  if (!count) return;
  KernelTime *kernels = arena_copy(page->arena, execution->profile, count, sizeof *kernels);
  qsort(kernels, count, sizeof *kernels, by_duration);
  for (size_t i = 0; i < count && i < SLOWEST_KERNELS; i++) {
    View *row = view_add(view, "slowest_kernels");
    view_text(row, "name", kernels[i].name);
    view_text(row, "kind", kernels[i].kind);
    view_text(row, "time", text_of_time(page->arena, kernels[i].duration_ms));
  }
}

Error *result_page(Page *page) {
  const Row *row;
  Error *err = page_find_row(page, &row);
  if (err) return err;
  const Trial *trial = &row->trial;
  const Result *result = &trial->result;
  View *view = view_create(page->arena);
  add_names(page, view, trial);
  add_outcome(page, view, trial, NULL);
  add_run_link(page, view, "run", row->run_id);
  view_text(view, "date", text_of_date(page, row->run));
  set_style(view, style_of_outcome(trial->outcome));
  view_text(view, "why", trial_explain(page->arena, trial));
  view_text(view, "warning", result->warning);
  view_text(view, "command", trial->command);

  add_cards(page, view, query_row_changes(page->query, row));
  for (size_t i = 0; i < result->bound_count; i++) add_bound(page, view, &result->bounds[i]);
  add_kernel_check(page, view, &result->kernel_check);
  add_findings(page, view, row);
  add_peers(page, view, row);
  if (outcome_info(trial->outcome)->fails_job)
    view_text(view, "quoted_run_id", word_quote(page->arena, row->run_id));
  add_facts(view, trial);
  add_all_measures(page, view, result);
  add_profile(page, view, &result->execution);
  add_shaders(page, view, &result->execution);
  view_text(view, "log", result->log);
  page_render(page, "result", view, SECTION_NONE,
              arena_printf(page->arena, "%s on %s", trial->model, trial->target));
  return NULL;
}

Error *reproducer_file(Page *page) {
  const Row *row;
  Error *err = page_find_row(page, &row);
  if (err) return err;
  if (!row->has_reproducer)
    return error_new(ERROR_NOT_FOUND, "result %s has no reproducer", page->name);
  page->reply.body = row->trial.reproducer;
  page->reply.header = (Header){
      "Content-Disposition", arena_printf(page->arena, "attachment; filename=\"%s-reproducer.zip\"",
                                          name_escape(page->arena, row->trial.model))};
  return NULL;
}
