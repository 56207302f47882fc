// The interface between the graph and the primitives of gen/ops/.
#pragma once

#include "gen/graph/lowering.h"
#include "gen/graph/reference.h"

struct Op {
  const char *name;

  // Sets `evaluation->result`: through evaluation_allocate, or as a view of the first operand or of
  // the attributes. Inputs and weights have neither this nor `lower`.
  MUST_CHECK Error *(*evaluate)(Evaluation *evaluation);

  // Writes the operations that compute the node, and returns the name of their result.
  const char *(*lower)(Lowering *lowering, const Node *node);

  // For an op that costs nothing inside another's loops, as generic_read. Such a node is lowered
  // by itself only if something needs it whole.
  const char *(*element)(Generic *generic, const Node *node, const int *loops);
};

extern const Op input_op, weight_op;

// Appends a copy of `node`, with copies of its operand list and of `attribute_bytes` of its
// attributes, and names it. On a failed graph it returns the harmless scalar.
const Node *graph_add(Graph *graph, Node node, size_t attribute_bytes);

// "f32[batch,384]", for messages.
const char *op_describe(const Graph *graph, const Node *node);

bool op_is_integer(DType dtype);  // Not bool.

// f32 for f16 and bf16, and otherwise `dtype`.
DType op_compute_dtype(DType dtype);
