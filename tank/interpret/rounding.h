// What rounding, and a device's permitted inexactness, do to the exact result of an operation.
#pragma once

#include "tank/interpret/arithmetic.h"
#include "tank/interpret/builtin.h"

// The most elements that are computed at once.
enum { MAX_LANES = 512 };

// One scalar operation, as it stands in a body.
typedef struct {
  const ScalarOp *op;
  ScalarForm form;
  size_t float_count;  // Of its operands. Any integers come after those.
  bool feeds_sum;      // A product that only an addition uses, and that a device may fuse with it.
  // It is in a loop, where a device may keep its result in a wider type until the loop ends.
  bool is_in_loop;
  const BuiltinFunction *builtin;  // The driver's function that computes it, or NULL.
} Operation;

// The type in which a device computes results of `dtype`: f32 for f16 and bf16.
static inline DType rounding_type(DType dtype) { return dtype_is_half(dtype) ? DTYPE_F32 : dtype; }

// Whether the operation may be further from exact than one rounding.
static inline bool rounding_is_inexact(const Operation *operation) {
  return operation->op->accuracy >= ACCURACY_QUOTIENT;
}

// How far from each of `results` such an operation may land, given its first operands.
void rounding_find_errors(const Operation *operation, const Word *operands, const Word *results,
                          size_t count, double *out_errors);

// Turns exact `results` into those of the arithmetic, which is not PRECISION_INTERVAL. Equal
// operands always give equal results.
void rounding_apply(const Arithmetic *arithmetic, const Operation *operation, const Word *operands,
                    size_t count, Word *results);

// `start` plus `count` terms, as the arithmetic adds them in `dtype`.
double rounding_sum(const Arithmetic *arithmetic, DType dtype, double start, const double *terms,
                    size_t count);
