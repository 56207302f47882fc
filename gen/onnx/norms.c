// Normalisation layers.
#include "gen/nn/norms.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"
#include "gen/onnx/operators.h"

static double read_epsilon(Call *call) { return attribute_real(call, "epsilon", 1e-5F); }

static const Node *input_as(Call *call, size_t index, DType dtype) {
  return graph_cast(call->graph, input_tensor(call, index), dtype);
}

static const Node *input_with_channels(Call *call) {
  return graph_widen(call->graph, input_of_rank(call, 0, 2, MAX_RANK));
}

// Adds an output in the type of one of the inputs.
static const Node *output_like(Call *call, const Node *y, size_t index) {
  return output_add(call, graph_cast(call->graph, y, input_tensor(call, index)->dtype));
}

static const Node *scale_channels(Call *call, const Node *y) {
  const Node *bias = input_as(call, 2, y->dtype);
  return graph_scale_channels(call->graph, y, input_as(call, 1, y->dtype), bias);
}

const Node *onnx_batch_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_with_channels(call);
  Moments running = {input_as(call, 3, x->dtype), input_as(call, 4, x->dtype)};
  attribute_ignore(call, "spatial");  // The statistics' own shape shows it.
  const Node *momentum = graph_scalar(graph, x->dtype, attribute_real(call, "momentum", 0.9F));
  if (!attribute_int(call, "training_mode", false))
    return output_like(
        call, scale_channels(call, graph_batch_norm(graph, x, running, read_epsilon(call))), 0);

  Moments own = graph_moments(graph, x, axes_between(0, x->shape.rank) & ~2U);
  output_like(call, scale_channels(call, graph_batch_norm(graph, x, own, read_epsilon(call))), 0);
  static const char moved[] = "$0 * $2 + $1 * (1 - $2)";
  output_like(call, COMPUTE(graph, moved, running.mean, own.mean, momentum), 3);
  return output_like(call, COMPUTE(graph, moved, running.variance, own.variance, momentum), 4);
}

const Node *onnx_instance_norm(Call *call) {
  const Node *x = input_with_channels(call);
  return scale_channels(call, graph_layer_norm(call->graph, x, axes_between(2, x->shape.rank), NULL,
                                               NULL, read_epsilon(call)));
}

// Before opset 21, the scale and the bias have an element for each group.
const Node *onnx_group_norm(Call *call) {
  Graph *graph = call->graph;
  int64_t groups = attribute_count(call, "num_groups");
  attribute_ignore(call, "stash_type");
  Moments unused;
  const Node *y =
      graph_group_norm(graph, input_with_channels(call), groups, read_epsilon(call), &unused);
  if (call->opset >= 21) return scale_channels(call, y);
  return graph_reshape(graph, scale_channels(call, graph_group_channels(graph, y, groups)),
                       y->shape);
}

static unsigned trailing_axes(Call *call, const Node *x) {
  return axes_between(attribute_axis(call, "axis", -1, x->shape.rank), x->shape.rank);
}

const Node *onnx_layer_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  unsigned axes = trailing_axes(call, x);
  DType stash = attribute_type(call, "stash_type", (ElementType){DTYPE_F32}).dtype;
  double epsilon = read_epsilon(call);
  output_add(call, graph_layer_norm(graph, x, axes, input_tensor(call, 1), input_optional(call, 2),
                                    epsilon));
  if (call->node->n_output < 2) return NULL;
  Moments moments = graph_moments(graph, graph_widen(graph, x), axes);
  const Node *statistics[] = {moments.mean,
                              graph_inverse_deviation(graph, moments.variance, epsilon)};
  for (size_t i = 0; i < COUNT_OF(statistics); i++)
    output_add(call, graph_cast(graph, graph_keep_axes(graph, statistics[i], axes), stash));
  return NULL;
}

const Node *onnx_rms_norm(Call *call) {
  const Node *x = input_wide(call, 0);
  attribute_ignore(call, "stash_type");
  return output_like(call,
                     graph_rms_norm(call->graph, x, trailing_axes(call, x),
                                    input_as(call, 1, x->dtype), read_epsilon(call)),
                     1);
}

const Node *onnx_mean_variance_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_wide(call, 0);
  SizeList given = attribute_find(call, "axes", ATTRIBUTE_INTS) ? attribute_ints(call, "axes")
                                                                : (SizeList){(Size[]){0, 2, 3}, 3};
  unsigned axes = resolve_axes(call, given, x->shape.rank) ?: axes_between(0, x->shape.rank);
  Moments moments = graph_moments(graph, x, axes);
  return call_formula(call, "($0 - $1) / (sqrt($2) + epsilon=1e-9)",
                      (const Node *[]){x, graph_unreduce(graph, moments.mean, x, axes),
                                       graph_unreduce(graph, moments.variance, x, axes)});
}

// Dividing by the greatest magnitude first keeps the squares from overflowing.
const Node *onnx_lp_norm(Call *call) {
  static const char divide[] = "where($1 == 0, 0, $0 / $1)";
  Graph *graph = call->graph;
  const Node *x = input_wide(call, 0);
  unsigned axes = 1U << attribute_axis(call, "axis", -1, x->shape.rank);
  const Node *greatest =
      COMPUTE(graph, "where($0 < inf, $0, 1)", graph_vector_norm(graph, x, INFINITY, axes));
  x = COMPUTE(graph, divide, x, graph_unreduce(graph, greatest, x, axes));
  const Node *norm = graph_vector_norm(graph, x, (double)attribute_int(call, "p", 2), axes);
  return COMPUTE(graph, divide, x, graph_unreduce(graph, norm, x, axes));
}

const Node *onnx_local_response_norm(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_with_channels(call);
  int64_t size = attribute_count(call, "size");
  const Node *squares =
      graph_pad_axis(graph, COMPUTE(graph, "$0 * $0", x), 1, (size - 1) / 2, size / 2, 0);
  const Node *windows = graph_window(graph, squares, 1, &(Window){size, 1, 1, dim(x, 1)}, 1);
  return call_formula(call, "$0 / pow(bias=1 + $1 * alpha=0.0001, beta=0.75)",
                      (const Node *[]){x, graph_mean(graph, windows, 1U << x->shape.rank)});
}
