#include "gen/nn/reductions.h"

#include <math.h>

#include "gen/nn/formula.h"

const Node *graph_reduce_last(Graph *graph, Scalar combine, const Node *x) {
  return graph_reduce(graph, combine, x, axes_between(x->shape.rank - 1, x->shape.rank));
}

const Node *graph_keep_axes(Graph *graph, const Node *reduced, unsigned axes) {
  Shape shape = reduced->shape;
  for (size_t i = 0; i < MAX_RANK; i++)
    if (axes >> i & 1) shape = shape_splice(graph, &shape, i, i, SHAPE(1));
  return graph_reshape(graph, reduced, shape);
}

const Node *graph_unreduce(Graph *graph, const Node *reduced, const Node *like, unsigned axes) {
  size_t kept[MAX_RANK] = {0}, count = 0;
  for (size_t i = 0; i < like->shape.rank; i++)
    if (!(axes >> i & 1)) kept[count++] = i;
  return graph_spread(graph, reduced, like->shape, kept);
}

const Node *graph_locate(Graph *graph, const Node *x, const Node *extreme, unsigned axes,
                         const Node *positions) {
  const Node *found = graph_binary(graph, SCALAR_EQ, x, graph_unreduce(graph, extreme, x, axes));
  if (dtype_info(x->dtype)->is_float)
    found = graph_binary(graph, SCALAR_OR, found, graph_binary(graph, SCALAR_NE, x, x));
  const Node *nowhere = graph_integer(graph, DTYPE_I64, INT32_MAX);
  return graph_reduce(graph, SCALAR_MIN, graph_select(graph, found, positions, nowhere), axes);
}

const Node *graph_mean(Graph *graph, const Node *x, unsigned axes) {
  Size count = size_along(graph, &x->shape, axes);
  const Node *sum = graph_reduce(graph, SCALAR_ADD, graph_widen(graph, x), axes);
  const Node *divisor = graph_size_as(graph, count, sum->dtype);
  return graph_cast(graph, graph_binary(graph, SCALAR_DIV, sum, divisor), x->dtype);
}

const Node *graph_variance(Graph *graph, const Node *x, const Node *mean, unsigned axes,
                           double correction) {
  const Node *centred = COMPUTE(graph, "$0 - $1", x, graph_unreduce(graph, mean, x, axes));
  return COMPUTE(graph, "$0 / max($1 - $2, 0)",
                 graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, "$0 * $0", centred), axes),
                 graph_size_as(graph, size_along(graph, &x->shape, axes), x->dtype),
                 graph_scalar(graph, x->dtype, correction));
}

const Node *graph_log_sum_exp(Graph *graph, const Node *x, unsigned axes) {
  const Node *shift =
      COMPUTE(graph, "where(abs($0) == inf, 0, $0)", graph_reduce(graph, SCALAR_MAX, x, axes));
  const Node *powers = COMPUTE(graph, "exp($0 - $1)", x, graph_unreduce(graph, shift, x, axes));
  return COMPUTE(graph, "log($0) + $1", graph_reduce(graph, SCALAR_ADD, powers, axes), shift);
}

const Node *graph_vector_norm(Graph *graph, const Node *x, double order, unsigned axes) {
  if (isinf(order))
    return graph_reduce(graph, order > 0 ? SCALAR_MAX : SCALAR_MIN, COMPUTE(graph, "abs($0)", x),
                        axes);
  const Node *p = graph_scalar(graph, x->dtype, order);
  const char *term = order == 0   ? "where($0 != 0, 1, $1)"
                     : order == 1 ? "abs($0)"
                     : order == 2 ? "$0 * $0"
                                  : "pow(abs($0), $1)";
  const Node *sum = graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, term, x, p), axes);
  return order == 0 || order == 1
             ? sum
             : COMPUTE(graph, order == 2 ? "sqrt($0)" : "pow($0, 1 / $1)", sum, p);
}

const Node *graph_matrix_norm(Graph *graph, const Node *x, double order, size_t rows,
                              size_t columns) {
  if (fabs(order) != 1 && !isinf(order))
    return graph_fail(graph, "the matrix norms that need singular values are not supported");
  size_t summed = isinf(order) ? columns : rows, other = isinf(order) ? rows : columns;
  x = graph_vector_norm(graph, x, 1, 1U << summed);
  x = graph_reduce(graph, order > 0 ? SCALAR_MAX : SCALAR_MIN, x, 1U << (other - (other > summed)));
  return order > 0 ? COMPUTE(graph, "max($0, 0)", x) : x;
}

const Node *graph_locate_running(Graph *graph, const Node *x, const Node *running, size_t axis) {
  const Node *records = COMPUTE(graph, "where($0 == $1 | $0 != $0, $2, 0)", x, running,
                                graph_positions(graph, x->shape, axis));
  return graph_scan(graph, SCALAR_MAX, records, axis);
}

// Each round joins every element with the one that lies twice as far back as the last.
const Node *graph_log_cumsum_exp(Graph *graph, const Node *x, size_t axis) {
  int64_t length = size_require_static(graph, dim(x, (int64_t)axis), "its length");
  for (int64_t back = 1; back < length; back *= 2)
    x = COMPUTE(graph, LOG_ADD_EXP("$0", "$1"), x,
                graph_pad_axis(graph, x, axis, back, -back, -INFINITY));
  return x;
}
