#include "tank/interpret/arithmetic.h"

// One term after another loses the most to rounding, so a device's sums differ only in where they
// start. Seed 0 starts at the first term.
size_t arithmetic_term(const Arithmetic *arithmetic, size_t step, size_t count) {
  if (arithmetic->precision != PRECISION_DEVICE) return step;
  return (step + arithmetic_hash(arithmetic->seed) % count) % count;
}

DType arithmetic_storage(const Arithmetic *arithmetic, DType dtype) {
  if (!dtype_info(dtype)->is_float) return dtype;
  return arithmetic_rounds(arithmetic) && dtype != DTYPE_F64 ? DTYPE_F32 : DTYPE_F64;
}
