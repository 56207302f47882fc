// A random model that is being built, and the sizes and operands from which its steps choose.
//
// C leaves the order of a call's arguments and of an initializer's parts open. So no statement may
// draw twice, unless one draw depends on the other, or compilers would disagree on the models.
#pragma once

#include "gen/models/random.h"
#include "gen/nn/tensors.h"

enum { MAX_ELEMENTS = 40000 };  // In any input, weight or result of a step.

// A value is exact if every healthy device computes the same bits for it. Integers always are. A
// function with jumps, such as floor or a comparison, gets only exact operands, so that no
// difference in rounding can change its result.
typedef struct {
  const Node *node;
  bool is_exact;
  Tensor tensor;     // What the reference gives.
  double magnitude;  // Of the largest element.
  bool is_read;      // By a later step, so it need not be an output.
  bool is_final;     // No step may read it.
} Value;

typedef struct {
  Graph *graph;
  Random random;
  DType real, integer;  // Most of its tensors have one of these types.
  bool has_symbols;     // Its inputs may have dynamic sizes.
  Tensor *inputs;       // For each of the graph's.
  Value **values;       // What the steps made.
  size_t value_count;
} Draft;

static inline bool is_float(DType dtype) { return dtype_info(dtype)->is_float; }

// ---- Numbers

int64_t draft_between(Draft *draft, int64_t min, int64_t max);  // Both included.
size_t draft_below(Draft *draft, size_t count);
bool draft_one_in(Draft *draft, size_t count);

#define ONE_OF(draft, type, ...) \
  ((type[]){__VA_ARGS__})[draft_below(draft, COUNT_OF(((type[]){__VA_ARGS__})))]

// The numbers below `count`, in a random order.
void draft_shuffle(Draft *draft, size_t *order, size_t count);

DType draft_dtype(Draft *draft);
DType draft_index_dtype(Draft *draft);

// ---- Sizes

// A power of two from 8, or one beside it.
int64_t draft_tile_size(Draft *draft);

// One of those, or a small number. Sometimes 0.
int64_t draft_size(Draft *draft);

// Static, and small enough to leave room for what a step makes of it.
Shape draft_shape(Draft *draft, size_t min_rank, size_t max_rank);

// What a size is for the draft's inputs.
int64_t draft_number_of(const Draft *draft, Size size);
Shape draft_numbers_of(const Draft *draft, Shape shape);

// ---- New tensors. Each becomes an input, a weight or a constant. One that is too large fails the
// graph.

// With these elements.
Value *draft_tensor(Draft *draft, DType dtype, Shape shape, const void *data);

// Whole numbers from `min` to `max`; for floats, eighths of those.
const Node *draft_new_between(Draft *draft, DType dtype, Shape shape, int64_t min, int64_t max);

// Floats around 0, with this standard deviation and all their digits.
const Node *draft_new_normal(Draft *draft, DType dtype, Shape shape, double deviation);

// Of any distribution.
Value *draft_new(Draft *draft, DType dtype, Shape shape);

// Positions along an axis of `length`.
const Node *draft_new_indices(Draft *draft, Shape shape, Size length);

// ---- Operands

typedef struct {
  size_t min_rank;
  size_t max_rank;  // 0: any.
  bool is_float, is_integer, is_exact;
  const Node *like;  // It has the shape and dtype of this.
} Needs;

// Usually the latest value that meets the needs, so that chains form. Otherwise a new tensor.
Value *draft_operand(Draft *draft, Needs needs);

// A shape that broadcasts to that of `x`.
Shape draft_shape_within(Draft *draft, const Node *x);

// The node of `x`, scaled down if it is a float with an element beyond `limit`.
const Node *draft_limit(Draft *draft, const Value *x, double limit);
