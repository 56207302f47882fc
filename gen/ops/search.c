// search: a binary search in sorted lines. Its operands are those lines and the values to find.
#include "gen/ops/lines.h"

typedef struct {
  size_t axis;
  bool right;
} Search;

const Node *graph_search(Graph *graph, const Node *sorted, size_t axis, const Node *values,
                         bool right) {
  if (!lines_check(graph, sorted, axis)) return values;
  Shape shape = sorted->shape;
  shape.dims[axis] = values->shape.dims[axis];
  if (values->dtype != sorted->dtype || !shape_equal(&shape, &values->shape))
    return graph_fail(graph, "%s cannot be searched for in %s", op_describe(graph, values),
                      op_describe(graph, sorted));
  Search search = {axis, right};
  const Node *operands[] = {sorted, values};
  return graph_add(graph, (Node){&search_op, DTYPE_I64, shape, operands, 2, &search},
                   sizeof search);
}

// Whether `bound` lies after the place of `value`.
static bool is_past(const Node *node, Cell bound, Cell value) {
  bool right = ((const Search *)node->attributes)->right;
  if (dtype_info(node->operands[0]->dtype)->is_float)
    return right ? bound.real > value.real : bound.real >= value.real;
  return right ? bound.integer > value.integer : bound.integer >= value.integer;
}

static Error *evaluate(Evaluation *evaluation) {
  size_t axis = ((const Search *)evaluation->node->attributes)->axis;
  Lines from = lines_of(&evaluation->operands[0].shape, axis),
        to = lines_of(&evaluation->shape, axis);
  Cell *result;
  const Cell *sorted;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = evaluation_read(evaluation, &evaluation->operands[0], &sorted)))
    return err;
  view_read(&evaluation->operands[1], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < to.count; line++) {
    size_t start = lines_start(&from, line);
    for (size_t i = 0, at = lines_start(&to, line); i < to.length; i++, at += to.stride) {
      size_t low = 0, high = from.length;
      while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (is_past(evaluation->node, sorted[start + middle * from.stride], result[at]))
          high = middle;
        else
          low = middle + 1;
      }
      result[at].integer = (int64_t)low;
    }
  }
  return NULL;
}

// Every search takes as many steps as the longest. One that has ended stays where it is.
static const char *lower(Lowering *lowering, const Node *node) {
  const Search *search = node->attributes;
  const Node *sorted = node->operands[0];
  Size size = sorted->shape.dims[search->axis];
  Generic generic = {lowering, node};
  Line line = line_open(&generic, search->axis);
  const char *pair[2] = {[1] = generic_read(&generic, node->operands[1], NULL)};
  const char *zero = lowering_size(lowering, 0), *length = lowering_size(lowering, size);
  const char *last = INDEX_FORMULA(&generic, "arith.subi $0, #1", length);
  Loop loop = {2, {"index", "index"}, {zero, length}};
  generic_begin_loop(&generic, &loop, zero, lowering_bit_count(lowering, size));
  const char *low = loop.carried[0], *high = loop.carried[1];
  const char *middle = INDEX_FORMULA(&generic, "arith.addi $0, $1; arith.shrui $a, #1", low, high);
  pair[0] =
      line_extract(&line, sorted, INDEX_FORMULA(&generic, "arith.minsi $0, $1", middle, last));
  const ScalarForm *test = scalar_form(search->right ? SCALAR_GT : SCALAR_GE, sorted->dtype);
  const char *is_after = generic_formula(&generic, test->formula, sorted->dtype, pair);
  const char *next[2] = {
      INDEX_FORMULA(&generic, "arith.addi $2, #1; arith.minsi $a, $3; arith.select $0, $1, $b",
                    is_after, low, middle, high)};
  next[1] = INDEX_FORMULA(&generic, "arith.select $0, $1, $2", is_after, middle, high);
  generic_end_loop(&generic, &loop, next);
  return generic_finish(
      &generic, NULL,
      generic_value(&generic, "arith.index_cast %s : index to i64", loop.results[0]));
}

const Op search_op = {"search", evaluate, lower};
