// One operation about to run, and the functions that run each family of them.
#pragma once

#include "tank/interpret/array.h"
#include "tank/interpret/interpret.h"
#include "tank/interpret/ir.h"

typedef struct {
  MlirOperation op;
  Array *operands;  // The call's own references, which it may take.
  Array *results;   // Each starts with its declared shape and the dtype to store, and no elements.
  Arithmetic arithmetic;
  // With intervals, an operation that moves elements runs twice. This is set for the upper ends.
  bool moves_high;
  Arena *arena;  // Lasts as long as the call.
  struct Scope *scope;
} Call;

typedef Error *CallFunction(Call *call);

// An operand, or a value from outside that the operation's regions use. NULL for any other.
const Array *call_lookup(const Call *call, MlirValue value);

// Gives a result, whose shape is set, elements for the caller to write: those of `start` if that is
// given, and upper ends if the arithmetic has intervals.
MUST_CHECK Error *call_prepare_result(const Call *call, Array *start, Array *result);

// For operations that compute: arith, math, linalg, and those of tensor that have a body.
MUST_CHECK Error *call_elementwise(Call *call);
MUST_CHECK Error *call_structured(Call *call);
MUST_CHECK Error *call_softmax(Call *call);

// Gives the first result, whose shape is set, what the operation's body yields for each index.
MUST_CHECK Error *call_fill_from_body(Call *call);

// The function for an operation that makes or moves elements without computing, or NULL.
CallFunction *call_find_movement(MlirOperation op);
