// A model grows by one step at a time. Each step is evaluated at once, and is undone unless its
// result is defined, finite and not too large. The results that no later step reads are the
// outputs.
#include "gen/random/random_model.h"

#include <inttypes.h>
#include <math.h>

#include "gen/random/steps.h"
#include "tank/calibrate/calibrate.h"

enum {
  MAX_STEPS = 8,
  MAX_INNER_ELEMENTS = 8 * MAX_ELEMENTS,  // In a tensor on the way to a step's result.
  MAX_OPERAND = 4096,                     // No step reads larger floats.
};

// In a result that is all below this, denormals could make most of the error.
#define LEAST_MAGNITUDE 0x1p-10

// Models that lack whole groups of steps find other faults than models with some of everything.
static StepMaker *const *const mixes[][5] = {
    {elementwise_steps, elementwise_steps, movement_steps, reduction_steps, reduction_steps},
    {elementwise_steps, elementwise_steps, movement_steps, reduction_steps, layer_steps},
    {elementwise_steps, elementwise_steps, elementwise_steps, elementwise_steps, movement_steps},
    {elementwise_steps, elementwise_steps, movement_steps, layer_steps, layer_steps},
};

static StepMaker *choose_step(Draft *draft, StepMaker *const *steps) {
  size_t count = 0;
  while (steps[count]) count++;
  return steps[draft_below(draft, count)];
}

static bool is_within(const Draft *draft, const Node *node, size_t max_elements) {
  Shape shape = draft_numbers_of(draft, node->shape);
  Error *err = shape_check(&shape, node->dtype);
  error_free(err);
  return !err && shape_count(&shape) <= max_elements;
}

// Whether the nodes from `first` on compute `result`, at a size that is quick to run.
static bool is_new_and_small(const Draft *draft, const Node *result, size_t first) {
  const Graph *graph = draft->graph;
  if (graph->error || result->index < first || !result->operand_count) return false;
  for (size_t i = first; i < graph->node_count; i++)
    if (!is_within(draft, graph->nodes[i], MAX_INNER_ELEMENTS)) return false;
  return is_within(draft, result, MAX_ELEMENTS);
}

// False if the result is undefined, or is floats that are too large or too small to be judged.
static bool evaluate(const Draft *draft, Value *value) {
  Graph graph = *draft->graph;
  graph.outputs = &(Output){"", value->node};
  graph.output_count = 1;
  Tensor *result;
  Error *err = graph_evaluate(&graph, draft->inputs, graph.arena, &result);
  error_free(err);
  if (err) return false;
  value->tensor = *result;
  size_t count = shape_count(&result->shape);
  for (size_t i = 0; i < count; i++) {
    if (!isfinite(tensor_f64(result, i))) return false;
    value->magnitude = fmax(value->magnitude, fabs(tensor_f64(result, i)));
  }
  if (!is_float(result->dtype) || !count) return true;
  value->is_final = value->magnitude > MAX_OPERAND;
  return value->magnitude >= LEAST_MAGNITUDE &&
         value->magnitude <= dtype_info(result->dtype)->greatest / 4;
}

static void try_step(Draft *draft, StepMaker *make) {
  Graph *graph = draft->graph;
  const Graph before = *graph;
  Tensor *inputs = draft->inputs;
  size_t constraint_count = json_array_size(graph->constraints);
  bool was_read[MAX_STEPS] = {0};
  for (size_t i = 0; i < draft->value_count; i++) was_read[i] = draft->values[i]->is_read;

  graph_enter(graph, "step%zu", draft->value_count);
  Step step = make(draft);
  graph_leave(graph, before.scope);
  Value value = {step.node, step.is_exact || !is_float(step.node->dtype)};
  if (is_new_and_small(draft, step.node, before.node_count) && evaluate(draft, &value)) {
    *ARENA_PUSH(graph->arena, draft->values, draft->value_count) =
        arena_copy(graph->arena, &value, 1, sizeof value);
    return;
  }

  error_free(graph->error);
  Map name_counts = graph->name_counts;  // A map cannot go back to an earlier copy of itself.
  *graph = before;
  graph->name_counts = name_counts;
  while (json_array_size(graph->constraints) > constraint_count)
    json_array_remove(graph->constraints, constraint_count);
  draft->inputs = inputs;
  for (size_t i = 0; i < draft->value_count; i++) draft->values[i]->is_read = was_read[i];
}

static Draft draw_graph(Arena *arena, Random random) {
  Draft draft = {graph_create(arena), random};
  draft.real = draft_one_in(&draft, 3)
                   ? ONE_OF(&draft, DType, DTYPE_F16, DTYPE_F16, DTYPE_BF16, DTYPE_F64)
                   : DTYPE_F32;
  draft.integer = ONE_OF(&draft, DType, DTYPE_I32, DTYPE_I32, DTYPE_U64, DTYPE_I64, DTYPE_I64,
                         DTYPE_I8, DTYPE_I16, DTYPE_U8, DTYPE_U16, DTYPE_U32);
  draft.has_symbols = draft_one_in(&draft, 3);
  StepMaker *const *const *mix = mixes[draft_below(&draft, COUNT_OF(mixes))];
  for (size_t count = (size_t)draft_between(&draft, 2, MAX_STEPS); draft.value_count < count;)
    try_step(&draft, choose_step(&draft, mix[draft_below(&draft, COUNT_OF(*mixes))]));

  for (size_t i = 0; i < draft.value_count; i++)
    if (!draft.values[i]->is_read)
      graph_output(draft.graph, arena_printf(arena, "step%zu", i), draft.values[i]->node);
  return draft;
}

static Error *calibrate(Arena *arena, const Artifact *artifact, Case *only) {
  Tolerance *tolerances = arena_alloc(arena, artifact->output_count, sizeof *tolerances);
  for (size_t i = 0; i < artifact->output_count; i++)
    tolerances[i] = calibrate_unless_fixed(&(ToleranceRequest){0}, artifact->outputs[i].dtype);
  only->tolerances = tolerances;
  Arena *scratch = arena_create();
  MlirOperation function;
  Error *err = interpret_open(scratch, artifact, &function)
                   ?: calibrate_function(arena, function,
                                         artifact_arguments(scratch, artifact, only->inputs), NULL,
                                         tolerances, NULL);
  arena_destroy(scratch);
  return err;
}

Error *random_model_make(Arena *arena, uint64_t seed, uint64_t number, Artifact *out_artifact) {
  Draft draft = draw_graph(arena, random_numbered(random_numbered((Random){0}, seed), number));
  Artifact artifact = {.name = arena_printf(arena, "fuzz-%" PRIu64 "-%" PRIu64, seed, number)};
  Case only = {"random", draft.inputs};
  Error *err;
  if ((err = graph_lower(draft.graph, &artifact)) ||
      (err = graph_evaluate(draft.graph, draft.inputs, arena, (Tensor **)&only.goldens)) ||
      (err = calibrate(arena, &artifact, &only)))
    return error_prefix(err, "making %s", artifact.name);
  *ARENA_PUSH(arena, artifact.cases, artifact.case_count) = only;
  *out_artifact = artifact;
  return NULL;
}
