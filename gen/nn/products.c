#include "gen/nn/products.h"

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"
#include "gen/ops/primitive.h"

static const char LEADING[] = "abcdefgh";

const Node *graph_linear(Graph *graph, const Node *x, const Node *weight, const Node *bias) {
  int leading = x->shape.rank ? (int)x->shape.rank - 1 : 0;
  const char *equation =
      arena_printf(graph->arena, "%.*sk,nk->%.*sn", leading, LEADING, leading, LEADING);
  const Node *product = graph_contract(graph, equation, x, weight);
  if (!bias) return product;
  // The bias is added before a narrow product is rounded.
  if (product->op == &cast_op) product = product->operands[0];
  return graph_cast(graph, graph_binary(graph, SCALAR_ADD, product, graph_widen(graph, bias)),
                    x->dtype);
}

const Node *graph_kronecker(Graph *graph, const Node *a, const Node *b) {
  while (a->shape.rank < b->shape.rank && !graph->error) a = graph_unsqueeze(graph, a, 0);
  while (b->shape.rank < a->shape.rank && !graph->error) b = graph_unsqueeze(graph, b, 0);
  for (size_t axis = 0; axis < a->shape.rank; axis++) {
    Size blocks = a->shape.dims[axis];
    a = graph_repeat(graph, a, axis, dim(b, (int64_t)axis), true);
    b = graph_repeat(graph, b, axis, blocks, false);
  }
  return COMPUTE(graph, "$0 * $1", a, b);
}

const Node *graph_cross(Graph *graph, const Node *a, const Node *b, size_t axis, DType stored) {
  const Node *next = COMPUTE(graph, "($0 + 1) % 3", graph_iota(graph, 3));
  const Node *turned =
      COMPUTE_STORED(graph, stored, "stored($0 * $3) - stored($2 * $1)", a, b,
                     graph_take(graph, a, axis, next), graph_take(graph, b, axis, next));
  return graph_take(graph, turned, axis, next);
}

const Node *graph_cosine_similarity(Graph *graph, const Node *a, const Node *b, unsigned axes,
                                    double epsilon) {
  const Node *both[] = {a, b};
  Shape shape = graph_broadcast_shape(graph, both, 2);
  for (size_t i = 0; i < 2; i++) {
    const Node *x = graph_broadcast(graph, both[i], shape);
    const Node *norm = graph_unreduce(graph, graph_vector_norm(graph, x, 2, axes), x, axes);
    both[i] = COMPUTE(graph, "$0 / max($1, $2)", x, norm, graph_scalar(graph, x->dtype, epsilon));
  }
  return graph_reduce(graph, SCALAR_ADD, COMPUTE(graph, "$0 * $1", both[0], both[1]), axes);
}

const Node *graph_distances(Graph *graph, const Node *a, const Node *b, double order) {
  const Node *gaps = COMPUTE(graph, "$0 - $1", graph_unsqueeze(graph, a, a->shape.rank - 1),
                             graph_unsqueeze(graph, b, b->shape.rank - 2));
  return graph_vector_norm(graph, gaps, order,
                           axes_between(gaps->shape.rank - 1, gaps->shape.rank));
}
