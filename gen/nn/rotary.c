#include "gen/nn/rotary.h"

#include "gen/nn/formula.h"

const Node *graph_rotate_pairs(Graph *graph, const Node *x, const Node *cos, const Node *sin,
                               bool is_interleaved) {
  size_t axis = x->shape.rank - 1;
  Size pairs = size_divide(graph, dim(x, -1), 2);
  int64_t step = is_interleaved ? 2 : 1;
  const Node *first = graph_slice(graph, x, axis, 0, pairs, step);
  const Node *second = graph_slice(graph, x, axis, is_interleaved ? 1 : pairs, pairs, step);
  const Node *halves[2];
  halves[0] = COMPUTE(graph, "$0 * $2 - $1 * $3", first, second, cos, sin);
  halves[1] = COMPUTE(graph, "$1 * $2 + $0 * $3", first, second, cos, sin);
  const Node *turned = is_interleaved ? graph_stack(graph, (NodeList){halves, 2}, axis + 1)
                                      : graph_concat(graph, halves, 2, axis);
  return graph_reshape(graph, turned, x->shape);
}
