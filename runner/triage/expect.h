// What a value should be, and how far rounding alone can take a sound device from that.
//
// The operations run twice on the host: in f64, which gives the expected elements, and in the IR's
// own types, which shows how much these very inputs lose to rounding.
#pragma once

#include "tank/compare.h"
#include "tank/interpret/interpret.h"

typedef struct {
  Tensor expected;  // From f64, rounded once to the declared dtype.
  Tensor stepwise;  // Rounded at each step.
  Tolerance tolerance;
} Expectation;

// Gives one for each of `values`, in `arena`.
MUST_CHECK Error *expect_values(Arena *arena, Bindings known, const MlirValue *values, size_t count,
                                Expectation **out_expectations);

// Holds `got` against whichever evaluation it is nearer to. The two differ by more than the
// tolerance where the declared type overflows, or where rounding tips a comparison.
Comparison expectation_compare(const Expectation *expectation, const Tensor *got);

// MLIR's integers have no sign. Gives `tensor` the dtype of `other`, if they differ in nothing
// else.
Tensor tensor_with_sign_of(const Tensor *tensor, const Tensor *other);
