// Finds where a function turns floats into discrete results: an argmax, a comparison that it
// returns, a floor, a cast to an integer. There, an error of one rounding can change a whole value.
//
// There are two kinds. If no sum of floats comes before a decision, as with T5's buckets of
// relative positions, it has one right result. A decision that depends on a sum may go either way
// near a tie, and is called a choice.
#pragma once

#include "tank/interpret/ir.h"

typedef struct {
  MlirValue *items;
  size_t count;
} Values;

typedef struct {
  IrMap pinned;       // The decisions with one right result, and the operations that feed them.
  Values choices;     // The results of the decisions that may go either way.
  Values sources;     // The nearest floats before each choice that came from rounded arithmetic.
  IrMap dependent;    // The choices, and all values that depend on one.
  bool has_builtins;  // Some function could be the driver's own.
} Decisions;

// For a function's body. With `builtin_math`, the driver's own functions take the place of sums in
// all the above. All that it gives belongs to `arena`.
Decisions decisions_find(Arena *arena, MlirBlock block, bool builtin_math);
