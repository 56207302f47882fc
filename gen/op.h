// What it takes to define a primitive. Its file under gen/ops/ holds a builder, which checks the
// operands and calls graph_add; the reference; and the lowering. The last two share no code, so
// that a mistake in one shows against the other.
#pragma once

#include "gen/lowering.h"
#include "gen/ops.h"
#include "gen/reference.h"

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

// The table of ops. Each is defined as `<name>_op`.
// clang-format off
#define OPS(X) \
  X(input) X(weight) X(scalar) X(size) X(iota) X(constant) \
  X(map) X(cast) X(bitcast) \
  X(spread) X(reshape) X(slice) X(concat) \
  X(reduce) X(contract) \
  X(gather) X(bag) \
  X(pad) X(window) X(scan) X(rank) X(tie) X(scatter) \
  /* end */
// clang-format on

#define OP_DECLARE(name) extern const Op name##_op;
OPS(OP_DECLARE)

// Appends a copy of `node`, with copies of its operand list and of `attribute_bytes` of its
// attributes, and names it. On a failed graph it returns the harmless scalar.
const Node *graph_add(Graph *graph, Node node, size_t attribute_bytes);

// "f32[batch,384]", for messages.
const char *op_describe(const Graph *graph, const Node *node);

bool op_is_integer(DType dtype);  // Not bool.

// If `ids` is an input, perhaps reshaped or widened, requires it to index `axis` of `table`.
void op_require_range(Graph *graph, const Node *ids, const Node *table, size_t axis);

// What an empty reduction by `combine` gives.
Cell op_identity(Scalar combine, DType dtype);

// f32 for f16 and bf16, and otherwise `dtype`.
DType op_compute_dtype(DType dtype);
