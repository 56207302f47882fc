#include "gen/graph/graph.h"

#include "gen/graph/op.h"

// Limits, since a few bytes of a model's file can ask for any number of nodes or tables.
enum { MAX_NODES = 1 << 20, MAX_TABLE_BYTES = 128 << 20 };

static void release(void *resource) {
  Graph *graph = resource;
  error_free(graph->error);
}

Graph *graph_create(Arena *arena) {
  Graph *graph = arena_alloc(arena, 1, sizeof *graph);
  *graph = (Graph){.arena = arena, .name_counts = {arena}, .scope = ""};
  graph->constraints = json_in_arena(arena, json_array());
  arena_defer(arena, release, graph);
  return graph;
}

Error *graph_check(const Graph *graph) {
  return graph->error ? error_new(ERROR_INPUT, "%s", graph->error->message) : NULL;
}

void *graph_table(Graph *graph, size_t count, size_t size) {
  if (count > (MAX_TABLE_BYTES - graph->table_bytes) / size)
    graph_fail(graph, "the model's tables of positions are past the limit of %d MiB",
               MAX_TABLE_BYTES >> 20);
  if (graph->error) return NULL;
  void *table = NULL;
  graph->table_bytes += count * size;
  graph->error = arena_alloc_large(graph->arena, count * size, &table);
  return table;
}

const char *graph_enter(Graph *graph, const char *format, ...) {
  const char *outer = graph->scope;
  va_list args;
  va_start(args, format);
  graph->scope = graph_qualify(graph, arena_vprintf(graph->arena, format, args));
  va_end(args);
  return outer;
}

void graph_leave(Graph *graph, const char *outer_scope) { graph->scope = outer_scope; }

const char *graph_qualify(const Graph *graph, const char *name) {
  return arena_printf(graph->arena, "%s%s%s", graph->scope, *graph->scope ? "." : "", name);
}

// Checks the static dimensions. The others are checked when they get their values.
static Error *check_shape(const Node *node) {
  Shape shape = node->shape;
  for (size_t i = 0; i < shape.rank && i < MAX_RANK; i++)
    if (!size_is_static(shape.dims[i])) shape.dims[i] = 1;
  return shape_check(&shape, node->dtype);
}

// "scope.add", then "scope.add_2", so that a location names one operation.
static const char *name_for(Graph *graph, const char *kind) {
  const char *name = graph_qualify(graph, kind);
  size_t count = ++map_entry(&graph->name_counts, name)->number;
  return count == 1 ? name : arena_printf(graph->arena, "%s_%zu", name, count);
}

const Node *graph_add(Graph *graph, Node node, size_t attribute_bytes) {
  if (graph->node_count == MAX_NODES)
    graph_fail(graph, "the model has more than the limit of %d operations", MAX_NODES);
  if (graph->error || !graph_accept(graph, check_shape(&node))) return &harmless_node;
  Arena *arena = graph->arena;
  node.operands = arena_copy(arena, node.operands, node.operand_count, sizeof(const Node *));
  node.attributes = arena_copy(arena, node.attributes, attribute_bytes, 1);
  if (!node.kind) node.kind = node.op->name;
  node.name = node.name ? arena_strdup(arena, node.name) : name_for(graph, node.kind);
  node.index = graph->node_count;
  const Node *added = arena_copy(arena, &node, 1, sizeof node);
  return *ARENA_PUSH(arena, graph->nodes, graph->node_count) = added;
}

static void require_bounds(Graph *graph, const Node *input, size_t axis) {
  Size size = input->shape.dims[axis];
  DimRule rule = size_rule(graph, size);
  size_t first_input, first_axis;
  if (!rule.symbol || !size_find_origin(graph, rule.symbol, &first_input, &first_axis) ||
      graph->inputs[first_input] != input || first_axis != axis)
    return;
  SizeStep step = size_step(graph, size);
  if (step.min <= 0 && step.max > SIZE_LIMIT / 2) return;
  json_t *bounds = json_pack("{ss so sI sI}", "rule", "size", "input", json_of_text(input->name),
                             "axis", (json_int_t)axis, "min", (json_int_t)step.min);
  if (step.max <= SIZE_LIMIT / 2) json_object_set_new(bounds, "max", json_integer(step.max));
  graph_require(graph, bounds);
}

const Node *graph_input(Graph *graph, const char *name, DType dtype, Shape shape) {
  Node node = {&input_op, dtype, shape, .attributes = &graph->input_count, .name = name};
  const Node *input = graph_add(graph, node, sizeof graph->input_count);
  if (graph->error) return input;
  *ARENA_PUSH(graph->arena, graph->inputs, graph->input_count) = input;
  for (size_t axis = 0; axis < shape.rank; axis++) require_bounds(graph, input, axis);
  return input;
}

const Node *graph_weight(Graph *graph, const char *name, Tensor tensor) {
  Node node = {&weight_op, tensor.dtype, tensor.shape, .attributes = &tensor, .name = name};
  return graph_add(graph, node, sizeof tensor);
}

void graph_output(Graph *graph, const char *name, const Node *node) {
  *ARENA_PUSH(graph->arena, graph->outputs, graph->output_count) =
      (Output){arena_strdup(graph->arena, name), node};
}

const Node *graph_round(Graph *graph, const Node *node) {
  if (!graph->error) ((Node *)node)->rounds = dtype_info(node->dtype)->is_float;
  return node;
}

void graph_require(Graph *graph, json_t *constraint) {
  json_array_append_new(graph->constraints, constraint);
}

json_t *graph_require_range(Graph *graph, const Node *input, int64_t min, int64_t max) {
  json_t *rule = json_pack("{ss so sI sI}", "rule", "range", "input", json_of_text(input->name),
                           "min", (json_int_t)min, "max", (json_int_t)max);
  graph_require(graph, rule);
  return rule;
}

json_t *graph_require_offsets(Graph *graph, const Node *offsets, const Node *ids, bool closed) {
  json_t *rule = json_pack("{ss so so sb}", "rule", "offsets", "input", json_of_text(offsets->name),
                           "ids", json_of_text(ids->name), "closed", closed);
  graph_require(graph, rule);
  return rule;
}

bool *graph_find_live(const Graph *graph, Arena *arena) {
  bool *live = arena_alloc(arena, graph->node_count, sizeof *live);
  for (size_t i = 0; i < graph->output_count; i++) live[graph->outputs[i].node->index] = true;
  for (size_t i = graph->node_count; i--;) {
    const Node *node = graph->nodes[i];
    for (size_t k = 0; live[i] && k < node->operand_count; k++)
      live[node->operands[k]->index] = true;
  }
  return live;
}

const char *op_describe(const Graph *graph, const Node *node) {
  return size_describe_shape(graph, &node->shape, node->dtype);
}

bool op_is_integer(DType dtype) { return dtype != DTYPE_BOOL && !dtype_info(dtype)->is_float; }

DType op_compute_dtype(DType dtype) {
  return dtype == DTYPE_F16 || dtype == DTYPE_BF16 ? DTYPE_F32 : dtype;
}
