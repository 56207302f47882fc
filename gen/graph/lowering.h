// What an op's lowering writes linalg with. All strings belong to the graph's arena.
#pragma once

#include "gen/graph/reference.h"
#include "tank/base/text.h"

typedef struct Lowering Lowering;

Graph *lowering_graph(const Lowering *lowering);

// The name of a node's tensor, and of a size as an index.
const char *lowering_value(Lowering *lowering, const Node *node);
const char *lowering_size(Lowering *lowering, Size size);

// "384", or the name of an index: what slices and reshapes take.
const char *lowering_mixed_size(Lowering *lowering, Size size);

// The name of a constant of `dtype`, and a number as an attribute spells it.
const char *lowering_number(Lowering *lowering, DType dtype, double value);
const char *lowering_integer(Lowering *lowering, DType dtype, int64_t value);
const char *lowering_cell(Lowering *lowering, DType dtype, Cell value);
const char *lowering_literal(Lowering *lowering, DType dtype, double value);

// "tensor<?x384xf32>".
const char *lowering_type(Lowering *lowering, DType dtype, const Shape *shape);
const char *lowering_type_of(Lowering *lowering, const Node *node);

// Writes "%name = <text> loc(...)", both after the node, and returns the name. `role` is NULL for
// the node's result, and otherwise tells a step on the way apart.
const char *lowering_emit(Lowering *lowering, const Node *node, const char *role,
                          const char *format, ...) PRINTF_LIKE(4);

// A tensor of the node's type: uninitialised, or with `fill` (the name of a scalar) everywhere.
const char *lowering_empty(Lowering *lowering, const Node *node);
const char *lowering_filled(Lowering *lowering, const Node *node, const char *fill);

// The `lower` of an op that has an `element`.
const char *lowering_by_element(Lowering *lowering, const Node *node);

// One linalg.generic whose result is `node`. Its first loops run over the result's dimensions, and
// `reduction_count` more follow. Start with the first three fields and end with generic_finish.
typedef struct {
  Lowering *lowering;
  const Node *node;
  size_t reduction_count;

  Text maps, operands, types, arguments, body;
  size_t operand_count, value_count, depth;
} Generic;

// Where `loops` is asked for, it gives the loop that runs over each of the operand's dimensions, or
// LOOP_NONE to stay at 0. NULL is the first loops in order.
enum { LOOP_NONE = -1 };

// The name of an element of `operand`, which becomes one of the `ins`, with the indexing map
// `results` ("d0, d2 * 2 + d4") or with `loops`.
const char *generic_operand_at(Generic *generic, const Node *operand, const char *results);
const char *generic_operand(Generic *generic, const Node *operand, const int *loops);

// The same, but broadcasts and constants are folded in, so the operand may not give its loops a
// range. Use it for the result's loops only.
const char *generic_read(Generic *generic, const Node *operand, const int *loops);

// A new name for a value in the body.
const char *generic_name(Generic *generic);

// Writes "%n = <text>" in the body and returns the name; or writes just the text. `depth` indents.
const char *generic_value(Generic *generic, const char *format, ...) PRINTF_LIKE(2);
void generic_line(Generic *generic, const char *format, ...) PRINTF_LIKE(2);

// Writes the steps of `formula`, which all work on `dtype`, and returns the last one's name:
//
//     "arith.mulf $0, #0.5; math.exp $a"
//
// $0, $1... are the arguments, $a, $b... earlier steps, #n a constant, and ~ is s or u by the sign.
const char *generic_formula(Generic *generic, const char *formula, DType dtype,
                            const char *const *arguments);

// `value` as another dtype, by the rules of graph_cast; and an integer as an index.
const char *generic_convert(Generic *generic, const char *value, DType from, DType to);
const char *generic_as_index(Generic *generic, const char *value, DType from);

// tensor.extract from `source` at `indices` ("%1, %2").
const char *generic_extract(Generic *generic, const Node *source, const char *indices);

// Yields `value` and writes the op. The body knows the element of `init` (NULL: an empty tensor)
// as "%out". Returns the result's name.
const char *generic_finish(Generic *generic, const char *init, const char *value);
