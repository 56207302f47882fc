// Layers, made of the primitives of gen/ops/ops.h. Optional operands are NULL when absent.
#pragma once

#include "gen/ops/ops.h"

// x [..., in] by weight [out, in], plus an optional bias [out].
const Node *graph_linear(Graph *graph, const Node *x, const Node *weight, const Node *bias);

// `reduced` repeated along `axes` to have the shape of `like`: the way back from graph_reduce.
const Node *graph_unreduce(Graph *graph, const Node *reduced, const Node *like, unsigned axes);
const Node *graph_mean(Graph *graph, const Node *x, unsigned axes);

// A row of nothing but -inf gives NaN.
const Node *graph_softmax(Graph *graph, const Node *x, size_t axis);

// Normalises over `axes`. The optional weight and bias broadcast against x.
const Node *graph_layer_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                             const Node *bias, double epsilon);

// Scaled dot-product attention. All three have the same leading dimensions.
typedef struct {
  const Node *query;  // [..., queries, dim]
  const Node *key;    // [..., keys, dim]
  const Node *value;  // [..., keys, value_dim]
  const Node *mask;  // Optional; broadcasts to [..., queries, keys]. A bool one is true where a key
                     // is visible, and a float one is added.
  double scale;
  bool mask_is_finite;  // So every query sees some key, and the guard is left out.
} Attention;

// A query that sees no key gives zeros.
const Node *graph_attention(Graph *graph, Attention attention);
