// A model's cases: their inputs from the spec or the family's Sampler, their goldens from the
// reference, and their tolerances.
#include <string.h>

#include "gen/models/model.h"
#include "gen/models/spec_tensor.h"
#include "tank/artifact/constraint.h"
#include "tank/artifact/outline.h"
#include "tank/artifact/state.h"
#include "tank/calibrate/calibrate.h"

static const char **port_names(Arena *arena, const Port *ports, size_t count) {
  const char **names = arena_alloc(arena, count + 1, sizeof *names);
  for (size_t i = 0; i < count; i++) names[i] = ports[i].name;
  return names;
}

// Each of `node`'s items sets atol, rtol or both, for the outputs that it names or for all.
static Error *read_tolerances(const Model *model, const DocNode *node, ToleranceRequest *requests) {
  const Artifact *artifact = model->artifact;
  if (spec_tolerance_is_fixed(node)) {
    for (size_t i = 0; i < artifact->output_count; i++) requests[i].is_fixed = true;
    return NULL;
  }
  const char **names = port_names(model->arena, artifact->outputs, artifact->output_count);
  DocItems items = document_list(node);
  Error *err = NULL;
  for (const DocNode *item = items.items; !err && item < items.items + items.count; item++) {
    size_t first = 0;
    const DocNode *output = document_get(item, "output");
    if ((err = document_check_keys(item, NULL, KEYS("atol", "rtol", "output", "why"))) ||
        (err = document_choice(output, names, &first)))
      return err;
    for (size_t i = first; !err && i < (output ? first + 1 : artifact->output_count); i++)
      err = spec_read_tolerance(item, &requests[i].numbers);
  }
  return err;
}

static Error *read_inputs(const Model *model, const DocNode *spec_case, Tensor *inputs) {
  const Artifact *artifact = model->artifact;
  const DocNode *given = document_get(spec_case, "inputs");
  const char **names = port_names(model->arena, artifact->inputs, artifact->input_count);
  Error *err = error_wrap(document_check_keys(spec_case, NULL, KEYS(CASE_KEYS)), "beside `inputs`");
  if (!err) err = document_check_keys(given, names, NULL);
  for (size_t i = 0; !err && i < artifact->input_count; i++)
    err = spec_tensor_read(model->arena, document_get(given, names[i]), &artifact->inputs[i],
                           &inputs[i]);
  return err;
}

static Error *name_case(const Model *model, const DocNode *spec_case, const char **out_name) {
  const Artifact *artifact = model->artifact;
  *out_name = arena_printf(model->arena, "case-%zu", artifact->case_count);
  Error *err;
  if ((err = document_string(document_get(spec_case, "name"), out_name)) ||
      (err = document_wrap(spec_case, artifact_check_name(*out_name))))
    return err;
  for (size_t i = 0; i < artifact->case_count; i++)
    if (strcmp(artifact->cases[i].name, *out_name) == 0)
      return document_error(spec_case, "there is already a case \"%s\"", *out_name);
  return NULL;
}

// The carried tensors of a step are whole only while the next one needs them.
typedef struct {
  Arena *arena;
  Tensor *outputs;  // NULL before the first step.
} Previous;

static Error *evaluate_step(const Model *model, const Tensor *inputs, Previous *previous) {
  const Artifact *artifact = model->artifact;
  Previous next = {arena_create()};
  Tensor *whole;
  Error *err = state_whole_inputs(previous->arena, artifact, inputs, previous->outputs, &whole)
                   ?: constraints_check(artifact, whole, artifact->input_count)
                   ?: graph_evaluate(model->graph, whole, next.arena, &next.outputs);
  arena_destroy(previous->arena);
  *previous = next;
  return err;
}

// Copies the outputs that are not carried.
static Error *keep_goldens(const Model *model, const Tensor *outputs, Tensor *goldens) {
  const Artifact *artifact = model->artifact;
  for (size_t i = 0; i < artifact->output_count; i++) {
    goldens[i] = (Tensor){outputs[i].dtype, outputs[i].shape};
    if (carry_of_output(artifact, i)) continue;
    void *data;
    Error *err = tensor_alloc(model->arena, &goldens[i], &data);
    if (err) return err;
    memcpy(data, outputs[i].data, tensor_size_bytes(&outputs[i]));
  }
  return NULL;
}

// `item` comes with the first step's inputs and every step's tolerances.
static Error *add_steps(Model *model, const Sampler *sampler, const DocNode *spec_case,
                        Case *item) {
  const Artifact *artifact = model->artifact;
  Previous previous = {arena_create()};
  Case so_far = {item->name}, *steps = NULL;
  Tensor *inputs = (Tensor *)item->inputs, *goldens;
  Error *err;
  do {
    goldens = arena_alloc(model->arena, artifact->output_count, sizeof *goldens);
    *ARENA_PUSH(model->arena, steps, so_far.step_count) =
        (Case){item->name, inputs, goldens, item->tolerances};
    so_far.steps = steps;
    err = evaluate_step(model, inputs, &previous) ?: keep_goldens(model, previous.outputs, goldens);
    err = document_wrap(spec_case, error_wrap(err, "case %s", item->name));
    inputs = NULL;
    if (!err) err = sampler->next_step(model, sampler->context, spec_case, &so_far, &inputs);
  } while (!err && inputs);
  for (size_t i = 0; !err && i < artifact->carry_count; i++) {
    size_t output = artifact->carries[i].output;
    goldens[output] = previous.outputs[output];
  }
  *item = so_far;
  if (!err) err = state_trim_case(model->arena, artifact, item);
  arena_destroy(previous.arena);
  return err;
}

static Error *add_goldens(const Model *model, const DocNode *spec_case, Case *item) {
  Tensor *goldens = NULL;
  Error *err = constraints_check(model->artifact, item->inputs, model->artifact->input_count)
                   ?: graph_evaluate(model->graph, item->inputs, model->arena, &goldens);
  item->goldens = goldens;
  return document_wrap(spec_case, error_wrap(err, "case %s", item->name));
}

static Error *add_case(Model *model, const Sampler *sampler, const ToleranceRequest *usual,
                       const DocNode *spec_case) {
  Artifact *artifact = model->artifact;
  Tensor *inputs = arena_alloc(model->arena, artifact->input_count, sizeof *inputs);
  ToleranceRequest *requests =
      arena_copy(model->arena, usual, artifact->output_count, sizeof *usual);
  const char *name;
  Error *err;
  if ((err = document_check_keys(spec_case, NULL, sampler->keys)) ||
      (err = name_case(model, spec_case, &name)) ||
      (err = read_tolerances(model, document_get(spec_case, "tolerance"), requests)))
    return err;

  Random random = random_named(random_named(model->random, "cases/"), name);
  err = document_get(spec_case, "inputs")
            ? read_inputs(model, spec_case, inputs)
            : sampler->sample(model, sampler->context, spec_case, random, inputs);
  if (err) return err;
  Tolerance *tolerances = arena_alloc(model->arena, artifact->output_count, sizeof *tolerances);
  for (size_t i = 0; i < artifact->output_count; i++)
    tolerances[i] = calibrate_unless_fixed(&requests[i], artifact->outputs[i].dtype);
  Case item = {name, inputs, .tolerances = tolerances};
  err = sampler->next_step ? add_steps(model, sampler, spec_case, &item)
                           : add_goldens(model, spec_case, &item);
  if (!err) *ARENA_PUSH(model->arena, artifact->cases, artifact->case_count) = item;
  return err;
}

static Error *list_cases(const Model *model, const Sampler *sampler, DocItems *out_cases) {
  const DocNode *cases = document_get(model->spec, "cases");
  Error *err = cases ? NULL
                     : document_parse(model->arena, "the default cases",
                                      bytes_of_string(sampler->default_cases), &cases);
  if (err) return err;
  *out_cases = document_list(cases);
  if (!out_cases->count) return document_error(cases, "a model needs at least one case");
  if (out_cases->count <= MAX_CASES) return NULL;
  return document_error(cases, "there are %zu cases; the limit is %d", out_cases->count, MAX_CASES);
}

Error *model_finish(Model *model, const Sampler *sampler) {
  DocItems cases = {0};
  Error *err;
  if ((err = list_cases(model, sampler, &cases)) || (err = model_fill_weights(model)) ||
      (err = document_wrap(model->spec, graph_lower(model->graph, model->artifact))))
    return err;
  ToleranceRequest *usual = arena_alloc(model->arena, model->artifact->output_count, sizeof *usual);
  err = read_tolerances(model, document_get(model->spec, "tolerance"), usual);
  json_object_set_new(model->artifact->provenance, "goldens", json_string("reference"));
  for (size_t i = 0; !err && i < cases.count; i++)
    err = add_case(model, sampler, usual, &cases.items[i]);
  const char *warning = NULL;
  Progress *progress = model->options->progress;
  if (!err) err = calibrate_artifact(model->arena, model->artifact, progress, &warning);
  if (warning) progress_note(progress, "%s: warning: %s", model->artifact->name, warning);
  return err;
}
