// Element types, and exact conversions to and from them. Elements are little-endian and may be
// unaligned.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  DTYPE_BOOL,
  DTYPE_I8,
  DTYPE_I16,
  DTYPE_I32,
  DTYPE_I64,
  DTYPE_U8,
  DTYPE_U16,
  DTYPE_U32,
  DTYPE_U64,
  DTYPE_F16,
  DTYPE_BF16,
  DTYPE_F32,
  DTYPE_F64,
} DType;
enum { DTYPE_COUNT = DTYPE_F64 + 1 };

typedef struct {
  const char *name;  // In specs, manifests and messages.
  const char *mlir;  // Signless, as arith wants it.
  const char *npy;   // Without the byte order.
  size_t size_bytes;
  bool is_float;
  bool is_signed;
  double tolerance;  // The atol and rtol of a fixed tolerance that gives no number for them.
  double epsilon;    // Of a float, the distance from 1 to the next number.
  double least_normal;
  double greatest;
} DTypeInfo;

const DTypeInfo *dtype_info(DType dtype);
bool dtype_parse(const char *name, DType *out_dtype);

// Whether the two are one type in the IR, whose integers have no sign.
bool dtype_is_alike(DType a, DType b);

// Element `index` of `data`. Loading a float as an integer, or storing one, truncates toward zero,
// saturates at the ends of int64 and turns NaN into 0; narrower integers then wrap. Floats round
// once, to nearest even. A bool is true for anything but zero.
double dtype_load_f64(DType dtype, const void *data, size_t index);
int64_t dtype_load_i64(DType dtype, const void *data, size_t index);
void dtype_store_f64(DType dtype, void *data, size_t index, double value);
void dtype_store_i64(DType dtype, void *data, size_t index, int64_t value);

// `value` converted to `dtype` and back.
double dtype_round(DType dtype, double value);

// The same for `count` elements at once: loading those that lie `stride` apart from the one at
// `first`, and rounding to a float dtype in place.
void dtype_load_run(DType dtype, const void *data, int64_t first, int64_t stride, size_t count,
                    double *out_values);
void dtype_round_run(DType dtype, double *values, size_t count);

static inline bool dtype_is_half(DType dtype) { return dtype == DTYPE_F16 || dtype == DTYPE_BF16; }
