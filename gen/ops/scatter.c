// scatter: combines updates into the positions that their indices name, in the updates' order.
//
// In the IR each element of the result collects its own updates. If the lines of the base or of the
// updates are short, it looks through all the indices of its line. Otherwise the indices are sorted
// first, and it walks the segment of those that name it.
#include "gen/ops/lines.h"

// The operands. The last two are there only for long lines, and only the lowering reads them.
enum {
  BASE,
  INDICES,
  UPDATES,
  ORDER,   // The updates' positions, in the order of a stable sort of the indices.
  STARTS,  // Where each position's segment starts in that order, and where the last one ends.
  OPERAND_COUNT
};

typedef struct {
  size_t axis;
  Scalar combine;
} Scatter;

const Node *graph_scatter(Graph *graph, Scalar combine, const Node *base, size_t axis,
                          const Node *indices, const Node *updates) {
  if (!lines_check(graph, base, axis)) return base;
  Shape shape = base->shape;
  Size length = shape.dims[axis], update_count = shape.dims[axis] = indices->shape.dims[axis];
  if (!shape_equal(&shape, &indices->shape) || !shape_equal(&shape, &updates->shape) ||
      updates->dtype != base->dtype)
    return graph_fail(graph, "%s at %s cannot be scattered into %s", op_describe(graph, updates),
                      op_describe(graph, indices), op_describe(graph, base));
  // An index out of range would match no position. Looking it up makes it an error everywhere.
  indices = graph_distinct_lines(graph, indices, axis);
  indices = graph_take(graph, graph_iota(graph, length), 0, indices);
  const Node *operands[OPERAND_COUNT] = {base, graph_broadcast(graph, indices, shape), updates};
  size_t count = ORDER;
  if (!graph->error && !lines_are_short(graph, length) && !lines_are_short(graph, update_count)) {
    operands[ORDER] = graph_sort(graph, indices, axis, false);
    const Node *places[MAX_RANK];
    for (size_t i = 0; i < shape.rank; i++)
      places[i] = i == axis ? operands[ORDER] : graph_positions(graph, indices->shape, i);
    const Node *sorted = graph_gather(graph, indices, places, shape.rank, indices->shape);
    Shape bounds = indices->shape;
    bounds.dims[axis] = size_add(graph, length, 1);
    operands[STARTS] =
        graph_search(graph, sorted, axis, graph_positions(graph, bounds, axis), false);
    count = OPERAND_COUNT;
  }
  Scatter scatter = {axis, combine};
  const char *kind = arena_printf(graph->arena, "scatter_%s", scalar_info(combine)->name);
  return graph_add(graph,
                   (Node){&scatter_op, base->dtype, base->shape, operands, count, &scatter, kind},
                   sizeof scatter);
}

static Error *evaluate(Evaluation *evaluation) {
  const Scatter *scatter = evaluation->node->attributes;
  Lines to = lines_of(&evaluation->shape, scatter->axis),
        from = lines_of(&evaluation->operands[INDICES].shape, scatter->axis);
  Cell *result;
  const Cell *indices, *updates;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = evaluation_read(evaluation, &evaluation->operands[INDICES], &indices)) ||
      (err = evaluation_read(evaluation, &evaluation->operands[UPDATES], &updates)))
    return err;
  view_read(&evaluation->operands[BASE], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < from.count; line++) {
    size_t start = lines_start(&to, line);
    for (size_t i = 0, at = lines_start(&from, line); i < from.length; i++, at += from.stride) {
      Cell *cell = result + start + (size_t)indices[at].integer * to.stride;
      *cell = lines_combine(scatter->combine, evaluation->node->dtype, *cell, updates[at]);
    }
  }
  return NULL;
}

static const char *combine(Generic *generic, const char *a, const char *b) {
  DType dtype = generic->node->dtype;
  const ScalarForm *form =
      scalar_form(((const Scatter *)generic->node->attributes)->combine, dtype);
  return generic_formula(generic, form->formula, dtype, (const char *[]){a, b});
}

// A reduction over the line's updates, in which those for other positions count as the identity.
static const char *lower_short(Lowering *lowering, const Node *node) {
  const Scatter *scatter = node->attributes;
  int loops[MAX_RANK];
  for (size_t i = 0; i < node->shape.rank; i++)
    loops[i] = (int)(i == scatter->axis ? node->shape.rank : i);
  Generic generic = {lowering, node, 1};
  const char *update = generic_operand(&generic, node->operands[UPDATES], loops);
  const char *index =
      generic_as_index(&generic, generic_read(&generic, node->operands[INDICES], loops), DTYPE_I64);
  const char *hits = INDEX_FORMULA(&generic, "arith.cmpi eq, $0, $1", index,
                                   generic_position(&generic, scatter->axis));
  const char *identity =
      lowering_cell(lowering, node->dtype, op_identity(scatter->combine, node->dtype));
  const char *term = generic_formula(&generic, "arith.select $0, $1, $2", node->dtype,
                                     (const char *[]){hits, update, identity});
  const char *value = combine(&generic, "%out", term);
  return generic_finish(&generic, lowering_value(lowering, node->operands[BASE]), value);
}

static const char *extract_index(const Line *line, size_t operand, const char *position) {
  const Node *source = line->generic->node->operands[operand];
  return generic_as_index(line->generic, line_extract(line, source, position), DTYPE_I64);
}

static const char *lower_long(Lowering *lowering, const Node *node) {
  Generic generic = {lowering, node};
  Line line = line_open(&generic, ((const Scatter *)node->attributes)->axis);
  const char *own = line.indices[line.axis];
  const char *start = extract_index(&line, STARTS, own);
  const char *end = extract_index(&line, STARTS, INDEX_FORMULA(&generic, "arith.addi $0, #1", own));
  Loop loop = {
      1, {dtype_info(node->dtype)->mlir}, {generic_read(&generic, node->operands[BASE], NULL)}};
  generic_begin_loop(&generic, &loop, start, end);
  const char *update =
      line_extract(&line, node->operands[UPDATES], extract_index(&line, ORDER, loop.counter));
  generic_end_loop(&generic, &loop, (const char *[]){combine(&generic, loop.carried[0], update)});
  return generic_finish(&generic, NULL, loop.results[0]);
}

static const char *lower(Lowering *lowering, const Node *node) {
  return node->operand_count == OPERAND_COUNT ? lower_long(lowering, node)
                                              : lower_short(lowering, node);
}

const Op scatter_op = {"scatter", evaluate, lower};
