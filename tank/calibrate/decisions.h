// Finds where a function turns floats into discrete results: an argmax, a comparison that it
// returns, a floor, a cast to an integer. There, an error of one rounding can change a whole value.
//
// A decision on values that no sum precedes, such as T5's buckets of relative positions, has one
// right result. One that follows a sum may go either way near a tie.
#pragma once

#include "tank/interpret/ir.h"

typedef struct {
  MlirValue *items;
  size_t count;
} Values;

typedef struct {
  IrMap pinned;     // The operations that make and feed decisions of the first kind.
  Values choices;   // The results of those of the second.
  Values sources;   // The last floats before those that arithmetic made.
  IrMap dependent;  // The choices, and all values that depend on one.
} Decisions;

// For a function's body. All that it gives belongs to `arena`.
Decisions decisions_find(Arena *arena, MlirBlock block);
