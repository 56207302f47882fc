// Reductions and scans.

#include "gen/nn/reductions.h"
#include "gen/nn/rearrange.h"
#include "gen/pt2/aten.h"

const Node *keep_if_asked(Call *call, const Node *reduced, unsigned axes) {
  return arg_int(call, "keepdim", false) ? graph_keep_axes(call->graph, reduced, axes) : reduced;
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
  const Node *x = graph_widen(graph, arg_self(call));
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
  const Node *mean = graph_mean(graph, x, axes);
  const Node *variance =
      graph_variance(graph, x, mean, axes, arg_real(call, "correction|unbiased", 1));
  if (call->op->variant & VARIANCE_ROOT) variance = FORMULA(call, "sqrt($0)", variance);
  call_yield(call, keep_if_asked(call, variance, axes));
  return keep_if_asked(call, mean, axes);
}

const Node *aten_logsumexp(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, graph_log_sum_exp(call->graph, x, axes), axes);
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
    return keep_if_asked(call, graph_vector_norm(call->graph, x, order, axes), axes);
  size_t rows = call_axis(call, arg_int_at(call, "dim", 0, -2), rank);
  size_t columns = call_axis(call, arg_int_at(call, "dim", 1, -1), rank);
  return keep_if_asked(call, graph_matrix_norm(call->graph, x, order, rows, columns), axes);
}

const Node *aten_renorm(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = axes_between(0, x->shape.rank) & ~(1U << arg_axis(call, "dim", 0, x->shape.rank));
  const Node *norms = graph_unreduce(
      call->graph, graph_vector_norm(call->graph, x, arg_real(call, "p", 2), axes), x, axes);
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
  return graph_reshape(graph, graph_locate_running(graph, x, running, axis), shape);
}

const Node *aten_log_cumsum_exp(Call *call) {
  const Node *x = arg_operand(call);
  return graph_log_cumsum_exp(call->graph, x, arg_axis(call, "dim", 0, x->shape.rank));
}
