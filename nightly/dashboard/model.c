// The page of one model: each case's history on each target, its changes, and its IR.
#include <inttypes.h>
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
  const char *artifact;  // The digest of the artifact that ran last, or NULL.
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

static void add_ports(Page *page, View *view, const char *name, const Port *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    View *port = view_add(view, name);
    view_text(port, "name", ports[i].name);
    view_text(port, "type", shape_describe(page->arena, &ports[i].shape, ports[i].dtype));
  }
}

// The first lines, with the long ones cut.
static const char *start_of_ir(Arena *arena, Bytes ir) {
  const char *at = (const char *)ir.data, *end = at + ir.size;
  Text text = {0};
  for (int line = 0; at < end && line < IR_LINES; line++) {
    size_t length = (size_t)(((const char *)memchr(at, '\n', (size_t)(end - at)) ?: end) - at);
    text_printf(&text, "%.*s%s\n", (int)MIN(length, IR_LINE_BYTES), at,
                length > IR_LINE_BYTES ? "…" : "");
    at += MIN(length + 1, (size_t)(end - at));
  }
  if (at < end) text_puts(&text, "…");
  return text_finish(&text, arena);
}

static void add_ir(Page *page, View *view, const char *name, Bytes ir) {
  bool has_file = !page->site->static_paths || ir.size <= MAX_STATIC_IR_BYTES;
  add_link(view, "ir_file", has_file ? href_of(page, "ir/", name, ".mlir") : NULL, "model.mlir");
  view_text(view, "ir_size", text_of_size(page->arena, ir.size));
  view_flag(view, "is_bytecode", module_is_bytecode(ir));
  if (!module_is_bytecode(ir)) view_text(view, "ir_start", start_of_ir(page->arena, ir));
}

// A store that lacks the artifact, or has it damaged, must not hide the results.
static void add_artifact(Page *page, View *view, const Model *model) {
  Entry entry;
  Artifact outline;
  view_flag(view, "has_ir", true);
  Error *err = find_entry(page, model, &entry)
                   ?: store_load_ir(model->catalogue.store, page->arena, &entry, &outline);
  if (err) {
    view_text(view, "artifact_error", arena_strdup(page->arena, err->message));
    error_free(err);
    return;
  }
  View *artifact = view_add(view, "artifact");
  const char *digest = arena_strdup(page->arena, digest_text(&entry.digest).text);
  view_text(artifact, "digest", digest);
  if (model->artifact && strcmp(model->artifact, digest) != 0)
    view_text(artifact, "ran_last", text_of_fact(page->arena, model->artifact));
  add_ports(page, artifact, "inputs", outline.inputs, outline.input_count);
  add_ports(page, artifact, "outputs", outline.outputs, outline.output_count);
  for (const Carry *carry = outline.carries; carry < outline.carries + outline.carry_count;
       carry++) {
    View *item = view_add(artifact, "carries");
    view_text(item, "output", outline.outputs[carry->output].name);
    view_text(item, "input", outline.inputs[carry->input].name);
  }
  view_text(artifact, "weights", text_of_count(page->arena, outline.weight_count, "tensor"));
  add_ir(page, artifact, model->listing->name, outline.ir);
}

// `rows` begin with the target's own.
static Outcome worst_of_target(Rows rows) {
  const Trial *worst = &rows.items->trial;
  for (size_t i = 1; i < rows.count && same_text(rows.items[i].trial.target, worst->target); i++)
    if (outcome_severity(rows.items[i].trial.outcome) > outcome_severity(worst->outcome))
      worst = &rows.items[i].trial;
  return worst->outcome;
}

static View *add_target(Page *page, View *view, const Trial *trial, Outcome worst) {
  const Platform *platform = &trial->result.platform;
  const char *anchor = name_escape(page->arena, trial->target);
  View *target = view_add(view, "targets");
  view_text(target, "name", trial->target);
  view_text(target, "anchor", anchor);
  set_style(target, style_of_outcome(worst));
  add_link(target, "target",
           page->site->static_paths ? NULL : arena_printf(page->arena, "?target=%s", anchor),
           trial->target);
  const char *facts[] = {trial->backend, platform->build, trial->flags, platform->device,
                         platform->driver};
  Text line = {0};
  for (size_t i = 0; i < COUNT_OF(facts); i++)
    if (facts[i] && *facts[i]) text_printf(&line, "%s%s", line.size ? " · " : "", facts[i]);
  view_text(target, "facts", text_finish(&line, page->arena));
  return target;
}

// The sensitivity of the least sensitive output, or NaN if none has a calibrated bound.
static double sensitivity_of(const Result *result) {
  double least = NAN;
  for (size_t i = 0; i < result->bound_count; i++)
    least = fmax(least, result->bounds[i].tolerance.sensitivity);
  return least;
}

static void fill_series(Page *page, View *view, const Row *row, const History *history) {
  const Trial *trial = &row->trial;
  const Result *result = &trial->result;
  view_text(view, "case", result->case_name);
  add_outcome_link(page, view, row, true);
  for (const Change *change = history->changes.items;
       change < history->changes.items + history->changes.count; change++)
    if (change->is_regression && change->kind != CHANGE_BROKE &&
        strcmp(change->target, trial->target) == 0 &&
        strcmp(change->case_name, result->case_name) == 0)
      add_badge(view, "regressions", style_of_change(change->kind),
                change_describe(page->arena, change));

  int64_t dispatches = result->execution.dispatches;
  add_measures(page, view, result);
  if (row->bound_used <= 1)
    view_text(view, "bound_used", text_of_share(page->arena, row->bound_used));
  view_text(view, "sensitivity", text_of_share(page->arena, sensitivity_of(result)));
  if (dispatches > 0)
    view_printf(view, "dispatches", "%" PRId64 " dispatch%s", dispatches,
                dispatches > 1 ? "es" : "");
  add_run_link(page, view, "run", row->run_id);

  view_text(view, "why", trial_explain(page->arena, trial));
  view_text(view, "warning", result->warning);
  add_history(page, view, history);
  view_text(view, "command", trial->command);
}

static void add_change(Page *page, View *view, const Change *change) {
  View *row = view_add(view, "changes");
  add_badge(row, "kind", style_of_change(change->kind), change_kind_name(change->kind));
  view_text(row, "case", change->case_name);
  view_text(row, "target", change->target);
  view_text(row, "detail", change_describe(page->arena, change));
  view_flag(row, "is_open", change->is_regression);
  add_link(row, "before", href_result(page, change->result_before, true), change->run_before);
  add_link(row, "after", href_result(page, change->result_after, true), change->run_after);
  add_difference_chips(page, row, labels_of_run(page, change->run_after), change->differences,
                       change->difference_count);
  view_text(row, "note", change->note);
}

// The rows to show: only one target's, if the page asks for that. A row without a case means that
// the model could not be generated or fetched, and is hidden once the target has a later result.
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
    histories[i] = (History){series, query_points(page->query, series, run_count), changes};
    point_count += histories[i].points.count;
  }

  View *view = view_create(page->arena), *target = NULL;
  add_listing(view, model.listing);
  view_flag(view, "has_more_runs", !page->site->static_paths && rows.count);
  view_text(view, "chosen_target", page_parameter(page, "target"));
  for (size_t i = 0; i < rows.count; i++) {
    if (!i || strcmp(rows.items[i].trial.target, rows.items[i - 1].trial.target) != 0)
      target = add_target(page, view, &rows.items[i].trial,
                          worst_of_target((Rows){rows.items + i, rows.count - i}));
    histories[i].has_tips = point_count <= MAX_TIPS;
    fill_series(page, view_add(target, "series"), &rows.items[i], &histories[i]);
  }
  for (size_t i = 0; i < changes.count && i < LISTED_CHANGES; i++)
    add_change(page, view, &changes.items[i]);
  if (!model_is_random(model.listing->name)) add_artifact(page, view, &model);
  page_render(page, "model", view, SECTION_ZOO, model.listing->name);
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
