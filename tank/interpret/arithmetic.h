// The ways in which the interpreter can compute with floats.
#pragma once

#include "tank/interpret/ir.h"

typedef enum {
  PRECISION_F64,        // Floats are f64, and only the IR's own conversions round.
  PRECISION_UNROUNDED,  // Floats are f64 throughout.
  PRECISION_DECLARED,   // Each operation is correctly rounded to its type.

  // Like PRECISION_DECLARED, but varying as Vulkan allows a device to: in the order of sums, fused
  // multiply-add, flushed denormals, and errors in built-in functions. The seed chooses among
  // these.
  PRECISION_DEVICE,

  // Each value is an interval that holds whatever tank's own kernels give on a healthy device.
  PRECISION_INTERVAL,
} Precision;

typedef struct {
  Precision precision;
  uint64_t seed;
  // Optional: operations that run at PRECISION_DECLARED whatever `precision` is.
  const IrMap *pinned;
  double *work;  // Optional: grows by one for each instruction on an element.

  // Optional: called with each argument and each computed value.
  void (*observe)(void *observer, MlirValue value, const Tensor *tensor);
  void *observer;

  // The driver's own functions stand in for tank's, as with math=builtin. Intervals then hold what
  // Vulkan permits them, and at any other precision they err by all of that, as the seed says.
  bool builtin_math;
} Arithmetic;

// Even seeds flush denormals, and odd ones fuse multiply-adds, so seeds 0 and 1 cover each both
// ways.
static inline bool arithmetic_flushes(const Arithmetic *arithmetic) {
  return arithmetic->precision == PRECISION_DEVICE && arithmetic->seed % 2 == 0;
}
static inline bool arithmetic_fuses(const Arithmetic *arithmetic) {
  return arithmetic->precision == PRECISION_DEVICE && arithmetic->seed % 2 == 1;
}

// Which of a sum's `count` terms is added at `step`.
size_t arithmetic_term(const Arithmetic *arithmetic, size_t step, size_t count);

// The dtype in which computed elements of `dtype` are kept.
DType arithmetic_storage(const Arithmetic *arithmetic, DType dtype);

// Whether results are rounded to their types, and not kept as f64 or as intervals.
static inline bool arithmetic_rounds(const Arithmetic *arithmetic) {
  return arithmetic->precision == PRECISION_DECLARED || arithmetic->precision == PRECISION_DEVICE;
}

// Well-mixed bits that depend on nothing but `key`.
static inline uint64_t arithmetic_hash(uint64_t key) {
  key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
  return (key ^ key >> 29) * 0xbf58476d1ce4e5b9;
}
