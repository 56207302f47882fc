// Plain numbers go through the reference. So do Sizes where an op only moves them about, as each is
// an i64. Arithmetic on Sizes is done here.
#include "gen/ops/fold.h"

#include <stdlib.h>
#include <string.h>

#include "gen/ops/primitive.h"

typedef struct {
  bool reads_inputs;
  bool is_visited;
  bool is_marked;
  const Folded *folded;
} Entry;

struct Folding {
  Graph *graph;
  const Tensor *samples;
  Entry *entries;  // For each node.
  size_t entry_count;
  int64_t *no_sizes;  // -1 for each dynamic size, on which a slice that starts at one fails.
  size_t size_count;
};

Folding *folding_create(Graph *graph, const Tensor *samples) {
  return arena_copy(graph->arena, &(Folding){graph, samples}, 1, sizeof(Folding));
}

static void catch_up(Folding *folding) {
  Graph *graph = folding->graph;
  while (folding->entry_count < graph->node_count) {
    const Node *node = graph->nodes[folding->entry_count];
    Entry *entry = ARENA_PUSH(graph->arena, folding->entries, folding->entry_count);
    entry->reads_inputs = node->op == &input_op;
    for (size_t i = 0; i < node->operand_count; i++)
      entry->reads_inputs |= folding->entries[node->operands[i]->index].reads_inputs;
  }
  while (folding->size_count < graph->size_count)
    *ARENA_PUSH(graph->arena, folding->no_sizes, folding->size_count) = -1;
}

bool folding_reads_inputs(Folding *folding, const Node *node) {
  catch_up(folding);
  return !folding->graph->error && folding->entries[node->index].reads_inputs;
}

void folding_mark_inputs(Folding *folding, const Node *node, bool *read) {
  if (!folding_reads_inputs(folding, node)) return;
  const Node **stack = NULL;
  size_t count = 0;
  *ARENA_PUSH(folding->graph->arena, stack, count) = node;
  for (size_t next = 0; next < count; next++) {
    node = stack[next];
    Entry *entry = &folding->entries[node->index];
    if (entry->is_marked || !entry->reads_inputs) continue;
    entry->is_marked = true;
    if (node->op == &input_op) read[*(const size_t *)node->attributes] = true;
    for (size_t i = 0; i < node->operand_count; i++)
      *ARENA_PUSH(folding->graph->arena, stack, count) = node->operands[i];
  }
}

// ---- Arithmetic on Sizes. It gives false for what the symbols' bounds leave open.

static bool compare_sizes(Graph *graph, Scalar scalar, Size a, Size b, Size *out_truth) {
  bool at_most = size_at_most(graph, a, b), at_least = size_at_most(graph, b, a);
  Size gap = size_subtract(graph, b, a);
  bool less = size_at_most(graph, 1, gap), greater = size_at_most(graph, gap, -1);
  switch (scalar) {
    case SCALAR_EQ:
    case SCALAR_NE:
      *out_truth = (a == b) == (scalar == SCALAR_EQ);
      return a == b || less || greater;
    case SCALAR_LT:
    case SCALAR_GE: *out_truth = scalar == SCALAR_LT ? less : at_least; return less || at_least;
    default: *out_truth = scalar == SCALAR_GT ? greater : at_most; return greater || at_most;
  }
}

static bool map_sizes(Graph *graph, Scalar scalar, Size a, Size b, Size *out) {
  if (scalar_info(scalar)->gives_bool) return compare_sizes(graph, scalar, a, b, out);
  if (scalar_info(scalar)->divides) {
    bool floors = scalar == SCALAR_FLOOR_DIV || scalar == SCALAR_REMAINDER;
    if (!size_at_most(graph, 1, b) || (!floors && !size_at_most(graph, 0, a))) return false;
    bool is_remainder = scalar == SCALAR_REMAINDER || scalar == SCALAR_FMOD;
    *out = is_remainder ? size_remainder(graph, a, b) : size_divide(graph, a, b);
    return true;
  }
  switch (scalar) {
    case SCALAR_NEG: *out = size_subtract(graph, 0, a); return true;
    case SCALAR_ABS: *out = size_max(graph, a, size_subtract(graph, 0, a)); return true;
    case SCALAR_RELU: *out = size_max(graph, a, 0); return true;
    case SCALAR_ADD: *out = size_add(graph, a, b); return true;
    case SCALAR_SUB: *out = size_subtract(graph, a, b); return true;
    case SCALAR_MUL: *out = size_multiply(graph, a, b); return true;
    case SCALAR_MAX: *out = size_max(graph, a, b); return true;
    case SCALAR_MIN: *out = size_min(graph, a, b); return true;
    default: return false;
  }
}

// Whether the op only picks and places the elements of the operands that have sizes.
static bool only_moves(const Node *node, const Folded *const *operands) {
  const Op *op = node->op;
  if (op == &map_op) return *(const Scalar *)node->attributes == SCALAR_SELECT;
  for (size_t i = op == &insert_op ? 2 : 1; op != &concat_op && i < node->operand_count; i++)
    if (operands[i]->has_sizes) return false;
  return op == &reshape_op || op == &spread_op || op == &slice_op || op == &concat_op ||
         op == &gather_op || op == &insert_op;
}

static bool compute_on_sizes(Graph *graph, const Node *node, const Folded *const *operands,
                             Cell *result, size_t count) {
  const Cell *a = operands[0]->cells, *b = operands[node->operand_count - 1]->cells;
  if (node->op == &reduce_op) {
    bool is_sum = strcmp(node->kind, "reduce_add") == 0;
    if (count != 1 || (!is_sum && strcmp(node->kind, "reduce_mul") != 0)) return false;
    result->integer = !is_sum;
    for (size_t i = 0; i < operands[0]->count; i++)
      result->integer = (is_sum ? size_add : size_multiply)(graph, result->integer, a[i].integer);
    return true;
  }
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++) {
    Size *out = &result[i].integer;
    if (node->op == &map_op)
      ok = map_sizes(graph, *(const Scalar *)node->attributes, a[i].integer, b[i].integer, out);
    else if (node->op == &cast_op && node->dtype == DTYPE_BOOL)
      ok = compare_sizes(graph, SCALAR_NE, a[i].integer, 0, out);
    else if ((ok = node->op == &cast_op && (node->dtype == DTYPE_I64 || node->dtype == DTYPE_I32)))
      *out = size_is_static(a[i].integer) ? cell_wrap(node->dtype, a[i].integer) : a[i].integer;
  }
  return ok;
}

// ---- One node

static const Folded *as_sizes(Graph *graph, const Folded *folded) {
  if (folded->has_sizes) return folded;
  Cell *cells = graph_table(graph, folded->count, sizeof *cells);
  if (!cells) return folded;
  for (size_t i = 0; i < folded->count; i++)
    cells[i].integer = size_of_number(folded->cells[i].integer);
  return arena_copy(graph->arena, &(Folded){cells, folded->count}, 1, sizeof *folded);
}

// Sizes are moved as i64 even if the node is i32, whose range would cut their handles.
static bool run_reference(Folding *folding, Node node, const Folded *const *operands,
                          bool has_sizes, Cell *result, size_t count) {
  if (node.op == &pad_op && folding->size_count) return false;  // Its margins may be dynamic.
  if (has_sizes) node.dtype = DTYPE_I64;
  Arena *scratch = arena_create();
  View *views = arena_alloc(scratch, node.operand_count, sizeof *views);
  for (size_t i = 0; i < node.operand_count; i++) {
    const Node *operand = node.operands[i];
    DType dtype = dtype_info(operand->dtype)->is_float ? DTYPE_F64 : DTYPE_I64;
    views[i] = view_of_tensor(&(Tensor){dtype, operand->shape, operands[i]->cells});
  }
  Evaluation evaluation = {folding->graph, &node,   views,
                           node.shape,     scratch, .sizes = folding->no_sizes};
  Error *err = node.op->evaluate(&evaluation);
  bool ok = !err;
  if (ok) view_read(&evaluation.result, 0, count, result);
  for (size_t i = 0; ok && node.rounds && i < count; i++)
    result[i].real = dtype_round(node.dtype, result[i].real);
  error_free(err);
  free(evaluation.allocation);
  arena_destroy(scratch);
  return ok;
}

static bool read_leaf(const Folding *folding, const Node *node, Cell *result, size_t count) {
  if (node->op == &input_op && !folding->samples) return false;
  View view =
      view_of_tensor(node->op == &input_op ? &folding->samples[*(const size_t *)node->attributes]
                                           : node->attributes);
  view_read(&view, 0, count, result);
  return true;
}

// Its operands have all been folded.
static const Folded *fold_node(Folding *folding, const Node *node) {
  Graph *graph = folding->graph;
  const Folded **operands = arena_alloc(graph->arena, node->operand_count, sizeof *operands);
  bool has_sizes = node->op == &size_op;
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = folding->entries[node->operands[i]->index].folded;
    has_sizes |= operands[i]->has_sizes;
  }
  for (size_t i = 0; has_sizes && i < node->operand_count; i++)
    operands[i] = as_sizes(graph, operands[i]);
  size_t count = shape_count(&node->shape);
  Cell *cells = graph_table(graph, count, sizeof *cells);
  if (!cells) return NULL;

  bool ok = true;
  if (node->op == &size_op)
    cells->integer = *(const Size *)node->attributes;
  else if (!node->op->evaluate)
    ok = read_leaf(folding, node, cells, count);
  else if (!has_sizes || only_moves(node, operands))
    ok = run_reference(folding, *node, operands, has_sizes, cells, count);
  else
    ok = compute_on_sizes(graph, node, operands, cells, count);

  Folded folded = {cells, count};
  for (size_t i = 0; has_sizes && i < count; i++)
    folded.has_sizes |= !size_is_static(cells[i].integer);
  return ok ? arena_copy(graph->arena, &folded, 1, sizeof folded) : NULL;
}

static bool has_at_most(const Node *node, size_t count) {
  for (size_t i = 0; i < node->shape.rank; i++)
    if (!size_is_static(node->shape.dims[i]) || node->shape.dims[i] > MAX_FOLDED_ELEMENTS)
      return false;
  return shape_count(&node->shape) <= count;
}

// The walk keeps a stack of its own, as an unrolled loop makes chains of any length.
const Folded *folding_evaluate(Folding *folding, const Node *node) {
  if (folding->graph->error) return NULL;
  catch_up(folding);
  struct {
    const Node *node;
    size_t next;
  } *stack = memory_alloc(1, sizeof *stack);
  stack[0].node = node;
  for (size_t depth = 1, capacity = 1; depth > 0;) {
    const Node *top = stack[depth - 1].node;
    Entry *entry = &folding->entries[top->index];
    size_t *next = &stack[depth - 1].next;
    bool is_open = !entry->is_visited && has_at_most(top, MAX_FOLDED_ELEMENTS);
    while (is_open && *next < top->operand_count &&
           folding->entries[top->operands[*next]->index].folded)
      ++*next;
    const Node *missing = is_open && *next < top->operand_count ? top->operands[*next] : NULL;
    if (missing && !folding->entries[missing->index].is_visited) {
      if (depth == capacity) stack = memory_resize(stack, capacity *= 2, sizeof *stack);
      stack[depth].node = missing;
      stack[depth++].next = 0;
      continue;
    }
    if (is_open && !missing) entry->folded = fold_node(folding, top);
    entry->is_visited = true;
    depth--;
    catch_up(folding);
  }
  free(stack);
  return folding->graph->error ? NULL : folding->entries[node->index].folded;
}

const Node *graph_literal(Graph *graph, Tensor tensor) {
  if (shape_count(&tensor.shape) != 1) return graph_constant(graph, tensor);
  const Node *number = dtype_info(tensor.dtype)->is_float
                           ? graph_scalar(graph, tensor.dtype, tensor_f64(&tensor, 0))
                           : graph_integer(graph, tensor.dtype, tensor_i64(&tensor, 0));
  return graph_broadcast(graph, number, tensor.shape);
}

const Node *folding_simplify(Folding *folding, const Node *node) {
  Graph *graph = folding->graph;
  if (!node->operand_count || !has_at_most(node, MAX_INLINE_ELEMENTS) ||
      folding_reads_inputs(folding, node))
    return node;
  const Folded *folded = folding_evaluate(folding, node);
  if (!folded || (folded->has_sizes && folded->count > 1)) return node;
  if (folded->has_sizes)
    return graph_broadcast(
        graph, graph_cast(graph, graph_size(graph, folded->cells->integer), node->dtype),
        node->shape);

  uint64_t elements[MAX_INLINE_ELEMENTS];
  for (size_t i = 0; i < folded->count; i++) {
    Cell cell = folded->cells[i];
    if (dtype_info(node->dtype)->is_float)
      dtype_store_f64(node->dtype, elements, i, cell.real);
    else if (cell.integer == SIZE_LIMIT || cell.integer == -SIZE_LIMIT)
      return node;  // It may stand for a greater number, which met a size on its way.
    else
      dtype_store_i64(node->dtype, elements, i, cell.integer);
  }
  return graph_literal(graph, (Tensor){node->dtype, node->shape, elements});
}
