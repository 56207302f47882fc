// Reductions and scans.
#include <math.h>

#include "gen/nn/layers.h"
#include "gen/ops/primitive.h"
#include "gen/pt2/aten.h"

const Node *keep_if_asked(Call *call, const Node *reduced, unsigned axes) {
  return arg_int(call, "keepdim", false) ? graph_keep_axes(call->graph, reduced, axes) : reduced;
}

const Node *widened_self(Call *call) {
  const Node *x = arg_self(call);
  return graph_cast(call->graph, x, op_compute_dtype(x->dtype));
}

// A formula, if there is one, says what to reduce.
const Node *aten_reduce(Call *call) {
  bool is_logical = call_is(call, "any all");
  const Node *x = is_logical          ? arg_as(call, "self", DTYPE_BOOL)
                  : call->op->formula ? aten_formula(call)
                                      : arg_operand(call);
  Scalar combine = (Scalar)call->op->variant;
  if (combine == SCALAR_ADD && x->dtype == DTYPE_BOOL) combine = SCALAR_MAX;
  bool names_none = is_logical && arg(call, "dim") && arg_sizes(call, "dim").count == 0;
  unsigned axes = names_none ? 0 : arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, graph_reduce(call->graph, combine, x, axes), axes);
}

const Node *aten_mean(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, graph_mean(call->graph, x, axes), axes);
}

const Node *aten_nan_mean(Call *call) {
  Graph *graph = call->graph;
  const Node *counts = FORMULA(call, "where(self == self, 1, 0)", NULL);
  unsigned axes = arg_axes(call, "dim", counts->shape.rank);
  const Node *sum =
      graph_reduce(graph, SCALAR_ADD, FORMULA(call, "where(self == self, self, 0)", NULL), axes);
  return keep_if_asked(
      call, FORMULA(call, "stored($0) / $1", sum, graph_reduce(graph, SCALAR_ADD, counts, axes)),
      axes);
}

const Node *aten_sum_to_size(Call *call) {
  const Node *x = arg_operand(call);
  Shape shape = arg_shape(call, "size");
  unsigned axes = 0;
  for (size_t i = 0; i < x->shape.rank; i++) {
    size_t from_end = x->shape.rank - i;
    if (from_end > shape.rank || shape.dims[shape.rank - from_end] != x->shape.dims[i])
      axes |= 1U << i;
  }
  return graph_reshape(call->graph, graph_reduce(call->graph, SCALAR_ADD, x, axes), shape);
}

const Node *aten_trace(Call *call) {
  return graph_reduce(call->graph, SCALAR_ADD,
                      graph_diagonal(call->graph, arg_operand(call), 0, 1, 0), 1);
}

const Node *aten_min_and_max(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  call_yield(call, keep_if_asked(call, graph_reduce(call->graph, SCALAR_MIN, x, axes), axes));
  return keep_if_asked(call, graph_reduce(call->graph, SCALAR_MAX, x, axes), axes);
}

const Node *aten_count(Call *call) {
  const Node *x = graph_cast(call->graph, arg_as(call, "self", DTYPE_BOOL), DTYPE_I64);
  return graph_reduce(call->graph, SCALAR_ADD, x, arg_axes(call, "dim", x->shape.rank));
}

const Node *aten_extreme(Call *call) {
  if (arg(call, "other")) return aten_formula(call);
  Graph *graph = call->graph;
  const Node *x = widened_self(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  const Node *extreme =
      graph_reduce(graph, call->op->variant & EXTREME_MAX ? SCALAR_MAX : SCALAR_MIN, x, axes);
  if (!(call->op->variant & EXTREME_INDEX_ONLY))
    call_yield(call, keep_if_asked(call, extreme, axes));
  const Node *positions =
      arg(call, "dim") && axes
          ? graph_positions(graph, x->shape, arg_axis(call, "dim", 0, x->shape.rank))
          : graph_flat_positions(graph, &x->shape, 0);
  return keep_if_asked(call, graph_locate(graph, x, extreme, axes, positions), axes);
}

const Node *aten_variance(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  Size count = size_along(graph, &x->shape, axes);
  const Node *mean = graph_mean(graph, x, axes);
  const Node *centred = FORMULA(call, "$0 - $1", x, graph_unreduce(graph, mean, x, axes));
  const Node *variance =
      FORMULA(call, "$0 / max($1 - $2, 0)",
              graph_reduce(graph, SCALAR_ADD, FORMULA(call, "$0 * $0", centred), axes),
              graph_size_as(graph, count, call->dtype),
              graph_scalar(graph, call->dtype, arg_real(call, "correction|unbiased", 1)));
  if (call->op->variant & VARIANCE_ROOT) variance = FORMULA(call, "sqrt($0)", variance);
  call_yield(call, keep_if_asked(call, variance, axes));
  return keep_if_asked(call, mean, axes);
}

static const Node *log_sum_exp(Call *call, const Node *x, unsigned axes) {
  Graph *graph = call->graph;
  const Node *shift =
      FORMULA(call, "where(abs($0) == inf, 0, $0)", graph_reduce(graph, SCALAR_MAX, x, axes));
  const Node *powers = FORMULA(call, "exp($0 - $1)", x, graph_unreduce(graph, shift, x, axes));
  return FORMULA(call, "log($0) + $1", graph_reduce(graph, SCALAR_ADD, powers, axes), shift);
}

const Node *aten_logsumexp(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, log_sum_exp(call, x, axes), axes);
}

const Node *vector_norm(Call *call, const Node *x, double order, unsigned axes) {
  Graph *graph = call->graph;
  if (isinf(order))
    return graph_reduce(graph, order > 0 ? SCALAR_MAX : SCALAR_MIN, FORMULA(call, "abs($0)", x),
                        axes);
  const Node *p = graph_scalar(graph, x->dtype, order);
  const char *term = order == 0   ? "where($0 != 0, 1, $1)"
                     : order == 1 ? "abs($0)"
                     : order == 2 ? "$0 * $0"
                                  : "pow(abs($0), $1)";
  const Node *sum = graph_reduce(graph, SCALAR_ADD, FORMULA(call, term, x, p), axes);
  return order == 0 || order == 1
             ? sum
             : FORMULA(call, order == 2 ? "sqrt($0)" : "pow($0, 1 / $1)", sum, p);
}

// The greatest or least sum of magnitudes, in a column for the order 1 and in a row for infinity.
static const Node *matrix_norm(Call *call, const Node *x, double order, size_t rows,
                               size_t columns) {
  Graph *graph = call->graph;
  if (fabs(order) != 1 && !isinf(order))
    return graph_fail(graph, "the matrix norms that need singular values are not supported");
  size_t summed = isinf(order) ? columns : rows, other = isinf(order) ? rows : columns;
  x = vector_norm(call, x, 1, 1U << summed);
  x = graph_reduce(graph, order > 0 ? SCALAR_MAX : SCALAR_MIN, x, 1U << (other - (other > summed)));
  return order > 0 ? FORMULA(call, "max($0, 0)", x) : x;
}

// The variant says that an order, over two axes, is a matrix's. A formula says what to measure.
const Node *aten_norm(Call *call) {
  const Node *x = call->op->formula ? aten_formula(call) : arg_operand(call);
  size_t rank = x->shape.rank;
  size_t last_count = arg(call, "dim")                      ? 0
                      : call_is(call, "linalg_matrix_norm") ? 2
                                                            : call_is(call, "pairwise_distance");
  unsigned axes = last_count ? axes_between(rank - last_count, rank) : arg_axes(call, "dim", rank);
  bool is_plain = !arg(call, "ord|p") || arg_is(call, "ord", "fro");
  double order = is_plain || arg_is(call, "ord", "nuc") ? 2 : arg_real(call, "ord|p", 2);
  if (!call->op->variant || is_plain || __builtin_popcount(axes) != 2)
    return keep_if_asked(call, vector_norm(call, x, order, axes), axes);
  size_t rows = call_axis(call, arg_int_at(call, "dim", 0, -2), rank);
  size_t columns = call_axis(call, arg_int_at(call, "dim", 1, -1), rank);
  return keep_if_asked(call, matrix_norm(call, x, order, rows, columns), axes);
}

const Node *aten_renorm(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = axes_between(0, x->shape.rank) & ~(1U << arg_axis(call, "dim", 0, x->shape.rank));
  const Node *norms =
      graph_unreduce(call->graph, vector_norm(call, x, arg_real(call, "p", 2), axes), x, axes);
  return FORMULA(call, "$0 * stored(where($1 > maxnorm, maxnorm / ($1 + 1e-7), 1))", x, norms);
}

// The second result, of cummax and cummin, is the latest position of the running extreme.
const Node *aten_scan(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  Shape shape = x->shape;
  size_t axis = arg_axis(call, "dim", 0, shape.rank);
  if (shape.rank == 0) x = graph_unsqueeze(graph, x, 0);
  const Node *running = graph_scan(graph, (Scalar)call->op->variant, x, axis);
  call_yield(call, graph_reshape(graph, running, shape));
  const Node *records = FORMULA(call, "where($0 == $1 | $0 != $0, $2, 0)", x, running,
                                graph_positions(graph, x->shape, axis));
  return graph_reshape(graph, graph_scan(graph, SCALAR_MAX, records, axis), shape);
}

// Each round joins every element with the one that lies twice as far back as the last.
const Node *aten_log_cumsum_exp(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  int64_t length = size_require_static(graph, dim(x, (int64_t)axis), "its length");
  for (int64_t back = 1; back < length; back *= 2)
    x = FORMULA(call, LOG_ADD_EXP("$0", "$1"), x,
                graph_pad_axis(graph, x, axis, back, -back, -INFINITY));
  return x;
}
