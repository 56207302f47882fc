// If, Loop and Scan. A loop is written out, step by step.
#include <inttypes.h>

#include "gen/onnx/operators.h"
#include "gen/onnx/program.h"

static const Node *tensor_of(Graph *graph, Value value) {
  return value.node ?: graph_fail(graph, "a sequence stands where it needs a tensor");
}

static const Node *as_condition(Graph *graph, Value value) {
  return graph_reshape(graph, graph_cast(graph, tensor_of(graph, value), DTYPE_BOOL), (Shape){0});
}

static bool holds(Call *call, const Node *condition) {
  const Folded *truth = call_evaluate(call, condition);
  return truth && truth->cells->integer;
}

static Value required_value(Call *call, size_t index) {
  const Value *value = input_value(call, index);
  return value ? *value : (Value){input_tensor(call, index)};
}

// ---- If

static bool are_alike(const Value *a, const Value *b, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!a[i].node || !b[i].node || !shape_equal(&a[i].node->shape, &b[i].node->shape))
      return false;
  return true;
}

// A condition that only the run will know picks between the outputs of both branches. If their
// shapes differ, it decides a shape.
const Node *onnx_if(Call *call) {
  Graph *graph = call->graph;
  Folding *folding = call->translator->folding;
  const GraphProto *branches[] = {program_subgraph(call, "else_branch"),
                                  program_subgraph(call, "then_branch")};
  size_t count = branches[0]->n_output;
  if (branches[1]->n_output != count)
    return graph_fail(graph, "its branches differ in their outputs");
  const Node *condition = as_condition(graph, required_value(call, 0));
  bool is_known = !folding_reads_inputs(folding, condition) && folding_evaluate(folding, condition);
  Value *outputs[2] = {0};
  for (size_t i = 0; i < 2; i++)
    if (!is_known || holds(call, condition) == i)
      outputs[i] = program_run(call, branches[i], NULL, 0);
  if (graph->error) return NULL;
  if (is_known || !are_alike(outputs[0], outputs[1], count)) {
    const Value *taken = outputs[holds(call, condition)];
    for (size_t i = 0; taken && i < count; i++) output_add_value(call, taken[i]);
    return NULL;
  }
  for (size_t i = 0; i < count; i++)
    output_add(call, graph_select(graph, condition, outputs[1][i].node, outputs[0][i].node));
  return NULL;
}

// ---- What Loop and Scan share

// A body's first outputs are carried into its next step. The others are collected from all steps.
typedef struct {
  const GraphProto *body;
  Value *inputs;
  size_t input_count;
  size_t first_carried, carried_count;  // Among the inputs.
  NodeList *collected;
  size_t collected_count;
  int64_t step_count;
} Unrolling;

static Unrolling open_unrolling(Call *call, size_t input_count, size_t first_carried,
                                size_t carried_count) {
  Arena *arena = call->graph->arena;
  Unrolling loop = {program_subgraph(call, "body"), arena_alloc(arena, input_count, sizeof(Value)),
                    input_count, first_carried, carried_count};
  if (loop.body->n_output < carried_count)
    graph_fail(call->graph, "its body has too few outputs");
  else
    loop.collected_count = loop.body->n_output - carried_count;
  loop.collected = arena_alloc(arena, loop.collected_count, sizeof(NodeList));
  return loop;
}

// A step that does not count only shows the shapes of what would be collected.
static void run_step(Call *call, Unrolling *loop, bool counts) {
  Graph *graph = call->graph;
  const char *outer = graph_enter(graph, "%" PRId64, loop->step_count);
  const Value *outputs = program_run(call, loop->body, loop->inputs, loop->input_count);
  graph_leave(graph, outer);
  if (graph->error) return;
  for (size_t i = 0; counts && i < loop->carried_count; i++)
    loop->inputs[loop->first_carried + i] = outputs[i];
  for (size_t i = 0; i < loop->collected_count; i++) {
    NodeList *list = &loop->collected[i];
    *ARENA_PUSH(graph->arena, list->items, list->count) =
        tensor_of(graph, outputs[loop->carried_count + i]);
  }
  loop->step_count += counts;
}

static const Node *collect(Graph *graph, const Unrolling *loop, size_t index) {
  return graph_narrow(graph, graph_stack(graph, loop->collected[index], 0), 0, 0, loop->step_count);
}

// ---- Loop. Its body takes the step's number, and carries the condition before the rest.

const Node *onnx_loop(Call *call) {
  Graph *graph = call->graph;
  size_t count = call->input_count < 2 ? 2 : call->input_count;
  Unrolling loop = open_unrolling(call, count, 1, count - 1);
  int64_t limit =
      size_require_static(graph, input_size(call, 0, SIZE_LIMIT), "its number of steps");
  bool is_conditional = input_value(call, 1);
  for (size_t i = 1; i < count; i++)
    loop.inputs[i] = i > 1 || is_conditional ? required_value(call, i)
                                             : (Value){graph_scalar(graph, DTYPE_BOOL, true)};
  loop.inputs[0].node = graph_size(graph, 0);
  while (!graph->error && loop.step_count < limit &&
         (!is_conditional || holds(call, as_condition(graph, loop.inputs[1])))) {
    run_step(call, &loop, true);
    loop.inputs[0].node = graph_size(graph, loop.step_count);
  }
  if (!loop.step_count && loop.collected_count) run_step(call, &loop, false);
  for (size_t i = 2; i < count; i++) output_add_value(call, loop.inputs[i]);
  for (size_t i = 0; i < loop.collected_count; i++) output_add(call, collect(graph, &loop, i));
  return NULL;
}

// ---- Scan

static int64_t listed(Call *call, const char *name, size_t index) {
  SizeList list = attribute_ints(call, name);
  if (list.count && index >= list.count) graph_fail(call->graph, "its %s are too few", name);
  return index < list.count ? list.items[index] : 0;
}

// The states come first among the inputs, and then what is scanned.
static NodeList scan(Call *call, NodeList inputs, size_t state_count) {
  Graph *graph = call->graph;
  Unrolling loop = open_unrolling(call, inputs.count, 0, state_count);
  const Node **lines = arena_alloc(graph->arena, inputs.count, sizeof *lines);
  for (size_t i = 0; i < state_count; i++) loop.inputs[i].node = inputs.items[i];
  for (size_t i = state_count; i < inputs.count; i++) {
    const Node *x = inputs.items[i];
    lines[i] = graph_move_axis(
        graph, x,
        resolve_axis(call, listed(call, "scan_input_axes", i - state_count), x->shape.rank), 0);
    if (listed(call, call->opset < 9 ? "directions" : "scan_input_directions", i - state_count))
      lines[i] = graph_flip(graph, lines[i], 0);
    if (dim(lines[i], 0) != dim(lines[state_count], 0))
      graph_fail(graph, "its inputs differ in length");
  }
  int64_t length = size_require_static(graph, dim(lines[state_count], 0), "its number of steps");
  for (int64_t step = 0; (step < length || step == 0) && !graph->error; step++) {
    for (size_t i = state_count; i < inputs.count; i++)
      loop.inputs[i].node = graph_pick(
          graph, length ? lines[i] : graph_pad_axis(graph, lines[i], 0, 0, 1, 0), 0, step);
    run_step(call, &loop, length > 0);
  }

  NodeList outputs = {0};
  for (size_t i = 0; i < state_count; i++)
    *ARENA_PUSH(graph->arena, outputs.items, outputs.count) = tensor_of(graph, loop.inputs[i]);
  for (size_t i = 0; i < loop.collected_count; i++) {
    const Node *y = collect(graph, &loop, i);
    if (listed(call, "scan_output_directions", i)) y = graph_flip(graph, y, 0);
    *ARENA_PUSH(graph->arena, outputs.items, outputs.count) = graph_move_axis(
        graph, y, 0, resolve_axis(call, listed(call, "scan_output_axes", i), y->shape.rank));
  }
  return outputs;
}

// In opset 8, everything has a batch in front, and each of its samples is scanned alone.
static NodeList scan_batch(Call *call, NodeList inputs, size_t state_count) {
  Graph *graph = call->graph;
  int64_t batch = size_require_static(graph, dim(inputs.items[0], 0), "its batch");
  NodeList sample = {arena_alloc(graph->arena, inputs.count, sizeof(Node *)), inputs.count},
           outputs = {0};
  NodeList *parts = NULL;
  for (int64_t k = 0; k < batch && !graph->error; k++) {
    for (size_t i = 0; i < inputs.count; i++)
      sample.items[i] = graph_pick(graph, inputs.items[i], 0, k);
    outputs = scan(call, sample, state_count);
    if (!parts) parts = arena_alloc(graph->arena, outputs.count, sizeof *parts);
    for (size_t i = 0; i < outputs.count; i++)
      *ARENA_PUSH(graph->arena, parts[i].items, parts[i].count) = outputs.items[i];
  }
  for (size_t i = 0; i < outputs.count; i++) outputs.items[i] = graph_stack(graph, parts[i], 0);
  return outputs;
}

const Node *onnx_scan(Call *call) {
  Graph *graph = call->graph;
  bool has_batch = call->opset < 9;
  NodeList inputs = {0};
  for (size_t i = has_batch; i < call->input_count; i++)
    *ARENA_PUSH(graph->arena, inputs.items, inputs.count) = input_tensor(call, i);
  size_t scanned_count = (size_t)attribute_count(call, "num_scan_inputs");
  attribute_ignore(call, "scan_output_axes scan_output_directions");
  if (!inputs.items || scanned_count > inputs.count)
    return graph_fail(graph, "it has too few inputs");
  NodeList outputs = (has_batch ? scan_batch : scan)(call, inputs, inputs.count - scanned_count);
  for (size_t i = 0; i < outputs.count; i++) output_add(call, outputs.items[i]);
  return NULL;
}
