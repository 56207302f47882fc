// An import's cases: from their files to inputs, goldens and tolerances that fit the model.
#include <string.h>

#include "gen/import/carries.h"
#include "gen/import/files.h"
#include "gen/import/steps.h"
#include "tank/artifact/compare.h"
#include "tank/artifact/outline.h"
#include "tank/artifact/state.h"
#include "tank/mlir/ir_file.h"

// ---- Files

static Error *read_tensors(Arena *arena, const char *const *paths, size_t count,
                           GivenTensors *out_given) {
  *out_given = (GivenTensors){arena_alloc(arena, count, sizeof(Tensor)),
                              arena_alloc(arena, count, sizeof(char *)), count};
  Error *err = NULL;
  for (size_t i = 0; i < count && !err; i++)
    err = import_read_tensor(arena, paths[i], &out_given->items[i], &out_given->names[i]);
  return err;
}

static Error *read_case(Importer *importer, const char *name, const CaseFiles *files) {
  Error *err = artifact_check_name(name);
  for (size_t i = 0; !err && i < importer->case_count; i++)
    if (strcmp(importer->cases[i].name, name) == 0)
      err = error_new(ERROR_INPUT, "there are two cases called \"%s\"", name);
  if (!err && files->step_count > MAX_CASE_STEPS)
    err = error_new(ERROR_INPUT, "the case %s has %zu steps; the limit is %d", name,
                    files->step_count, MAX_CASE_STEPS);
  if (err) return err;
  Arena *arena = importer->arena;
  size_t count = files->step_count ?: 1;
  GivenStep *steps = arena_alloc(arena, count, sizeof *steps);
  *ARENA_PUSH(arena, importer->cases, importer->case_count) =
      (GivenCase){name, steps, count, files->tolerance};
  for (size_t i = 0; !err && i < count; i++) {
    const CallFiles *call = files->step_count ? &files->steps[i] : &files->call;
    err = read_tensors(arena, call->inputs, call->input_count, &steps[i].inputs)
              ?: read_tensors(arena, call->goldens, call->golden_count, &steps[i].goldens);
  }
  return err;
}

Error *importer_read_cases(Importer *importer, const ImportRequest *request) {
  if (request->case_count > MAX_IMPORT_CASES)
    return error_new(ERROR_INPUT, "there are %zu cases; the limit is %d", request->case_count,
                     MAX_IMPORT_CASES);
  bool has_sample = case_has_files(&request->sample) || !request->case_count;
  Error *err = has_sample ? read_case(importer, "sample", &request->sample) : NULL;
  for (size_t i = 0; !err && i < request->case_count; i++)
    err = read_case(importer, request->cases[i].name, &request->cases[i]);
  return err;
}

void given_sort_by_name(GivenTensors *given, const Port *ports, size_t port_count) {
  if (!given->names || given->count != port_count) return;
  Arena *arena = arena_create();
  Tensor *copies = arena_copy(arena, given->items, port_count, sizeof(Tensor));
  Map by_name = {arena};
  for (size_t i = 0; i < port_count; i++) map_set(&by_name, given->names[i], &copies[i]);
  bool is_named = by_name.count == port_count;
  for (size_t i = 0; i < port_count; i++) is_named &= map_get(&by_name, ports[i].name) != NULL;
  for (size_t i = 0; is_named && i < port_count; i++) {
    given->items[i] = *(const Tensor *)map_get(&by_name, ports[i].name);
    given->names[i] = ports[i].name;
  }
  arena_destroy(arena);
}

// ---- Checks

static Error *wrap_case(Error *err, const Importer *importer, const GivenCase *given) {
  bool has_several = importer->case_count > 1 || importer->request->case_count;
  return has_several ? error_wrap(err, "case %s", given->name) : err;
}

// MLIR's integers have no sign, so the first case decides it.
static void adopt_signs(Artifact *artifact, const GivenCase *given) {
  const GivenStep *first = given->steps, *last = &given->steps[given->step_count - 1];
  ir_file_adopt_signs(artifact->inputs, first->inputs.items, first->inputs.count);
  ir_file_adopt_signs(artifact->outputs, last->goldens.items, last->goldens.count);
  for (const Carry *c = artifact->carries; c < artifact->carries + artifact->carry_count; c++) {
    Port *input = &artifact->inputs[c->input], *output = &artifact->outputs[c->output];
    bool is_given = first->inputs.items[c->input].data;
    ir_file_adopt_signs(is_given ? output : input, &(Tensor){(is_given ? input : output)->dtype},
                        1);
  }
}

static Error *compare_with_reference(Importer *importer, const Case *item, size_t index,
                                     const Tensor *references) {
  Arena *arena = importer->arena;
  const Artifact *artifact = &importer->result.artifact;
  const Case *step = case_step(item, index);
  const char *place = item->step_count ? arena_printf(arena, " of %s, step %zu,", item->name, index)
                      : artifact->case_count > 1 ? arena_printf(arena, " of %s", item->name)
                                                 : "";
  for (size_t i = 0; references && i < artifact->output_count; i++) {
    if (!state_is_compared(artifact, item, index, i)) continue;
    const Tensor *golden = &step->goldens[i];
    Tensor reference;
    Error *err = corner_resize(arena, &references[i], &golden->shape, &reference);
    if (err) return err;
    Comparison comparison = compare_tensors(&reference, golden, step->tolerances[i]);
    if (!comparison.matches)
      importer_warn(importer, "tank's reference disagrees with golden %zu%s by up to %.3g: %s", i,
                    place, comparison.max_abs_error,
                    compare_describe(arena, artifact->outputs[i].name, &reference, golden,
                                     step->tolerances[i]));
  }
  return NULL;
}

// Who made the goldens, for the provenance. It is asked before the reference fills any in.
static const char *describe_golden_source(const Importer *importer, const Graph *graph) {
  const Artifact *artifact = &importer->result.artifact;
  bool has_some = false, has_all = true;
  for (const GivenCase *given = importer->cases; given < importer->cases + importer->case_count;
       given++) {
    size_t count = given->steps[given->step_count - 1].goldens.count;
    has_some |= count > 0;
    has_all &= count == artifact->output_count;
  }
  if (!has_some) return graph ? "reference" : "none";
  return graph && !has_all ? "user and reference" : "user";
}

Error *importer_add_cases(Importer *importer, const Graph *graph) {
  Arena *arena = importer->arena;
  Artifact *artifact = &importer->result.artifact;
  json_object_set_new(artifact->provenance, "goldens",
                      json_string(describe_golden_source(importer, graph)));
  Error *err = carries_add(importer) ?: state_check(artifact);
  for (GivenCase *given = importer->cases; !err && given < importer->cases + importer->case_count;
       given++)
    err = wrap_case(steps_arrange(importer, given), importer, given);
  if (err) return err;
  if (!graph) adopt_signs(artifact, importer->cases);

  const Tensor ***references = arena_alloc(arena, importer->case_count, sizeof *references);
  for (size_t k = 0; k < importer->case_count; k++) {
    const GivenCase *given = &importer->cases[k];
    Case *item = ARENA_PUSH(arena, artifact->cases, artifact->case_count);
    if ((err = steps_make_case(importer, graph, given, item, &references[k])))
      return wrap_case(err, importer, given);
  }
  const char *warning;
  err = calibrate_artifact(arena, artifact, importer->request->progress, &warning);
  if (!err && warning) importer_warn(importer, "%s", warning);
  for (size_t k = 0; k < importer->case_count; k++)
    for (size_t i = 0; !err && i < importer->cases[k].step_count; i++)
      err = compare_with_reference(importer, &artifact->cases[k], i, references[k][i]);
  return err;
}
