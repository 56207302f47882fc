// Pooling over the last axes of a tensor.
#pragma once

#include "gen/nn/windows.h"

typedef struct {
  const Node *values;
  const Node *positions;  // Of the first such value, in row-major order among the pooled axes.
} Maxima;

// The maxima of integers are i64.
Maxima graph_max_pool(Graph *graph, const Node *x, const Sliding *sliding);

const Node *graph_sum_pool(Graph *graph, const Node *x, const Sliding *sliding);

// With `counts_padding`, the padding counts as zeros. Otherwise it is left out of the mean.
const Node *graph_average_pool(Graph *graph, const Node *x, const Sliding *sliding,
                               bool counts_padding);

// These choose their windows so that the last axes get `sizes`. Those axes must be static, unless
// they are averaged and each size divides its axis.
const Node *graph_adaptive_average_pool(Graph *graph, const Node *x, Shape sizes);
Maxima graph_adaptive_max_pool(Graph *graph, const Node *x, Shape sizes);
