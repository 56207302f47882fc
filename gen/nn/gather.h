// Reading by indices and by masks.
#pragma once

#include "gen/nn/tensors.h"

// Indices as i64, with the negative ones counted from the end of `length`.
const Node *graph_wrap_index(Graph *graph, const Node *indices, Size length);

// graph_take, where a negative index counts from the end.
const Node *graph_take_wrapping(Graph *graph, const Node *x, size_t axis, const Node *indices);

// torch.gather: the result has the shape of `indices`.
const Node *graph_gather_along(Graph *graph, const Node *x, size_t axis, const Node *indices);

// For each true element of `mask`, how many come before it; elsewhere a position that exists.
const Node *graph_count_before(Graph *graph, const Node *mask);

// For each k of the vector `ordinals`, the row-major position of the true element of `mask` that
// has k true ones before it; or the mask's size if there is none.
const Node *graph_find_true(Graph *graph, const Node *mask, const Node *ordinals);

// [count, rank]: the coordinates of the first true elements of x, and `fill` where there are no
// more.
const Node *graph_nonzero(Graph *graph, const Node *x, Size count, const Node *fill);

// numpy's advanced indexing, x[:, i, j], worked out for one shape of x.
typedef struct {
  const Node *indices[MAX_RANK];  // For each axis of x; NULL where it is taken whole.
  Shape common;                   // What they broadcast to.
  size_t place;                   // Where that stands in the result.
  Shape shape;                    // Of the result.
} Indexing;

// `list` has integers, or NULL, for each of x's first axes. A negative index counts from the end.
Indexing indexing_of(Graph *graph, const Node *x, NodeList list);

const Node *graph_index(Graph *graph, const Node *x, const Indexing *indexing);
