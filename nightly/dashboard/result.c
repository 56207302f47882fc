// The page of one result: why it is what it is, how to reproduce it, and its log.
#include <math.h>
#include <stdlib.h>

#include "nightly/dashboard/cards.h"
#include "nightly/dashboard/findings.h"
#include "nightly/history/diagnosis.h"
#include "tank/base/words.h"

enum { SLOWEST_KERNELS = 10 };

static const char *text_of_bound(Page *page, double bound) {
  return isnan(bound) ? "" : arena_printf(page->arena, "%.3g", bound);
}

// A record has no number for an infinite share.
static void emit_used(Page *page, double used) {
  const char *share = isfinite(used) ? text_of_share(page->arena, used) : "∞";
  if (used <= 1)
    emit(page, "%s", share);
  else
    emit_badge(page, look_of_outcome(OUTCOME_FAILURE), share);
}

static void emit_bounds(Page *page, const Result *result) {
  if (!result->bound_count) return;
  Arena *arena = page->arena;
  emit(page, "<h2>Bounds</h2>\n");
  table_begin(page,
              "Output|Bound|>Used|>Catches errors from|>Largest error|>atol|>rtol|>RMS error"
              "|>RMS bound|>Not compared");
  for (size_t i = 0; i < result->bound_count; i++) {
    const OutputBound *bound = &result->bounds[i];
    const Tolerance *tolerance = &bound->tolerance;
    emit(page, "<tr><td><code>%s</code><td>%s<td class=\"n\">", bound->output,
         tolerance->is_calibrated ? "calibrated" : "fixed");
    emit_used(page, bound->used);
    const char *cells[] = {
        text_of_share(arena, tolerance->sensitivity), text_of_error(arena, bound->max_abs_error),
        text_of_bound(page, tolerance->atol),         text_of_bound(page, tolerance->rtol),
        text_of_error(arena, bound->rms_error),       text_of_bound(page, tolerance->rms),
        arena_printf(arena, "%zu", bound->open_count)};
    for (size_t k = 0; k < COUNT_OF(cells); k++) emit(page, "<td class=\"n\">%s", cells[k]);
    emit(page, "\n");
  }
  table_end(page);
}

static void emit_kernel_check(Page *page, const Result *result) {
  if (!result->kernel_check.has_run) return;
  emit(page, "<h2>Kernel check</h2><dl><dt>Dispatches checked<dd>%zu",
       result->kernel_check.dispatches);
  emit_fact(page, "Elements covered", text_of_share(page->arena, result->kernel_check.coverage));
  emit(page, "<dt>Most of a bound used<dd>");
  emit_used(page, result->kernel_check.used);
  emit_fact(page, "First wrong kernel", result->kernel_check.culprit);
  emit(page, "</dl>\n");
}

static void emit_peers(Page *page, const Row *row) {
  Rows peers =
      status_is_failure(row->trial.result.status) ? query_peers(page->query, row) : (Rows){0};
  if (!peers.count) return;
  emit(page, "<h2>The same artifact on other targets</h2><p>%s</p>\n",
       follows_sentence(diagnosis_follows(&row->trial, peers))
           ?: "These do not tell the device from the compiler.");
  table_begin(page, "Result|Target|Back end|Flags|Device|Driver");
  for (const Row *peer = peers.items; peer < peers.items + peers.count; peer++) {
    const Trial *trial = &peer->trial;
    const Platform *platform = &trial->result.platform;
    emit(page, "<tr>");
    emit_outcome_cell(page, peer, false);
    emit(
        page,
        "<td>%s<td>%s <span class=\"dim\">%s</span><td class=\"why\"><code>%s</code><td>%s<td>%s\n",
        trial->target, trial->backend, platform->build, trial->flags, platform->device,
        platform->driver);
  }
  table_end(page);
}

static void emit_measures(Page *page, const Result *result) {
  const Execution *execution = &result->execution;
  Arena *arena = page->arena;
  emit(page, "<dl>");
  emit_fact(page, "time", text_of_time(arena, result->median_ms));
  for (size_t i = 0; i < execution->sample_count; i++) {
    if (!i) emit(page, "<dt>samples<dd>");
    emit(page, "%s%s", i ? ", " : "", text_of_time(arena, execution->samples_ms[i]));
  }
  emit_fact(page, "largest error", text_of_error(arena, result->max_abs_error));
  if (isfinite(result->max_ratio))
    emit_fact(page, "error over tolerance", arena_printf(arena, "%.3g", result->max_ratio));
  if (execution->is_cached)
    emit_fact(page, "compilation", "cached");
  else if (execution->compile_ms > 0)
    emit_fact(page, "compilation", text_of_time(arena, execution->compile_ms));
  if (execution->dispatches > 0) emit(page, "<dt>dispatches<dd>%ld", execution->dispatches);
  if (execution->device_bytes)
    emit_fact(page, "device memory", text_of_size(arena, execution->device_bytes));
  if (result->peak_bytes)
    emit_fact(page, "peak host memory", text_of_size(arena, result->peak_bytes));
  emit(page, "</dl>\n");
}

static int by_duration(const void *left, const void *right) {
  const KernelTime *a = left, *b = right;
  return (a->duration_ms < b->duration_ms) - (a->duration_ms > b->duration_ms);
}

static void emit_profile(Page *page, const Execution *execution) {
  size_t count = execution->profile_count;
  if (!count) return;
  KernelTime *kernels = arena_copy(page->arena, execution->profile, count, sizeof *kernels);
  qsort(kernels, count, sizeof *kernels, by_duration);
  emit(page, "<h2>Slowest kernels</h2>\n");
  table_begin(page, "Kernel|Kind|>Time");
  for (size_t i = 0; i < count && i < SLOWEST_KERNELS; i++)
    emit(page, "<tr><td><code>%s</code><td>%s<td class=\"n\">%s\n", kernels[i].name,
         kernels[i].kind, text_of_time(page->arena, kernels[i].duration_ms));
  table_end(page);
}

Error *result_page(Page *page) {
  const Row *row;
  Error *err = page_find_row(page, &row);
  if (err) return err;
  const Trial *trial = &row->trial;
  page_begin(page, SECTION_NONE,
             arena_printf(page->arena, "%s on %s", trial->model, trial->target));
  emit(page, "<h1>");
  emit_link(page, href_model(page, trial->model), trial->model);
  emit(page, " <span class=\"dim\">%s</span> on %s ", trial->result.case_name, trial->target);
  emit_outcome(page, trial);
  emit(page, "</h1><p>Run ");
  emit_link(page, href_run(page, row->run_id), row->run_id);
  emit(page, " · %s</p>\n", text_of_date(page, row->run));
  const char *why = trial_explain(page->arena, trial);
  if (*why)
    emit(page, "<pre class=\"banner %s\">%s</pre>\n", look_of_outcome(trial->outcome).tone, why);
  if (trial->result.warning)
    emit(page, "<p class=\"banner warn\">! %s</p>\n", trial->result.warning);
  emit_command(page, trial->command);
  emit_cards(page, query_row_changes(page->query, row));
  emit_bounds(page, &trial->result);
  emit_kernel_check(page, &trial->result);
  emit_findings(page, row);
  emit_peers(page, row);
  if (outcome_info(trial->outcome)->fails_job) {
    emit(page, "<details><summary>Mark this run's results as known</summary>");
    emit_command(page,
                 arena_printf(page->arena, "tank expect known.yaml --run-id=%s --reason 'why'",
                              word_quote(page->arena, row->run_id)));
    emit(page, "</details>\n");
  }

  emit(page, "<div class=\"pair\"><section><h2>Facts</h2><dl>");
  FOR_EACH_FIELD (field, trial_summary_fields)
    if (field->is_fact) emit_fact(page, field->name, FIELD_MEMBER(const char *, field, trial));
  emit(page, "</dl></section><section><h2>Measures</h2>");
  emit_measures(page, &trial->result);
  emit(page, "</section></div>\n");
  emit_profile(page, &trial->result.execution);
  if (trial->result.log) emit(page, "<h2>Log</h2><pre>%s</pre>\n", trial->result.log);
  page_end(page);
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
