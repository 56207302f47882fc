// Reductions, scans, softmax and losses.
#include "gen/nn/reductions.h"

#include "gen/nn/formula.h"
#include "gen/nn/gather.h"
#include "gen/nn/losses.h"
#include "gen/nn/softmax.h"
#include "gen/nn/sorting.h"
#include "gen/onnx/operators.h"

static const Node *reduce(Graph *graph, int kind, const Node *x, unsigned axes) {
  switch (kind) {
    case REDUCE_MEAN: return graph_mean(graph, x, axes);
    case REDUCE_L1: return graph_vector_norm(graph, x, 1, axes);
    case REDUCE_L2: return graph_vector_norm(graph, x, 2, axes);
    case REDUCE_SQUARES: return graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, "$0 * $0", x), axes);
    case REDUCE_LOG_SUM_EXP: return graph_log_sum_exp(graph, x, axes);
    default: return graph_reduce(graph, (Scalar)kind, x, axes);
  }
}

static const Node *keep_axes_if_asked(Call *call, const Node *y, unsigned axes) {
  return attribute_int(call, "keepdims", true) ? graph_keep_axes(call->graph, y, axes) : y;
}

// The row's formula, if it has one, is applied to the result.
const Node *onnx_reduce(Call *call) {
  const Node *x = input_wide(call, 0);
  unsigned axes = resolve_axes(call, call_sizes(call, "axes", 1), x->shape.rank);
  if (!attribute_int(call, "noop_with_empty_axes", false) && !axes)
    axes = axes_between(0, x->shape.rank);
  const Node *y = reduce(call->graph, call->op->variant, x, axes);
  return keep_axes_if_asked(call, call->op->formula ? call_formula(call, call->op->formula, &y) : y,
                            axes);
}

// The position of the first or the last of the greatest or the least elements.
static const Node *locate_extreme(Graph *graph, Scalar extreme, const Node *x, size_t axis,
                                  bool last) {
  const Node *positions = graph_positions(graph, x->shape, axis);
  if (last) positions = graph_unary(graph, SCALAR_NEG, positions);
  const Node *found =
      graph_locate(graph, x, graph_reduce(graph, extreme, x, 1U << axis), 1U << axis, positions);
  return last ? graph_unary(graph, SCALAR_NEG, found) : found;
}

const Node *onnx_arg_extreme(Call *call) {
  const Node *x = input_wide(call, 0);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank);
  const Node *found = locate_extreme(call->graph, (Scalar)call->op->variant, x, axis,
                                     attribute_int(call, "select_last_index", false));
  return keep_axes_if_asked(call, found, 1U << axis);
}

const Node *onnx_top_k(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_wide(call, 0);
  size_t axis = attribute_axis(call, "axis", -1, x->shape.rank);
  Size count = call->opset < 10 ? attribute_count(call, "k") : input_size(call, 1, -1);
  attribute_ignore(call, "sorted");
  if (graph->error || !size_at_most(graph, 0, count) ||
      !size_at_most(graph, count, dim(x, (int64_t)axis)))
    return graph_fail(graph, "its k must lie between 0 and the size of its axis");
  const Node *positions =
      graph_top_positions(graph, x, axis, count, attribute_int(call, "largest", true));
  output_add(call, graph_gather_along(graph, x, axis, positions));
  return positions;
}

const Node *onnx_cumulate(Call *call) {
  Graph *graph = call->graph;
  Scalar combine = (Scalar)call->op->variant;
  const Node *x = input_wide(call, 0);
  size_t axis = resolve_axis(call, input_size(call, 1, SIZE_LIMIT), x->shape.rank);
  bool is_reversed = attribute_int(call, "reverse", false);
  if (is_reversed) x = graph_flip(graph, x, axis);
  if (attribute_int(call, "exclusive", false) && dim(x, (int64_t)axis) != 0)
    x = graph_pad_axis(graph, x, axis, 1, -1, combine == SCALAR_MUL);
  x = graph_scan(graph, combine, x, axis);
  return is_reversed ? graph_flip(graph, x, axis) : x;
}

const Node *onnx_log_cum_sum_exp(Call *call) {
  const Node *x = input_wide(call, 0);
  return graph_log_cumsum_exp(call->graph, x, attribute_axis(call, "axis", 0, x->shape.rank));
}

// Before opset 13, all the axes from the given one on count as one.
const Node *onnx_softmax(Call *call) {
  Graph *graph = call->graph;
  const Node *given = input_wide(call, 0);
  size_t axis = attribute_axis(call, "axis", call->opset < 13 ? 1 : -1, given->shape.rank);
  const Node *x = call->opset < 13 ? graph_flatten(graph, given, axis, MAX_RANK) : given;
  if (call->op->variant == SOFTMAX_HARD) {
    const Node *first =
        graph_unsqueeze(graph, locate_extreme(graph, SCALAR_MAX, x, axis, false), axis);
    x = graph_cast(graph, COMPUTE(graph, "$0 == $1", graph_positions(graph, x->shape, axis), first),
                   x->dtype);
  } else {
    x = (call->op->variant == SOFTMAX_LOG ? graph_precise_log_softmax : graph_softmax)(graph, x,
                                                                                       axis);
  }
  return graph_reshape(graph, x, given->shape);
}

// The variant says that the input holds scores, and not yet log-probabilities.
const Node *onnx_loss(Call *call) {
  static const Reduction reductions[] = {REDUCTION_MEAN, REDUCTION_SUM, REDUCTION_NONE};
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, 2, MAX_RANK));
  input_of_rank(call, 1, x->shape.rank - 1, x->shape.rank - 1);
  NllLoss loss = {input_indices(call, 1), input_optional_wide(call, 2),
                  attribute_int(call, "ignore_index", -SIZE_LIMIT),
                  .reduction = reductions[attribute_choice(call, "reduction", "mean sum none")]};
  if (graph->error) return x;
  if (call->op->variant) x = graph_precise_log_softmax(graph, x, 1);
  output_add(call, graph_nll_loss(graph, x, loss));
  return call->op->variant ? x : NULL;
}
