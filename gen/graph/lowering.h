// What an op's lowering writes linalg with. All strings belong to the graph's arena.
#pragma once

#include "gen/graph/reference.h"
#include "tank/base/text.h"

Graph *lowering_graph(const Lowering *lowering);

// The name of a node's tensor, and of a size as an index.
const char *lowering_value(Lowering *lowering, const Node *node);
const char *lowering_size(Lowering *lowering, Size size);

// "384, %batch": numbers and names of indices, as slices and reshapes take them.
const char *lowering_size_list(Lowering *lowering, const Size *sizes, size_t count);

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

// A stand-in node for a tensor that a lowering makes on the way to `node`'s result. It is not in
// the graph. Its value is the one that lowering_bind last gave it.
const Node *lowering_temporary(Lowering *lowering, const Node *node, const char *role, DType dtype,
                               Shape shape);
void lowering_bind(const Node *temporary, const char *value);

// The name of an index: how many binary digits `size` has. It must not be negative.
const char *lowering_bit_count(Lowering *lowering, Size size);

// Writes an scf.for of `count` steps (the name of an index) that carries the temporary `carried`.
// Returns the name of the counter. What is emitted until lowering_end_loop is the body, which gives
// the next value of `carried`. Nodes that the body reads must have been lowered before.
const char *lowering_begin_loop(Lowering *lowering, const Node *carried, const char *count);
void lowering_end_loop(Lowering *lowering, const Node *carried, const char *next);

// The `lower` of an op that has an `element`.
const char *lowering_by_element(Lowering *lowering, const Node *node);

// One linalg.generic whose result is `node`. Its first loops run over the result's dimensions, and
// `reduction_count` more follow. Start with the first three fields and end with generic_finish.
struct Generic {
  Lowering *lowering;
  const Node *node;
  size_t reduction_count;

  Text maps, operands, types, arguments, body;
  size_t operand_count, value_count, depth;
};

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

// Writes "%n = <text>" in the body and returns the name.
const char *generic_value(Generic *generic, const char *format, ...) PRINTF_LIKE(2);

// Writes the steps of `formula`, which all work on `dtype`, and returns the last one's name:
//
//     "arith.mulf $0, #0.5; math.exp $a"
//
// $0, $1... are the arguments, $a, $b... earlier steps, #n a constant, and ~ is s or u by the sign.
const char *generic_formula(Generic *generic, const char *formula, DType dtype,
                            const char *const *arguments);

// The same on indices.
const char *generic_index_formula(Generic *generic, const char *formula,
                                  const char *const *arguments);
#define INDEX_FORMULA(generic, formula, ...) \
  generic_index_formula(generic, formula, (const char *[]){__VA_ARGS__})

// The position in one of the loops, as an index. MLIR allows this only outside any Loop.
const char *generic_position(Generic *generic, size_t loop);

// An scf.for in the body, by steps of 1. Set the first three fields.
enum { MAX_CARRIED = 2 };
typedef struct {
  size_t count;  // Of the values that it carries.
  const char *types[MAX_CARRIED];
  const char *carried[MAX_CARRIED];  // Their initial values; then their names inside the loop.
  const char *counter;
  const char *results[MAX_CARRIED];
} Loop;

void generic_begin_loop(Generic *generic, Loop *loop, const char *start, const char *end);
void generic_end_loop(Generic *generic, const Loop *loop, const char *const *next);

// `value` as another dtype, by the rules of graph_cast; and an integer as an index.
const char *generic_convert(Generic *generic, const char *value, DType from, DType to);
const char *generic_as_index(Generic *generic, const char *value, DType from);

// tensor.extract from `source` at `indices` ("%1, %2").
const char *generic_extract(Generic *generic, const Node *source, const char *indices);

// The same, with the name of an index for each of the source's dimensions.
const char *generic_extract_at(Generic *generic, const Node *source, const char *const *indices);
#define EXTRACT(generic, source, ...) \
  generic_extract_at(generic, source, (const char *[MAX_RANK]){__VA_ARGS__})

// Yields `value` and writes the op. The body knows the element of `init` (NULL: an empty tensor)
// as "%out". Returns the result's name.
const char *generic_finish(Generic *generic, const char *init, const char *value);
