// Constant folding: the elements of small nodes, worked out while the graph is being built.
//
// A format that computes shapes as tensors needs this. An integer that follows from a dynamic size
// is kept as a Size, so that `concat(batch, 12, -1)` is known although the batch is not.
#pragma once

#include "gen/graph/reference.h"

// No node with more elements is folded, nor any that is computed from one.
enum { MAX_FOLDED_ELEMENTS = 4096 };

typedef struct Folding Folding;

typedef struct {
  const Cell *cells;  // Row-major.
  size_t count;
  bool has_sizes;  // Each cell is a Size, and not all are static.
} Folded;

// `samples` has a value for each of the graph's inputs, or is NULL. It belongs to the graph's
// arena.
Folding *folding_create(Graph *graph, const Tensor *samples);

// Whether the node follows from the elements of some input, and not only from shapes.
bool folding_reads_inputs(Folding *folding, const Node *node);

// Sets `read[i]` for each input i that it so follows from.
void folding_mark_inputs(Folding *folding, const Node *node, bool *read);

// The node's elements, with the samples for inputs; or NULL.
const Folded *folding_evaluate(Folding *folding, const Node *node);

// A constant or a size in place of a node of a few elements that reads no input; or else the node.
const Node *folding_simplify(Folding *folding, const Node *node);

// A tensor of at most this many elements is written out in the IR, and a larger one is a weight.
enum { MAX_INLINE_ELEMENTS = 64 };

// graph_constant, or a broadcast number if it has just one element.
const Node *graph_literal(Graph *graph, Tensor tensor);
