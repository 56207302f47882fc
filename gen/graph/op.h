// The interface between the graph and the primitives of gen/ops/.
#pragma once

#include "tank/base/error.h"

typedef struct Node Node;
typedef struct Evaluation Evaluation;  // In gen/graph/reference.h.
typedef struct Lowering Lowering;      // In gen/graph/lowering.h, like Generic.
typedef struct Generic Generic;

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
