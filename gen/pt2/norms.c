// Softmax, normalisation and losses.
#include <float.h>
#include <math.h>

#include "gen/layers.h"
#include "gen/pt2/aten.h"

const Node *aten_softmax(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "half_to_float");
  const Node *x = arg_operand(call);
  Shape shape = x->shape;
  size_t axis = arg_axis(call, "dim", -1, shape.rank);
  unsigned axes = 1U << axis;
  if (shape.rank == 0) x = graph_unsqueeze(graph, x, 0);
  const Node *max = graph_unreduce(graph, graph_reduce(graph, SCALAR_MAX, x, axes), x, axes);
  const Node *y = graph_softmax(graph, x, axis);
  if (call->op->variant == SOFTMAX_SAFE) y = FORMULA(call, "where($0 == -inf, 0, $1)", max, y);
  if (call->op->variant == SOFTMAX_LOG) {
    x = FORMULA(call, "$0 - $1", x, max);
    const Node *sum = graph_reduce(graph, SCALAR_ADD, FORMULA(call, "exp($0)", x), axes);
    y = FORMULA(call, "$0 - $1", x, graph_unreduce(graph, FORMULA(call, "log($0)", sum), x, axes));
  }
  return graph_reshape(graph, y, shape);
}

// ---- Normalisation

typedef struct {
  const Node *mean;
  const Node *variance;
} Moments;

static Moments moments_of(Call *call, const Node *x, unsigned axes) {
  Graph *graph = call->graph;
  const Node *mean = graph_mean(graph, x, axes);
  const Node *centred = FORMULA(call, "$0 - $1", x, graph_unreduce(graph, mean, x, axes));
  return (Moments){mean, graph_mean(graph, FORMULA(call, "$0 * $0", centred), axes)};
}

// The results that the native ops have beside the first: the mean, and the inverse deviation.
static void yield_statistics(Call *call, Moments moments, unsigned kept_axes) {
  call_yield(call, graph_keep_axes(call->graph, moments.mean, kept_axes));
  call_yield(call,
             graph_keep_axes(call->graph, FORMULA(call, "rsqrt($0 + eps=1e-5)", moments.variance),
                             kept_axes));
}

static const Node *per_channel(Call *call, const char *name, const Node *x) {
  return graph_place(call->graph, arg_as(call, name, call->dtype), x->shape, 1);
}

static const Node *scale_channels(Call *call, const Node *x) {
  if (arg(call, "weight")) x = FORMULA(call, "$0 * $1", x, per_channel(call, "weight", x));
  return arg(call, "bias") ? FORMULA(call, "$0 + $1", x, per_channel(call, "bias", x)) : x;
}

static unsigned normalized_axes(Call *call, const Node *x) {
  return axes_between(x->shape.rank - arg_sizes(call, "normalized_shape").count, x->shape.rank);
}

const Node *aten_layer_norm(Call *call) {
  arg_ignore(call, "cudnn_enable");
  const Node *x = arg_operand(call);
  unsigned axes = normalized_axes(call, x);
  call_yield(
      call, graph_layer_norm(call->graph, x, axes, arg_optional(call, "weight", call->dtype),
                             arg_optional(call, "bias", call->dtype), arg_real(call, "eps", 1e-5)));
  yield_statistics(call, moments_of(call, x, axes), axes);
  return NULL;
}

const Node *aten_rms_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  unsigned axes = normalized_axes(call, x);
  double epsilon = arg_real(call, "eps", call->dtype == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
  const Node *scale =
      FORMULA(call, "rsqrt($0 + $1)", graph_mean(graph, FORMULA(call, "$0 * $0", x), axes),
              graph_scalar(graph, call->dtype, epsilon));
  return FORMULA(call, "$0 * $1 * weight=1", x, graph_unreduce(graph, scale, x, axes));
}

const Node *aten_group_norm(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "cudnn_enabled|N|C|HxW");
  const Node *x = arg_operand(call);
  Size groups = arg_int(call, "num_groups|group", 1);
  const Node *grouped =
      graph_regroup(graph, x, 1, 2, SHAPE(groups, size_divide(graph, dim(x, 1), groups)));
  unsigned axes = axes_between(2, grouped->shape.rank);
  const Node *y = graph_layer_norm(graph, grouped, axes, NULL, NULL, arg_real(call, "eps", 1e-5));
  call_yield(call, scale_channels(call, graph_reshape(graph, y, x->shape)));
  yield_statistics(call, moments_of(call, grouped, axes), 0);
  return NULL;
}

// The variant says that each sample has statistics of its own. Those that training would keep for
// later calls are of no account in one call.
const Node *aten_batch_norm(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "momentum|cudnn_enabled|running_mean|running_var");
  const Node *x = arg_operand(call);
  if (arg_int(call, "training|use_input_stats", false)) {
    unsigned axes = axes_between(2, x->shape.rank) | !call->op->variant;
    call_yield(call, scale_channels(call, graph_layer_norm(graph, x, axes, NULL, NULL,
                                                           arg_real(call, "eps", 1e-5))));
    yield_statistics(call, moments_of(call, x, axes), 0);

    call_withhold_rest(
        call,
        "it reads running statistics as they are updated; call model.eval() before exporting");
    return NULL;
  }
  const Node *scale =
      graph_place(graph, FORMULA(call, "rsqrt(running_var + eps)", NULL), x->shape, 1);
  call_yield(call, scale_channels(call, FORMULA(call, "($0 - $1) * $2", x,
                                                per_channel(call, "running_mean", x), scale)));
  return call_withhold_rest(call, "it reads statistics that batch_norm gives only in training");
}

const Node *aten_weight_norm(Call *call) {
  const Node *v = arg_operand(call);
  unsigned axes = axes_between(0, v->shape.rank);
  if (arg_int(call, "dim", 0) != -1) axes &= ~(1U << arg_axis(call, "dim", 0, v->shape.rank));
  const Node *norm = graph_keep_axes(call->graph, vector_norm(call, v, 2, axes), axes);
  call_yield(call, FORMULA(call, "$0 * (g / $1)", v, norm));
  return norm;
}

// ---- Losses

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

static const Node *sum_all(Graph *graph, const Node *x) {
  return graph_reduce(graph, SCALAR_ADD, x, axes_between(0, x->shape.rank));
}

// A mean is weighted by `weights`.
static const Node *reduce_losses(Call *call, const Node *losses, const Node *weights) {
  Graph *graph = call->graph;
  int64_t reduction = arg_int(call, "reduction", REDUCTION_MEAN);
  if (reduction == REDUCTION_NONE) return losses;
  if (reduction == REDUCTION_SUM) return sum_all(graph, losses);
  if (!weights) return graph_mean(graph, losses, axes_between(0, losses->shape.rank));
  return FORMULA(call, "$0 / $1", sum_all(graph, losses), sum_all(graph, weights));
}

const Node *aten_loss(Call *call) { return reduce_losses(call, aten_formula(call), NULL); }

// The variant says that the operand is logits, not log-probabilities.
const Node *aten_nll_loss(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call), *target = arg_tensor(call, "target");
  if (dtype_info(target->dtype)->is_float || arg_real(call, "label_smoothing", 0) != 0)
    return graph_fail(graph, "soft labels are not supported here; call run_decompositions()");
  size_t axis = x->shape.rank > 1;
  const Node *counts = FORMULA(call, "$0 != $1", graph_cast(graph, target, DTYPE_I64),
                               graph_size(graph, arg_size(call, "ignore_index", -100)));
  target = FORMULA(call, "where($0, $1, 0)", counts, target);
  const Node *scores = graph_pick(
      graph, graph_gather_along(graph, x, axis, graph_unsqueeze(graph, target, axis)), axis, 0);
  if (call->op->variant)
    scores = FORMULA(call, "$0 - $1", scores, log_sum_exp(call, x, 1U << axis));
  const Node *weights = arg(call, "weight")
                            ? graph_take(graph, arg_as(call, "weight", call->dtype), 0, target)
                            : graph_scalar(graph, call->dtype, 1);
  weights = FORMULA(call, "where($0, $1, 0)", counts, weights);
  return reduce_losses(call, FORMULA(call, "where($0, -$1 * $2, 0)", counts, scores, weights),
                       weights);
}
