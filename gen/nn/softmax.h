// Softmax and its variants, along one axis.
#pragma once

#include "gen/nn/tensors.h"

// A row of nothing but -inf gives NaN.
const Node *graph_softmax(Graph *graph, const Node *x, size_t axis);

// A row of nothing but -inf gives zeros, as for a query that sees no key.
const Node *graph_masked_softmax(Graph *graph, const Node *x, size_t axis);

const Node *graph_log_softmax(Graph *graph, const Node *x, size_t axis);

// The same, but a result near 0 keeps its relative precision, at the cost of a second sum.
const Node *graph_precise_log_softmax(Graph *graph, const Node *x, size_t axis);
