#include "tank/interpret/arithmetic.h"

// Adding terms one by one has the largest rounding error, so the simulated device always does that.
// The seed only chooses the term to start with; seed 0 starts with the first.
size_t arithmetic_term(const Arithmetic *arithmetic, size_t step, size_t count) {
  if (arithmetic->precision != PRECISION_DEVICE) return step;
  return (step + arithmetic_hash(arithmetic->seed) % count) % count;
}

DType arithmetic_storage(const Arithmetic *arithmetic, DType dtype) {
  if (!dtype_info(dtype)->is_float) return dtype;
  return arithmetic_rounds(arithmetic) && dtype != DTYPE_F64 ? DTYPE_F32 : DTYPE_F64;
}
