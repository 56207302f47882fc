// Linear layers, and the products and distances that einsum cannot write.
#pragma once

#include "gen/nn/tensors.h"

// x [..., in] by weight [out, in], plus an optional bias [out].
const Node *graph_linear(Graph *graph, const Node *x, const Node *weight, const Node *bias);

// Each element of `a` becomes a block: that element times `b`.
const Node *graph_kronecker(Graph *graph, const Node *a, const Node *b);

// The cross product of the vectors of 3 that lie along `axis`.
const Node *graph_cross(Graph *graph, const Node *a, const Node *b, size_t axis, DType stored);

// Over `axes` of the broadcast operands. A norm counts as at least `epsilon`.
const Node *graph_cosine_similarity(Graph *graph, const Node *a, const Node *b, unsigned axes,
                                    double epsilon);

// From each row of a [..., n, dim] to each of b [..., m, dim], by graph_vector_norm: [..., n, m].
const Node *graph_distances(Graph *graph, const Node *a, const Node *b, double order);
