// tie: marks positions for which any other with an equal key would be as right. Its operands are
// the positions and the keys, and its attribute is the axis, a size_t. It costs nothing in the IR.
#include "gen/ops/lines.h"

const Node *graph_any_tie(Graph *graph, const Node *positions, const Node *keys, size_t axis) {
  if (!lines_check(graph, keys, axis)) return positions;
  Shape shape = keys->shape;
  shape.dims[axis] = positions->shape.dims[axis];
  if (positions->dtype != DTYPE_I64 || !shape_equal(&shape, &positions->shape))
    return graph_fail(graph, "%s are not positions in %s", op_describe(graph, positions),
                      op_describe(graph, keys));
  const Node *operands[] = {positions, keys};
  return graph_add(graph, (Node){&tie_op, DTYPE_I64, shape, operands, 2, &axis}, sizeof axis);
}

// For each position of a line, the next one that has an equal key, and after the last the first.
static void link_ties(Sorter *sorter, size_t line, int64_t *out_next) {
  sorter_sort(sorter, line);
  const size_t *positions = sorter->positions, length = sorter->lines.length;
  for (size_t i = 0, first = 0; i < length; i++) {
    bool is_last = i + 1 == length || sorter_compare(sorter, positions[i], positions[i + 1]) != 0;
    out_next[positions[i]] = (int64_t)positions[is_last ? first : i + 1];
    if (is_last) first = i + 1;
  }
}

static Error *evaluate(Evaluation *evaluation) {
  Choices *choices = evaluation->choices;
  evaluation->result = evaluation->operands[0];
  if (!choices) return NULL;
  size_t axis = *(const size_t *)evaluation->node->attributes;
  Lines lines = lines_of(&evaluation->shape, axis);
  Cell *result;
  Sorter sorter;
  int64_t *next;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = sorter_open(evaluation, &evaluation->operands[1], axis, false, &sorter)) ||
      (err = arena_alloc_large(evaluation->scratch, sorter.lines.length * sizeof *next,
                               (void **)&next)))
    return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < lines.count; line++) {
    link_ties(&sorter, line, next);
    for (size_t i = 0, at = lines_start(&lines, line); i < lines.length; i++, at += lines.stride) {
      int64_t position = result[at].integer;
      if ((uint64_t)position >= sorter.lines.length || next[position] == position) continue;
      choices->was_met = true;
      if (choices->takes_other) result[at].integer = next[position];
    }
  }
  return NULL;
}

static const char *lower(Lowering *lowering, const Node *node) {
  return lowering_value(lowering, node->operands[0]);
}

const Op tie_op = {"tie", evaluate, lower};
