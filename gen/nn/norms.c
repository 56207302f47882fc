#include "gen/nn/norms.h"

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"

Moments graph_moments(Graph *graph, const Node *x, unsigned axes) {
  const Node *mean = graph_mean(graph, x, axes);
  const Node *centred = COMPUTE(graph, "$0 - $1", x, graph_unreduce(graph, mean, x, axes));
  return (Moments){mean, graph_mean(graph, COMPUTE(graph, "$0 * $0", centred), axes)};
}

const Node *graph_inverse_deviation(Graph *graph, const Node *variance, double epsilon) {
  return graph_unary(graph, SCALAR_RSQRT,
                     graph_binary_number(graph, SCALAR_ADD, variance, epsilon));
}

const Node *graph_layer_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                             const Node *bias, double epsilon) {
  const Node *wide = graph_widen(graph, x);
  const char *outer = graph_enter(graph, "mean");
  const Node *mean = graph_unreduce(graph, graph_mean(graph, wide, axes), x, axes);
  graph_leave(graph, outer);
  const Node *centred = graph_binary(graph, SCALAR_SUB, wide, mean);

  graph_enter(graph, "variance");
  const Node *variance = graph_mean(graph, graph_binary(graph, SCALAR_MUL, centred, centred), axes);
  variance =
      graph_binary(graph, SCALAR_ADD, variance, graph_unrounded(graph, wide->dtype, epsilon));
  graph_leave(graph, outer);
  const Node *scale = graph_unreduce(graph, graph_unary(graph, SCALAR_RSQRT, variance), x, axes);
  const Node *y = graph_binary(graph, SCALAR_MUL, centred, scale);

  graph_enter(graph, "affine");
  if (weight) y = graph_binary(graph, SCALAR_MUL, y, graph_widen(graph, weight));
  if (bias) y = graph_binary(graph, SCALAR_ADD, y, graph_widen(graph, bias));
  graph_leave(graph, outer);
  return graph_cast(graph, y, x->dtype);
}

const Node *graph_rms_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                           double epsilon) {
  const Node *wide = graph_widen(graph, x);
  const Node *scale = graph_inverse_deviation(
      graph, graph_mean(graph, COMPUTE(graph, "$0 * $0", wide), axes), epsilon);
  const Node *y = COMPUTE(graph, "$0 * $1", wide, graph_unreduce(graph, scale, x, axes));
  if (weight) y = COMPUTE(graph, "$0 * $1", y, graph_widen(graph, weight));
  return graph_cast(graph, y, x->dtype);
}

const Node *graph_scale_channels(Graph *graph, const Node *x, const Node *weight,
                                 const Node *bias) {
  if (weight) x = COMPUTE(graph, "$0 * $1", x, graph_place(graph, weight, x->shape, 1));
  return bias ? COMPUTE(graph, "$0 + $1", x, graph_place(graph, bias, x->shape, 1)) : x;
}

const Node *graph_group_norm(Graph *graph, const Node *x, Size groups, double epsilon,
                             Moments *out_moments) {
  const Node *grouped = graph_group_channels(graph, x, groups);
  unsigned axes = axes_between(2, grouped->shape.rank);
  const Node *y = graph_layer_norm(graph, grouped, axes, NULL, NULL, epsilon);
  *out_moments = graph_moments(graph, grouped, axes);
  return graph_reshape(graph, y, x->shape);
}

const Node *graph_batch_norm(Graph *graph, const Node *x, Moments running, double epsilon) {
  const Node *scale =
      graph_place(graph, graph_inverse_deviation(graph, running.variance, epsilon), x->shape, 1);
  return COMPUTE(graph, "($0 - $1) * $2", x, graph_place(graph, running.mean, x->shape, 1), scale);
}

const Node *graph_standardize(Graph *graph, const Node *x, unsigned axes, Moments moments,
                              double epsilon, DType stored) {
  const Node *scale =
      graph_stored(graph, graph_inverse_deviation(graph, moments.variance, epsilon), stored);
  return COMPUTE(graph, "($0 - $1) * $2", x,
                 graph_unreduce(graph, graph_stored(graph, moments.mean, stored), x, axes),
                 graph_unreduce(graph, scale, x, axes));
}
