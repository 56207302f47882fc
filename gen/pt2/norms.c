// Softmax and normalisation.
#include <float.h>
#include <math.h>

#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"

static const Node *spread_max(Graph *graph, const Node *x, size_t axis) {
  return graph_unreduce(graph, graph_reduce(graph, SCALAR_MAX, x, 1U << axis), x, 1U << axis);
}

const Node *log_softmax(Call *call, const Node *x, size_t axis) {
  Graph *graph = call->graph;
  x = FORMULA(call, "$0 - $1", x, spread_max(graph, x, axis));
  const Node *sum = graph_reduce(graph, SCALAR_ADD, FORMULA(call, "exp($0)", x), 1U << axis);
  return FORMULA(call, "$0 - $1", x,
                 graph_unreduce(graph, FORMULA(call, "log($0)", sum), x, 1U << axis));
}

const Node *aten_softmax(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "half_to_float");
  const Node *x = graph_at_least_1d(graph, arg_operand(call));
  size_t axis = arg_axis(call, "dim", -1, x->shape.rank);
  const Node *y =
      call->op->variant == SOFTMAX_LOG ? log_softmax(call, x, axis) : graph_softmax(graph, x, axis);
  if (call->op->variant == SOFTMAX_SAFE)
    y = FORMULA(call, "where($0 == -inf, 0, $1)", spread_max(graph, x, axis), y);
  return graph_reshape(graph, y, arg_self(call)->shape);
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

static bool is_f32_tensor(const Value *value) {
  return value->node && value->node->dtype == DTYPE_F32;
}

// The statistics are stored before they are used: in f32 only beside parameters of f32.
static const Node *standardize(Call *call, const Node *x, unsigned axes, Moments moments) {
  Call steps = *call;
  if (call_find(call, is_f32_tensor)) steps.result_dtype = call->dtype;
  const Node *scale = FORMULA(&steps, "stored(rsqrt($0 + eps=1e-5))", moments.variance);
  return FORMULA(call, "($0 - $1) * $2", x,
                 graph_unreduce(call->graph, call_stored(&steps, moments.mean), x, axes),
                 graph_unreduce(call->graph, scale, x, axes));
}

// Moves the running statistics toward those of x. A functional op yields them, and others write
// them.
static void update_statistics(Call *call, const Node *x, unsigned axes, Moments moments) {
  Graph *graph = call->graph;
  const Node *count = graph_size_as(graph, size_along(graph, &x->shape, axes), call->dtype);
  const Node *news[] = {moments.mean, FORMULA(call, "$0 * $1 / ($1 - 1)", moments.variance, count)};
  Value *olds[] = {arg(call, "running_mean"), arg(call, "running_var")};
  for (size_t i = 0; i < 2 && olds[i]; i++) {
    const Node *old = value_read(graph, olds[i]);
    const Node *moved =
        FORMULA(call, "$0 + ($1 - $0) * momentum", graph_cast(graph, old, call->dtype),
                axes & 1 ? news[i] : graph_mean(graph, news[i], 1));
    moved = graph_round(graph, graph_cast(graph, moved, old->dtype));
    if (call_is(call, "_native_batch_norm_legit_functional _batch_norm_with_update_functional"))
      call_yield(call, moved);
    else
      value_write(graph, olds[i], moved);
  }
}

// The variant says that each sample has statistics of its own.
const Node *aten_batch_norm(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "momentum|cudnn_enabled");
  const Node *x = arg_operand(call), *nothing = graph_filled(graph, call->dtype, 0, SHAPE(0));
  bool has_reserve = call_is(call, "_batch_norm_with_update _batch_norm_with_update_functional");
  if (arg_int(call, "training|use_input_stats", has_reserve)) {
    unsigned axes = axes_between(2, x->shape.rank) | !call->op->variant;
    Moments moments = moments_of(call, x, axes);
    call_yield(call, scale_channels(call, standardize(call, x, axes, moments)));
    yield_statistics(call, moments, 0);
    if (has_reserve) call_yield(call, nothing);
    update_statistics(call, x, axes, moments);
    return NULL;
  }
  const Node *scale =
      graph_place(graph, FORMULA(call, "rsqrt(running_var + eps)", NULL), x->shape, 1);
  call_yield(call, scale_channels(call, FORMULA(call, "($0 - $1) * $2", x,
                                                per_channel(call, "running_mean", x), scale)));
  call_yield(call, nothing);
  call_yield(call, nothing);
  call_yield(call, arg_tensor(call, "running_mean"));
  return arg_tensor(call, "running_var");
}

const Node *aten_weight_norm(Call *call) {
  const Node *v = arg_operand(call);
  unsigned axes = axes_between(0, v->shape.rank);
  if (arg_int(call, "dim", 0) != -1) axes &= ~(1U << arg_axis(call, "dim", 0, v->shape.rank));
  const Node *norm = graph_keep_axes(call->graph, vector_norm(call, v, 2, axes), axes);
  call_yield(call, FORMULA(call, "$0 * (g / $1)", v, norm));
  return norm;
}
