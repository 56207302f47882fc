// Top-k, order statistics and membership. NaN is the greatest element.
#pragma once

#include "gen/nn/tensors.h"

// The positions along `axis` of the first `count` elements in a stable sort.
const Node *graph_top_positions(Graph *graph, const Node *x, size_t axis, Size count,
                                bool descending);

// For each element of x, whether it equals one of `members`.
const Node *graph_is_in(Graph *graph, const Node *x, const Node *members);

// ---- Order statistics, along the last axis. An element's *place* is its position after sorting.

typedef struct {
  const Node *x;
  size_t last;            // That axis.
  const Node *positions;  // In x, of the element at each place.
} SortedRows;

SortedRows graph_sort_rows(Graph *graph, const Node *x);

// The positions in x of the elements at `places`, where -1 is the last.
const Node *graph_positions_at(Graph *graph, const SortedRows *rows, const Node *places);

// The place of the lower middle element of each row, with a last axis of 1. Unless `skips_nan`, a
// row that has a NaN gives the place of a NaN.
const Node *graph_median_place(Graph *graph, const SortedRows *rows, bool skips_nan);

// Likewise, of the least of the most frequent elements.
const Node *graph_mode_place(Graph *graph, const SortedRows *rows);

// What a quantile between two elements is.
typedef enum {
  QUANTILE_LINEAR,
  QUANTILE_LOWER,
  QUANTILE_HIGHER,
  QUANTILE_MIDPOINT,
  QUANTILE_NEAREST
} QuantileMethod;

// The last axis of the result has a quantile for each element of the vector `q`.
const Node *graph_quantiles(Graph *graph, const SortedRows *rows, const Node *q,
                            QuantileMethod method, bool skips_nan, DType stored);
