#include "gen/nn/softmax.h"

#include <float.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"

// With `is_masked`, a row of nothing but -inf gives zeros: its maximum is raised to a finite
// number, and its sum to 1. Any other row's sum is at least 1 already.
static const Node *softmax(Graph *graph, const Node *x, size_t axis, bool is_masked) {
  if (axis >= x->shape.rank)
    return graph_fail(graph, "%s has no dimension %zu", op_describe(graph, x), axis);
  const char *outer = graph_enter(graph, "softmax");
  unsigned axes = 1u << axis;
  const Node *wide = graph_widen(graph, x), *max = graph_reduce(graph, SCALAR_MAX, wide, axes);
  if (is_masked)
    max =
        graph_binary_number(graph, SCALAR_MAX, max, max->dtype == DTYPE_F64 ? -DBL_MAX : -FLT_MAX);
  const Node *shifted = graph_binary(graph, SCALAR_SUB, wide, graph_unreduce(graph, max, x, axes));
  const Node *powers = graph_unary(graph, SCALAR_EXP, shifted);
  const Node *sum = graph_reduce(graph, SCALAR_ADD, powers, axes);
  if (is_masked) sum = graph_binary_number(graph, SCALAR_MAX, sum, 1);
  const Node *shares = graph_binary(graph, SCALAR_DIV, powers, graph_unreduce(graph, sum, x, axes));
  shares = graph_cast(graph, shares, x->dtype);
  graph_leave(graph, outer);
  return shares;
}

const Node *graph_softmax(Graph *graph, const Node *x, size_t axis) {
  return softmax(graph, x, axis, false);
}

const Node *graph_masked_softmax(Graph *graph, const Node *x, size_t axis) {
  return softmax(graph, x, axis, true);
}

const Node *graph_log_softmax(Graph *graph, const Node *x, size_t axis) {
  const Node *max = graph_reduce(graph, SCALAR_MAX, x, 1U << axis);
  x = COMPUTE(graph, "$0 - $1", x, graph_unreduce(graph, max, x, 1U << axis));
  const Node *sum = graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, "exp($0)", x), 1U << axis);
  return COMPUTE(graph, "$0 - $1", x,
                 graph_unreduce(graph, COMPUTE(graph, "log($0)", sum), x, 1U << axis));
}

// The greatest element's 1 would drown small terms, so it is left out of the sum, and log1p adds
// it.
const Node *graph_precise_log_softmax(Graph *graph, const Node *x, size_t axis) {
  unsigned axes = 1U << axis;
  const Node *max = graph_reduce(graph, SCALAR_MAX, x, axes);
  x = COMPUTE(graph, "$0 - $1", x, graph_unreduce(graph, max, x, axes));
  const Node *rest =
      graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, "where($0 == 0, 0, exp($0))", x), axes);
  const Node *ties = graph_reduce(graph, SCALAR_ADD,
                                  graph_cast(graph, COMPUTE(graph, "$0 == 0", x), x->dtype), axes);
  const Node *log_sum = COMPUTE(graph, "log1p($0 + ($1 - 1))", rest, ties);
  return COMPUTE(graph, "$0 - $1", x, graph_unreduce(graph, log_sum, x, axes));
}
