#include "gen/nn/attention.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/softmax.h"

// Gives the three the same leading dimensions.
static void align_heads(Graph *graph, Attention *attention) {
  const Node **all[] = {&attention->query, &attention->key, &attention->value};
  Node leading[3];
  for (size_t i = 0; i < 3; i++) {
    const Node *x = *all[i];
    size_t rank = x->shape.rank;
    if (attention->is_grouped && i > 0)
      x = *all[i] = graph_repeat(graph, x, rank - 3,
                                 size_divide(graph, dim(attention->query, -3), dim(x, -3)), true);
    leading[i] = (Node){.dtype = x->dtype,
                        .shape = shape_splice(graph, &x->shape, rank - 2, rank, (Shape){0})};
  }
  Shape common =
      graph_broadcast_shape(graph, (const Node *[]){leading, leading + 1, leading + 2}, 3);
  for (size_t i = 0; i < 3; i++) {
    const Shape *shape = &(*all[i])->shape;
    Shape aligned = shape_splice(graph, shape, 0, shape->rank - 2, common);
    if (!shape_equal(shape, &aligned)) *all[i] = graph_broadcast(graph, *all[i], aligned);
  }
}

const Node *graph_restrict_mask(Graph *graph, const Node *mask, const Node *visible) {
  if (!mask) return visible;
  return COMPUTE(graph, mask->dtype == DTYPE_BOOL ? "$1 & $0" : "where($1, $0, -inf)", mask,
                 visible);
}

static const Node *causal_mask(Graph *graph, const Attention *attention) {
  Shape scores = SHAPE(dim(attention->query, -2), dim(attention->key, -2));
  const Node *visible = COMPUTE(graph, "$0 >= $1", graph_positions(graph, scores, 0),
                                graph_positions(graph, scores, 1));
  return graph_restrict_mask(graph, attention->mask, visible);
}

const Node *graph_attention(Graph *graph, Attention attention) {
  align_heads(graph, &attention);
  if (attention.is_causal) attention.mask = causal_mask(graph, &attention);
  size_t rank = attention.query->shape.rank;
  if (rank < 2)
    return graph_fail(graph, "%s cannot be queries", op_describe(graph, attention.query));
  const char *batch = arena_strndup(graph->arena, "abcdefgh", rank - 2);
  const Node *query = graph_widen(graph, attention.query), *key = graph_widen(graph, attention.key);
  const Node *value = graph_widen(graph, attention.value), *mask = attention.mask;

  const char *outer = graph_enter(graph, "scores");
  const char *equation = arena_printf(graph->arena, "%sqx,%skx->%sqk", batch, batch, batch);
  const Node *scores = graph_contract(graph, equation, query, key);
  scores = graph_binary(graph, SCALAR_MUL, scores,
                        graph_unrounded(graph, scores->dtype, attention.scale));
  const Node *scaled = scores;
  if (attention.cap > 0)
    scores = COMPUTE(graph, "tanh($0 / $1) * $1", scores,
                     graph_scalar(graph, scores->dtype, attention.cap));
  const Node *capped = scores;
  if (mask && mask->dtype == DTYPE_BOOL)
    scores = graph_select(graph, mask, scores, graph_scalar(graph, scores->dtype, -INFINITY));
  else if (mask)
    scores = graph_binary(graph, SCALAR_ADD, scores, graph_cast(graph, mask, scores->dtype));
  graph_leave(graph, outer);
  const Node *shares = mask && !attention.mask_is_finite
                           ? graph_masked_softmax(graph, scores, rank - 1)
                           : graph_softmax(graph, scores, rank - 1);
  if (attention.out_scores)
    *attention.out_scores = (AttentionScores){scaled, capped, scores, shares};

  graph_enter(graph, "context");
  equation = arena_printf(graph->arena, "%sqk,%skx->%sqx", batch, batch, batch);
  const Node *context = graph_contract(graph, equation, shares, value);
  graph_leave(graph, outer);
  return graph_cast(graph, context, attention.query->dtype);
}
