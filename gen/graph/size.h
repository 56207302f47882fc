// Sizes that may depend on the inputs: polynomials in symbols, such as 26 * batch + 1.
//
// A Size is either a plain number or a handle, and equal polynomials get the same handle. So a
// Shape can hold Sizes, and == and shape_equal compare them. Do all other arithmetic here. Faults,
// such as overflow, fail the graph.
#pragma once

#include "gen/graph/node.h"

typedef int64_t Size;

#define SIZE_LIMIT (INT64_C(1) << 62)  // Plain numbers lie within this, either side of 0.

typedef struct {
  const Size *items;
  size_t count;
} SizeList;

static inline bool size_is_static(Size size) { return size >= -SIZE_LIMIT; }

// A number from a model's file, kept within the limit. Otherwise INT64_MIN, which ends a slice,
// would be taken for a handle.
static inline Size size_of_number(int64_t number) {
  return number < -SIZE_LIMIT ? -SIZE_LIMIT : number > SIZE_LIMIT ? SIZE_LIMIT : number;
}

// The symbol called `name`, made on first use. Some input must have a dimension that is
// `scale * symbol + offset`. A `max` of SIZE_LIMIT is no bound.
Size size_symbol(Graph *graph, const char *name, int64_t min, int64_t max);

Size size_add(Graph *graph, Size a, Size b);
Size size_subtract(Graph *graph, Size a, Size b);
Size size_multiply(Graph *graph, Size a, Size b);
Size size_divide(Graph *graph, Size a, Size b);     // Rounds down.
Size size_divide_up(Graph *graph, Size a, Size b);  // Rounds up. `b` is positive.
Size size_remainder(Graph *graph, Size a, Size b);  // Of size_divide.
Size size_min(Graph *graph, Size a, Size b);
Size size_max(Graph *graph, Size a, Size b);

// The product of all dimensions, and of dimensions `first` up to `end`.
Size size_total(Graph *graph, const Shape *shape);
Size size_product(Graph *graph, const Shape *shape, size_t first, size_t end);

// The product of each dimension i for which bit i of `axes` is set.
Size size_along(Graph *graph, const Shape *shape, unsigned axes);

// Whether the symbols' bounds prove that a <= b.
bool size_at_most(Graph *graph, Size a, Size b);

// Steps share their operands, so the whole of a size could be exponentially long as text.
enum { SIZE_SPELT_DEPTH = 8 };

// "26*batch + 1", and "f32[batch,384]". The graph's arena holds them.
const char *size_describe(const Graph *graph, Size size);
const char *size_describe_shape(const Graph *graph, const Shape *shape, DType dtype);

// ---- For the reference and the lowering

typedef enum {
  SIZE_SYMBOL,
  SIZE_ADD,
  SIZE_MULTIPLY,
  SIZE_DIVIDE,
  SIZE_LESSER,
  SIZE_GREATER
} SizeKind;

// How a size that is not static follows from two others.
typedef struct {
  SizeKind kind;
  Size a, b;
  const char *symbol;
  int64_t min, max;
} SizeStep;

SizeStep size_step(const Graph *graph, Size size);

// The rule's symbol is NULL unless the size is `scale * symbol + offset` with a positive scale.
DimRule size_rule(const Graph *graph, Size size);

// Finds the first dimension of an input from which `symbol` follows.
bool size_find_origin(const Graph *graph, const char *symbol, size_t *out_input, size_t *out_axis);

// Works out every size of the graph for these inputs, for size_value to look up.
MUST_CHECK Error *sizes_bind(const Graph *graph, const Tensor *inputs, Arena *arena,
                             const int64_t **out_values);
int64_t size_value(const int64_t *values, Size size);
