// Writing by indices.
#pragma once

#include "gen/nn/gather.h"

// How an element and the updates that name it become one.
typedef struct {
  Scalar combine;  // One of graph_reduce; or SCALAR_SELECT, to replace as graph_scatter_over does.
  bool is_mean;    // With SCALAR_ADD. Integers round down.
  bool excludes_base;  // An element that has updates does not count itself.
  DType stored;        // For a mean, of the sum.
} ScatterReduction;

// graph_insert_at, with an index for one axis. The functions below use it to replace by a single
// index, so that a back end can write in place.
const Node *graph_overwrite_at(Graph *graph, const Node *base, size_t axis, const Node *index,
                               const Node *part);

// graph_scatter that replaces. Of several updates to one place, the last stays, though any may.
const Node *graph_scatter_over(Graph *graph, const Node *base, size_t axis, const Node *indices,
                               const Node *updates);

// torch.index_copy: `part` at the positions along `axis` that a vector names. Those that count up
// from any start are written as one slice, which a back end can do in place.
const Node *graph_index_copy(Graph *graph, const Node *base, size_t axis, const Node *indices,
                             const Node *part);

// torch.put: graph_scatter_over at places that count the elements of `base` in row-major order.
const Node *graph_put(Graph *graph, const Node *base, const Node *places, const Node *updates);

// How often each position along `axis` of `shape` is among the indices, as i32.
const Node *graph_count_hits(Graph *graph, Shape shape, size_t axis, const Node *indices);

// graph_scatter with any reduction.
const Node *graph_scatter_reduce(Graph *graph, ScatterReduction reduction, const Node *base,
                                 size_t axis, const Node *indices, const Node *updates);

// The same, as torch.scatter: the indices may cover only the start of each other axis, and the
// updates may be larger than the indices, or of rank 0.
const Node *graph_scatter_elements(Graph *graph, ScatterReduction reduction, const Node *base,
                                   size_t axis, const Node *indices, const Node *updates);

// x[indexing] = values, which broadcast.
const Node *graph_index_put(Graph *graph, const Node *x, const Indexing *indexing,
                            const Node *values, ScatterReduction reduction);
