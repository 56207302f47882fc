// What it takes to define a primitive. Its file under gen/ops/ holds a builder, which checks the
// operands and calls graph_add; the reference; and the lowering. The last two share no code, so
// that a mistake in one shows against the other.
#pragma once

#include "gen/graph/lowering.h"
#include "gen/ops/ops.h"

// The table of ops. Each is defined as `<name>_op`.
// clang-format off
#define OPS(X) \
  X(scalar) X(size) X(iota) X(constant) \
  X(map) X(cast) X(bitcast) X(dequantize) \
  X(spread) X(reshape) X(slice) X(insert) X(concat) \
  X(reduce) X(contract) \
  X(gather) X(bag) \
  X(pad) X(window) \
  X(scan) X(sort) X(tie) X(search) X(scatter) \
  /* end */
// clang-format on

#define OP_DECLARE(name) extern const Op name##_op;
OPS(OP_DECLARE)

// If `ids` is an input, perhaps reshaped or widened, requires it to index `axis` of `table`.
// With `wraps`, an id may be negative, to count from the end.
void op_require_range(Graph *graph, const Node *ids, const Node *table, size_t axis, bool wraps);

// What an empty reduction by `combine` gives.
Cell op_identity(Scalar combine, DType dtype);
