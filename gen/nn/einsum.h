// Products in Einstein's notation, with numpy's broadcasting. Operands are multiplied from the
// left. For f16 and bf16 the result is in f32, so that the caller can add to it before it is
// rounded.
#pragma once

#include "gen/nn/tensors.h"

// As numpy.einsum: "...ik,...kj->...ij". A letter that stands twice in one term takes a diagonal.
const Node *graph_einsum(Graph *graph, const char *given, NodeList operands);
const Node *graph_einsum_two(Graph *graph, const char *equation, const Node *a, const Node *b);

// The same from parsed `terms`: the letters of each operand, and then those of the result.
const Node *graph_einsum_terms(Graph *graph, const char *const *terms, NodeList operands);

// As numpy.matmul: leading dimensions broadcast, and either operand may be a vector.
const Node *graph_matmul(Graph *graph, const Node *a, const Node *b);
