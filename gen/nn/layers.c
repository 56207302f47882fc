#include "gen/nn/layers.h"

#include <float.h>
#include <math.h>

#include "gen/ops/primitive.h"

static const char LEADING[] = "abcdefgh";

static const Node *widen(Graph *graph, const Node *x) {
  return graph_cast(graph, x, op_compute_dtype(x->dtype));
}

const Node *graph_linear(Graph *graph, const Node *x, const Node *weight, const Node *bias) {
  int leading = x->shape.rank ? (int)x->shape.rank - 1 : 0;
  const char *equation =
      arena_printf(graph->arena, "%.*sk,nk->%.*sn", leading, LEADING, leading, LEADING);
  const Node *product = graph_contract(graph, equation, x, weight);
  if (!bias) return product;
  // The bias is added before a narrow product is rounded.
  if (product->op == &cast_op) product = product->operands[0];
  return graph_cast(graph, graph_binary(graph, SCALAR_ADD, product, widen(graph, bias)), x->dtype);
}

const Node *graph_unreduce(Graph *graph, const Node *reduced, const Node *like, unsigned axes) {
  size_t kept[MAX_RANK] = {0}, count = 0;
  for (size_t i = 0; i < like->shape.rank; i++)
    if (!(axes >> i & 1)) kept[count++] = i;
  return graph_spread(graph, reduced, like->shape, kept);
}

const Node *graph_mean(Graph *graph, const Node *x, unsigned axes) {
  Size count = size_along(graph, &x->shape, axes);
  const Node *sum = graph_reduce(graph, SCALAR_ADD, widen(graph, x), axes);
  const Node *divisor = size_is_static(count)
                            ? graph_integer(graph, sum->dtype, count)
                            : graph_cast(graph, graph_size(graph, count), sum->dtype);
  return graph_cast(graph, graph_binary(graph, SCALAR_DIV, sum, divisor), x->dtype);
}

// With `forgives`, a row of nothing but -inf gives zeros: its maximum is raised to a finite number,
// and its sum to 1. Any other row's sum is at least 1 already.
static const Node *softmax(Graph *graph, const Node *x, size_t axis, bool forgives) {
  if (axis >= x->shape.rank)
    return graph_fail(graph, "%s has no dimension %zu", op_describe(graph, x), axis);
  const char *outer = graph_enter(graph, "softmax");
  unsigned axes = 1u << axis;
  const Node *wide = widen(graph, x), *max = graph_reduce(graph, SCALAR_MAX, wide, axes);
  if (forgives)
    max =
        graph_binary_number(graph, SCALAR_MAX, max, max->dtype == DTYPE_F64 ? -DBL_MAX : -FLT_MAX);
  const Node *shifted = graph_binary(graph, SCALAR_SUB, wide, graph_unreduce(graph, max, x, axes));
  const Node *powers = graph_unary(graph, SCALAR_EXP, shifted);
  const Node *sum = graph_reduce(graph, SCALAR_ADD, powers, axes);
  if (forgives) sum = graph_binary_number(graph, SCALAR_MAX, sum, 1);
  const Node *shares = graph_binary(graph, SCALAR_DIV, powers, graph_unreduce(graph, sum, x, axes));
  shares = graph_cast(graph, shares, x->dtype);
  graph_leave(graph, outer);
  return shares;
}

const Node *graph_softmax(Graph *graph, const Node *x, size_t axis) {
  return softmax(graph, x, axis, false);
}

const Node *graph_layer_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                             const Node *bias, double epsilon) {
  const Node *wide = widen(graph, x);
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
  if (weight) y = graph_binary(graph, SCALAR_MUL, y, widen(graph, weight));
  if (bias) y = graph_binary(graph, SCALAR_ADD, y, widen(graph, bias));
  graph_leave(graph, outer);
  return graph_cast(graph, y, x->dtype);
}

const Node *graph_attention(Graph *graph, Attention attention) {
  size_t rank = attention.query->shape.rank;
  if (rank < 2)
    return graph_fail(graph, "%s cannot be queries", op_describe(graph, attention.query));
  const char *batch = arena_strndup(graph->arena, LEADING, rank - 2);
  const Node *query = widen(graph, attention.query), *key = widen(graph, attention.key);
  const Node *value = widen(graph, attention.value), *mask = attention.mask;

  const char *outer = graph_enter(graph, "scores");
  const char *equation = arena_printf(graph->arena, "%sqx,%skx->%sqk", batch, batch, batch);
  const Node *scores = graph_contract(graph, equation, query, key);
  scores = graph_binary(graph, SCALAR_MUL, scores,
                        graph_unrounded(graph, scores->dtype, attention.scale));
  if (mask && mask->dtype == DTYPE_BOOL)
    scores = graph_select(graph, mask, scores, graph_scalar(graph, scores->dtype, -INFINITY));
  else if (mask)
    scores = graph_binary(graph, SCALAR_ADD, scores, graph_cast(graph, mask, scores->dtype));
  graph_leave(graph, outer);
  const Node *shares = softmax(graph, scores, rank - 1, mask && !attention.mask_is_finite);

  graph_enter(graph, "context");
  equation = arena_printf(graph->arena, "%sqk,%skx->%sqx", batch, batch, batch);
  const Node *context = graph_contract(graph, equation, shares, value);
  graph_leave(graph, outer);
  return graph_cast(graph, context, attention.query->dtype);
}
