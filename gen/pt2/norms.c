// Softmax and normalisation.
#include <float.h>

#include "gen/nn/norms.h"
#include "gen/nn/reductions.h"
#include "gen/nn/softmax.h"
#include "gen/pt2/aten.h"

const Node *aten_softmax(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "half_to_float");
  const Node *x = graph_at_least_1d(graph, arg_operand(call));
  size_t axis = arg_axis(call, "dim", -1, x->shape.rank);
  const Node *y = call->op->variant == SOFTMAX_LOG ? graph_log_softmax(graph, x, axis)
                                                   : graph_softmax(graph, x, axis);
  if (call->op->variant == SOFTMAX_SAFE) {
    const Node *max = graph_reduce(graph, SCALAR_MAX, x, 1U << axis);
    y = FORMULA(call, "where($0 == -inf, 0, $1)", graph_unreduce(graph, max, x, 1U << axis), y);
  }
  return graph_reshape(graph, y, arg_self(call)->shape);
}

// ---- Normalisation

static double arg_epsilon(Call *call) { return arg_real(call, "eps", 1e-5); }

// The results that the native ops have beside the first: the mean, and the inverse deviation.
static void yield_statistics(Call *call, Moments moments, unsigned kept_axes) {
  call_yield(call, graph_keep_axes(call->graph, moments.mean, kept_axes));
  call_yield(call, graph_keep_axes(
                       call->graph,
                       graph_inverse_deviation(call->graph, moments.variance, arg_epsilon(call)),
                       kept_axes));
}

static const Node *scale_channels(Call *call, const Node *x) {
  const Node *weight = arg_optional(call, "weight", call->dtype);
  return graph_scale_channels(call->graph, x, weight, arg_optional(call, "bias", call->dtype));
}

static unsigned normalized_axes(Call *call, const Node *x) {
  return axes_between(x->shape.rank - arg_sizes(call, "normalized_shape").count, x->shape.rank);
}

const Node *aten_layer_norm(Call *call) {
  arg_ignore(call, "cudnn_enable");
  const Node *x = arg_operand(call);
  unsigned axes = normalized_axes(call, x);
  const Node *bias = arg_optional(call, "bias", call->dtype);
  const Node *weight = arg_optional(call, "weight", call->dtype);
  call_yield(call, graph_layer_norm(call->graph, x, axes, weight, bias, arg_epsilon(call)));
  yield_statistics(call, graph_moments(call->graph, x, axes), axes);
  return NULL;
}

const Node *aten_rms_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  unsigned axes = normalized_axes(call, x);
  double epsilon = arg_real(call, "eps", call->dtype == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
  return graph_rms_norm(graph, x, axes, arg_optional(call, "weight", call->dtype), epsilon);
}

const Node *aten_group_norm(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "cudnn_enabled|N|C|HxW");
  const Node *x = arg_operand(call);
  Size groups = arg_int(call, "num_groups|group", 1);
  Moments moments;
  const Node *y = graph_group_norm(graph, x, groups, arg_epsilon(call), &moments);
  call_yield(call, scale_channels(call, y));
  yield_statistics(call, moments, 0);
  return NULL;
}

static bool is_f32_tensor(const Value *value) {
  return value->node && value->node->dtype == DTYPE_F32;
}

// The statistics are stored before they are used: in f32 only beside parameters of f32.
static const Node *standardize(Call *call, const Node *x, unsigned axes, Moments moments) {
  DType stored = call_find(call, is_f32_tensor) ? call->dtype : call->result_dtype;
  return graph_standardize(call->graph, x, axes, moments, arg_epsilon(call), stored);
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
    Moments moments = graph_moments(graph, x, axes);
    call_yield(call, scale_channels(call, standardize(call, x, axes, moments)));
    yield_statistics(call, moments, 0);
    if (has_reserve) call_yield(call, nothing);
    update_statistics(call, x, axes, moments);
    return NULL;
  }
  Moments running = {.variance = arg_as(call, "running_var", call->dtype)};
  running.mean = arg_as(call, "running_mean", call->dtype);
  call_yield(call, scale_channels(call, graph_batch_norm(graph, x, running, arg_epsilon(call))));
  call_yield(call, nothing);
  call_yield(call, nothing);
  call_yield(call, arg_tensor(call, "running_mean"));
  return arg_tensor(call, "running_var");
}

const Node *aten_weight_norm(Call *call) {
  const Node *v = arg_operand(call);
  unsigned axes = axes_between(0, v->shape.rank);
  if (arg_int(call, "dim", 0) != -1) axes &= ~(1U << arg_axis(call, "dim", 0, v->shape.rank));
  const Node *norm = graph_keep_axes(call->graph, graph_vector_norm(call->graph, v, 2, axes), axes);
  call_yield(call, FORMULA(call, "$0 * (g / $1)", v, norm));
  return norm;
}
