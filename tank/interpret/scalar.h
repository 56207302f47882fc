// The scalar operations of arith and math, each applied to a run of elements at a time.
#pragma once

#include "tank/base/dtype.h"

// An integer of any width is kept sign-extended, so that true is -1.
typedef union {
  double f;
  int64_t i;
} Word;

// What an operation may need to know besides its operands.
typedef struct {
  DType from;  // Of its first operand.
  DType to;
  int64_t predicate;
} ScalarForm;

// How far from exact a device's result may be. rounding.c has the figures.
typedef enum {
  ACCURACY_EXACT,
  ACCURACY_ROUNDED,
  ACCURACY_CONVERTED,  // Like ACCURACY_ROUNDED, but it is rounded even at PRECISION_F64.
  ACCURACY_QUOTIENT,
  ACCURACY_ROOT,
  ACCURACY_EXP,
  ACCURACY_POWER,
  ACCURACY_SINE,
  ACCURACY_TANGENT,
  ACCURACY_SERIES,  // Any other function.
} Accuracy;

// How the result changes as one operand grows. Interval arithmetic uses this to find the result's
// extremes.
typedef enum {
  MONOTONICITY_MONOTONE,    // Always one way, while the other operands stay.
  MONOTONICITY_STEPS,       // Likewise, but in jumps.
  MONOTONICITY_EACH_SIGN,   // Monotone on either side of zero.
  MONOTONICITY_WAVE,        // With a second derivative of at most 1.
  MONOTONICITY_COMPARISON,  // It changes where two floats meet.
  MONOTONICITY_IRREGULAR,   // In no simple way. So are all operations on integers.
  MONOTONICITY_DIVISION,    // Irregular, and undefined for a second operand of zero.
} Monotonicity;

// Sets result[i] from a[i], b[i] and c[i]. An integer comes narrowed; the caller rounds a float.
typedef void ScalarRun(const Word *a, const Word *b, const Word *c, size_t count,
                       const ScalarForm *form, Word *result);

typedef struct {
  const char *name;
  ScalarRun *run;
  Accuracy accuracy;
  Monotonicity monotonicity;
} ScalarOp;

// NULL if there is none of that name.
const ScalarOp *scalar_find(const char *name);

// Sign-extends each of `words` from the width of `dtype`. Floats stay as they are.
void scalar_narrow(DType dtype, Word *words, size_t count);
