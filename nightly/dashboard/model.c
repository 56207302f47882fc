// The page of one model: each case's history on each target, its changes, and its IR.
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "nightly/dashboard/catalogue.h"
#include "nightly/dashboard/chart.h"
#include "tank/mlir/module.h"

enum {
  DEFAULT_RUNS = 90,
  MAX_RUNS = 1000,
  MAX_TIPS = 1500,
  MAX_CHANGES = 300,
  LISTED_CHANGES = 40
};
enum { IR_LINES = 200, IR_LINE_BYTES = 400, MAX_STATIC_IR_BYTES = 16 << 20 };

typedef struct {
  Catalogue catalogue;
  const Listing *listing;
  Rows rows;             // The latest of each series.
  const char *artifact;  // That ran last, or NULL.
} Model;

static Error *model_read(Page *page, Model *model) {
  const char *name = name_unescape(page->arena, page->name);
  *model = (Model){.rows = query_model_rows(page->query, name)};
  int64_t latest = 0;
  for (const Row *row = model->rows.items; row < model->rows.items + model->rows.count; row++) {
    if (!row->trial.artifact || row->run < latest) continue;
    latest = row->run;
    model->artifact = row->trial.artifact;
  }
  return catalogue_read(page, &model->catalogue)
             ?: catalogue_find(&model->catalogue, name, &model->listing);
}

// The artifact that ran last if the store has it, or else the one that has the model's name now.
static Error *find_entry(Page *page, const Model *model, Entry *out_entry) {
  if (model->artifact) {
    const char *ref = arena_printf(page->arena, "%s@%s", model->listing->name, model->artifact);
    Error *err = store_resolve_one(model->catalogue.store, page->arena, ref, out_entry);
    if (!err) return NULL;
    error_free(err);
  }
  if (!model->listing->entry)
    return error_new(ERROR_NOT_FOUND,
                     "%s is not in this tank; `tank fetch` or `tank gen` brings it",
                     model->listing->name);
  *out_entry = *model->listing->entry;
  return NULL;
}

static void emit_ports(Page *page, const char *term, const Port *ports, size_t count) {
  emit(page, "<dt>%s", term);
  for (size_t i = 0; i < count; i++)
    emit(page, "<dd>%s <code>%s</code>", ports[i].name,
         shape_describe(page->arena, &ports[i].shape, ports[i].dtype));
  if (!count) emit(page, "<dd>none");
}

static void emit_ir(Page *page, const char *name, Bytes ir) {
  const char *href = page->site->static_paths && ir.size > MAX_STATIC_IR_BYTES
                         ? NULL
                         : href_of(page, "ir/", name, ".mlir");
  emit(page, "<p>");
  emit_link(page, href, "model.mlir");
  emit(page, " <span class=\"dim\">%s%s</span></p>\n", text_of_size(page->arena, ir.size),
       module_is_bytecode(ir) ? ", bytecode" : "");
  if (module_is_bytecode(ir)) return;
  const char *at = (const char *)ir.data, *end = at + ir.size;
  emit(page, "<pre class=\"ir\">");
  for (int line = 0; at < end && line < IR_LINES; line++) {
    size_t length = (size_t)(((const char *)memchr(at, '\n', (size_t)(end - at)) ?: end) - at);
    emit(page, "%s%s\n", arena_strndup(page->arena, at, MIN(length, IR_LINE_BYTES)),
         length > IR_LINE_BYTES ? "…" : "");
    at += MIN(length + 1, (size_t)(end - at));
  }
  emit(page, "%s</pre>\n", at < end ? "…" : "");
}

// A store that lacks the artifact, or has it damaged, must not hide the results.
static void emit_artifact(Page *page, const Model *model) {
  Entry entry;
  Artifact outline;
  Error *err = find_entry(page, model, &entry)
                   ?: store_load_ir(model->catalogue.store, page->arena, &entry, &outline);
  emit(page, "<h2 id=\"~ir\">IR</h2>\n");
  if (err) {
    emit(page, "<p class=\"dim\">%s</p>\n", err->message);
    error_free(err);
    return;
  }
  if (model->artifact && strcmp(model->artifact, digest_text(&entry.digest).text) != 0)
    emit(page,
         "<p class=\"banner warn\">"
         "! This is not the artifact that ran last, %s, which this tank lacks.</p>\n",
         text_of_fact(page->arena, model->artifact));
  emit(page, "<dl>");
  emit_fact(page, "Artifact", digest_text(&entry.digest).text);
  emit_ports(page, "Inputs", outline.inputs, outline.input_count);
  emit_ports(page, "Outputs", outline.outputs, outline.output_count);
  emit_fact(page, "Weights", text_of_count(page->arena, outline.weight_count, "tensor"));
  emit(page, "</dl>\n");
  emit_ir(page, model->listing->name, outline.ir);
}

static void emit_target(Page *page, const Trial *trial) {
  const Platform *platform = &trial->result.platform;
  const char *anchor = name_escape(page->arena, trial->target);
  emit(page, "<h2 id=\"%s\">", anchor);
  emit_link(page, page->site->static_paths ? NULL : arena_printf(page->arena, "?target=%s", anchor),
            trial->target);
  const char *facts[] = {trial->backend, platform->build, trial->flags, platform->device,
                         platform->driver};
  emit(page, " <small>");
  for (size_t i = 0, shown = 0; i < COUNT_OF(facts); i++)
    if (facts[i] && *facts[i]) emit(page, "%s%s", shown++ ? " · " : "", facts[i]);
  emit(page, "</small></h2>\n");
}

// That of the least sensitive output, or NaN if none has a calibrated bound.
static double sensitivity_of(const Result *result) {
  double least = NAN;
  for (size_t i = 0; i < result->bound_count; i++)
    least = fmax(least, result->bounds[i].tolerance.sensitivity);
  return least;
}

static void emit_series(Page *page, const Row *row, const History *history) {
  const Trial *trial = &row->trial;
  const Result *result = &trial->result;
  emit(page, "<section class=\"panel\"><div class=\"top\"><h3>%s <a href=\"%s\">",
       result->case_name, href_result(page, row->id, true));
  emit_outcome(page, trial);
  emit(page, "</a>");
  for (const Change *change = history->changes.items;
       change < history->changes.items + history->changes.count; change++) {
    if (!change->is_regression || change->kind == CHANGE_BROKE ||
        strcmp(change->target, trial->target) != 0 ||
        strcmp(change->case_name, result->case_name) != 0)
      continue;
    emit(page, " ");
    emit_badge(page, look_of_change(change->kind), change_describe(page->arena, change));
  }
  emit(page, "</h3><p>");
  if (!isnan(result->median_ms))
    emit(page, "<b>%s</b> · ", text_of_time(page->arena, result->median_ms));
  if (!isnan(result->max_abs_error))
    emit(page, "error %s · ", text_of_error(page->arena, result->max_abs_error));
  if (row->bound_used <= 1)
    emit(page, "%s of its bound · ", text_of_share(page->arena, row->bound_used));
  if (!isnan(sensitivity_of(result)))
    emit(page, "catches errors from %s · ", text_of_share(page->arena, sensitivity_of(result)));
  if (result->execution.dispatches > 0)
    emit(page, "%ld dispatch%s · ", result->execution.dispatches,
         result->execution.dispatches > 1 ? "es" : "");
  emit_link(page, href_run(page, row->run_id), row->run_id);
  emit(page, "</p></div>\n");
  if (trial->outcome != OUTCOME_PASS)
    emit(page, "<p class=\"message\">%s</p>", trial_explain(page->arena, trial));
  if (result->warning) emit(page, "<p class=\"banner warn\">! %s</p>", result->warning);
  emit_history(page, history);
  emit_command(page, trial->command);
  emit(page, "</section>\n");
}

static void emit_changes(Page *page, Changes changes) {
  if (!changes.count) return;
  emit(page, "<h2 id=\"~changes\">Changes</h2>\n");
  table_begin(page, "Change|Case|Target|Detail|Last before|First after|What differs");
  for (const Change *change = changes.items;
       change < changes.items + MIN(changes.count, LISTED_CHANGES); change++) {
    emit(page, "<tr><td>");
    emit_badge(page, look_of_change(change->kind), change_kind_name(change->kind));
    emit(page, "<td>%s<td>%s<td>%s%s<td>", change->case_name, change->target,
         change_describe(page->arena, change), change->is_regression ? " (open)" : "");
    emit_link(page, href_result(page, change->result_before, true), change->run_before);
    emit(page, "<td>");
    emit_link(page, href_result(page, change->result_after, true), change->run_after);
    emit(page, "<td class=\"why\">");
    emit_differences(page, change->differences, change->difference_count);
    if (change->note) emit(page, "<p class=\"note\">Acknowledged: %s</p>", change->note);
    emit(page, "\n");
  }
  table_end(page);
}

// Those of one target, if the page asks for one. A result without a case stands for a model that
// could not be had, and is dropped once the target has run the model.
static Rows shown_rows(Page *page, Rows rows) {
  const char *wanted = name_unescape(page->arena, page_parameter(page, "target") ?: "");
  Rows shown = {0};
  for (const Row *row = rows.items; row < rows.items + rows.count; row++) {
    bool is_shown = !*wanted || strcmp(row->trial.target, wanted) == 0;
    for (size_t i = 0; is_shown && !*row->trial.result.case_name && i < rows.count; i++)
      is_shown = rows.items[i].run <= row->run ||
                 strcmp(rows.items[i].trial.target, row->trial.target) != 0;
    if (is_shown) *ARENA_PUSH(page->arena, shown.items, shown.count) = *row;
  }
  return shown;
}

static void emit_contents(Page *page, const Model *model, Rows rows, Changes changes) {
  emit(page, "<h1>%s</h1><p>%s", model->listing->name, model->listing->description);
  emit_model_labels(page, model->listing);
  emit(page, "</p>\n<p class=\"links\">");
  for (size_t i = 0; i < rows.count; i++) {
    const char *target = rows.items[i].trial.target;
    if (!i || strcmp(target, rows.items[i - 1].trial.target) != 0)
      emit(page, "<a href=\"#%s\">%s</a>", name_escape(page->arena, target), target);
  }
  if (changes.count) emit(page, "<a href=\"#~changes\">Changes</a>");
  emit(page, "<a href=\"#~ir\">IR</a>");
  if (!page->site->static_paths && rows.count)
    emit(page, "<a href=\"?runs=365&amp;target=%s\">Last 365 runs</a>",
         page_parameter(page, "target"));
  emit(page, "</p>\n");
}

Error *model_page(Page *page) {
  Model model;
  size_t run_count = DEFAULT_RUNS;
  Error *err = page_integer(page, "runs", MAX_RUNS, &run_count) ?: model_read(page, &model);
  if (err) return err;
  Rows rows = shown_rows(page, model.rows);
  Changes changes =
      query_changes(page->query, CHANGES_ALL, model.listing->name, (Slice){0, MAX_CHANGES});
  History *histories = arena_alloc(page->arena, rows.count, sizeof *histories);
  size_t point_count = 0;
  for (size_t i = 0; i < rows.count; i++) {
    int64_t series = rows.items[i].series;
    histories[i] = (History){query_points(page->query, series, run_count), changes,
                             query_baseline_ms(page->query, series)};
    point_count += histories[i].points.count;
  }

  page_begin(page, SECTION_ZOO, model.listing->name);
  emit_contents(page, &model, rows, changes);
  for (size_t i = 0; i < rows.count; i++) {
    if (!i || strcmp(rows.items[i].trial.target, rows.items[i - 1].trial.target) != 0)
      emit_target(page, &rows.items[i].trial);
    histories[i].has_tips = point_count <= MAX_TIPS;
    emit_series(page, &rows.items[i], &histories[i]);
  }
  emit_changes(page, changes);
  emit_artifact(page, &model);
  page_end(page);
  return NULL;
}

Error *ir_file(Page *page) {
  Model model;
  Entry entry;
  Artifact outline;
  Error *err;
  if ((err = model_read(page, &model)) || (err = find_entry(page, &model, &entry)) ||
      (err = store_load_ir(model.catalogue.store, page->arena, &entry, &outline)))
    return err;
  page->reply.body = outline.ir;
  if (module_is_bytecode(page->reply.body)) page->reply.type = "application/octet-stream";
  return NULL;
}
