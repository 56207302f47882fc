// Reductions, scans and sorting.
#include <math.h>

#include "gen/layers.h"
#include "gen/op.h"
#include "gen/pt2/aten.h"

static const Node *keep_if_asked(Call *call, const Node *reduced, unsigned axes) {
  return arg_int(call, "keepdim", false) ? graph_keep_axes(call->graph, reduced, axes) : reduced;
}

static const Node *widened_self(Call *call) {
  const Node *x = arg_self(call);
  return graph_cast(call->graph, x, op_compute_dtype(x->dtype));
}

const Node *aten_reduce(Call *call) {
  bool is_logical = word_index("any all", ' ', call->name) >= 0;
  const Node *x = is_logical ? arg_as(call, "self", DTYPE_BOOL) : arg_operand(call);
  bool names_none = is_logical && arg(call, "dim") && arg_sizes(call, "dim").count == 0;
  unsigned axes = names_none ? 0 : arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, graph_reduce(call->graph, (Scalar)call->op->variant, x, axes), axes);
}

const Node *aten_mean(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  return keep_if_asked(call, graph_mean(call->graph, x, axes), axes);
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
  Size count = 1;
  for (size_t i = 0; i < x->shape.rank; i++)
    if (axes >> i & 1) count = size_multiply(graph, count, x->shape.dims[i]);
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

const Node *log_sum_exp(Call *call, const Node *x, unsigned axes) {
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

// The variant says that an order, over two axes, is a matrix's.
const Node *aten_norm(Call *call) {
  const Node *x = arg_operand(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  bool is_plain = !arg(call, "ord|p") || arg_is(call, "ord", "fro");
  if (call->op->variant && !is_plain && __builtin_popcount(axes) != 1)
    return graph_fail(call->graph, "of the matrix norms, only Frobenius's is supported");
  return keep_if_asked(call, vector_norm(call, x, is_plain ? 2 : arg_real(call, "ord|p", 2), axes),
                       axes);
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

// Finds the best few one by one, which beats ranking all of a long axis.
static const Node *select_best(Call *call, const Node *x, size_t axis, Size count,
                               bool descending) {
  Graph *graph = call->graph;
  unsigned axes = 1U << axis;
  Scalar better = descending ? SCALAR_MAX : SCALAR_MIN;
  const Node *worst = graph_scalar(graph, x->dtype, descending ? -INFINITY : INFINITY);
  const Node *positions = graph_positions(graph, x->shape, axis);
  if (!descending) x = FORMULA(call, "where($0 != $0, inf, $0)", x);
  const Node **found = arena_alloc(graph->arena, (size_t)count, sizeof *found);
  for (Size i = 0; i < count; i++) {
    found[i] = graph_unsqueeze(
        graph, graph_locate(graph, x, graph_reduce(graph, better, x, axes), axes, positions), axis);
    const Node *taken = FORMULA(call, "$0 == $1", positions, found[i]);
    x = graph_select(graph, taken, worst, x);
    positions = graph_select(graph, taken, graph_integer(graph, DTYPE_I64, INT32_MAX), positions);
  }
  return graph_concat(graph, found, (size_t)count, axis);
}

// Equal elements keep their order, whether or not PyTorch promises it. The variant says that only
// the indices are wanted.
const Node *aten_sort(Call *call) {
  enum { FEW = 64, LONG_AXIS = 1024 };
  Graph *graph = call->graph;
  const Node *x = widened_self(call);
  size_t axis = arg_axis(call, "dim", -1, x->shape.rank);
  Size length = x->shape.dims[axis], count = arg_size(call, "k", length);
  bool descending = arg_int(call, "descending|largest", arg(call, "k") != NULL);
  const Node *indices;
  if (dtype_info(x->dtype)->is_float && count > 0 && count <= FEW && length >= LONG_AXIS) {
    indices = select_best(call, x, axis, count, descending);
  } else {
    indices = graph_scatter(graph, SCALAR_ADD, graph_filled(graph, DTYPE_I64, 0, x->shape), axis,
                            graph_rank(graph, x, axis, descending),
                            graph_positions(graph, x->shape, axis));
    indices = graph_narrow(graph, indices, axis, 0, count);
  }
  if (!arg_int(call, "stable", false)) indices = graph_any_tie(graph, indices, x, axis);
  if (!arg_int(call, "sorted", true)) {
    const Node *alike = graph_filled(graph, DTYPE_BOOL, 0, SHAPE(count));
    indices =
        graph_take(graph, indices, axis, graph_any_tie(graph, graph_iota(graph, count), alike, 0));
  }
  if (!call->op->variant) call_yield(call, graph_gather_along(graph, x, axis, indices));
  return indices;
}

// Counts the boundaries that lie before each value.
const Node *aten_search(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "out_int32");
  Value *sorted = arg_required(call, "boundaries|sorted_sequence");
  DType dtype = value_common_dtype(graph, arg_required(call, "self"), sorted);
  const Node *x = arg_as(call, "self", dtype), *bounds = value_read_as(graph, sorted, dtype);
  if (bounds->shape.rank > 1) bounds = graph_unsqueeze(graph, bounds, bounds->shape.rank - 1);
  bool right = arg_int(call, "right", false) + arg_choice(call, "side", "left right");
  const Node *before = FORMULA(call, right ? "!($0 > $1)" : "!($0 >= $1)", bounds,
                               graph_unsqueeze(graph, x, x->shape.rank));
  return graph_reduce(graph, SCALAR_ADD, graph_cast(graph, before, call->dtype),
                      axes_between(x->shape.rank, x->shape.rank + 1));
}
