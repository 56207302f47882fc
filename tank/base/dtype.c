#include "tank/base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "tank/base/simd.h"

static const DTypeInfo dtypes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {"bool", "i1", "b1", 1},
    [DTYPE_I8] = {"i8", "i8", "i1", 1, .is_signed = true},
    [DTYPE_I16] = {"i16", "i16", "i2", 2, .is_signed = true},
    [DTYPE_I32] = {"i32", "i32", "i4", 4, .is_signed = true},
    [DTYPE_I64] = {"i64", "i64", "i8", 8, .is_signed = true},
    [DTYPE_U8] = {"u8", "i8", "u1", 1},
    [DTYPE_U16] = {"u16", "i16", "u2", 2},
    [DTYPE_U32] = {"u32", "i32", "u4", 4},
    [DTYPE_U64] = {"u64", "i64", "u8", 8},
    [DTYPE_F16] = {"f16", "f16", "f2", 2, .is_float = true, .is_signed = true, .tolerance = 2e-3,
                   .epsilon = 0x1p-10, .least_normal = 0x1p-14, .greatest = 65504},
    // numpy has no bfloat16; ml_dtypes saves it as two opaque bytes.
    [DTYPE_BF16] = {"bf16", "bf16", "V2", 2, .is_float = true, .is_signed = true, .tolerance = 2e-2,
                    .epsilon = 0x1p-7, .least_normal = FLT_MIN, .greatest = 0x1.fep127},
    [DTYPE_F32] = {"f32", "f32", "f4", 4, .is_float = true, .is_signed = true, .tolerance = 1e-5,
                   .epsilon = FLT_EPSILON, .least_normal = FLT_MIN, .greatest = FLT_MAX},
    [DTYPE_F64] = {"f64", "f64", "f8", 8, .is_float = true, .is_signed = true, .tolerance = 1e-5,
                   .epsilon = DBL_EPSILON, .least_normal = DBL_MIN, .greatest = DBL_MAX},
};

const DTypeInfo *dtype_info(DType dtype) { return &dtypes[dtype]; }

bool dtype_parse(const char *name, DType *out_dtype) {
  for (DType dtype = 0; dtype < (DType)DTYPE_COUNT; dtype++) {
    if (strcmp(dtypes[dtype].name, name) != 0) continue;
    *out_dtype = dtype;
    return true;
  }
  return false;
}

bool dtype_is_alike(DType a, DType b) { return strcmp(dtypes[a].mlir, dtypes[b].mlir) == 0; }

// f16 and bf16 differ only in how they share 15 bits between exponent and fraction.
static int fraction_bits(DType dtype) { return dtype == DTYPE_F16 ? 10 : 7; }

static inline float float_of_bits(uint32_t bits) {
  return (union {
           uint32_t bits;
           float value;
         }){bits}
      .value;
}

static inline double bf16_decode(uint16_t bits) { return float_of_bits((uint32_t)bits << 16); }

static inline double f16_decode(uint16_t bits) {
  uint32_t magnitude = bits & 0x7fffu, rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
  float size = magnitude < 0x400 ? (float)(int32_t)magnitude * 0x1p-24f
                                 : float_of_bits((magnitude << 13) + rebias);
  return bits & 0x8000 ? -size : size;
}

// Adding a power of two whose last place is that of the narrow type rounds to nearest even.
static inline double round_to_format(double value, const DTypeInfo *info) {
  union {
    double value;
    uint64_t bits;
  } binade = {value};
  binade.bits &= 0x7ff0000000000000;
  double power = binade.value > info->least_normal ? binade.value : info->least_normal;
  double shift = (power < 0x1p128 ? power : 0x1p128) * (0x1p52 * info->epsilon);
  double size = fabs(value) + shift - shift;
  return copysign(size > info->greatest ? INFINITY : size, value);
}

static uint16_t half_encode(double value, int fraction_width) {
  int top = 0x7fff >> fraction_width, bias = top / 2, infinity = top << fraction_width;
  if (isnan(value)) return (uint16_t)(infinity | 1 << (fraction_width - 1));
  int sign = signbit(value) ? 0x8000 : 0;
  int exponent = fabs(value) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(value);
  if (exponent > bias) return (uint16_t)(sign | infinity);
  // The leading one, and any carry from rounding, add to the exponent field.
  int significand = (int)rint(ldexp(fabs(value), fraction_width - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction_width) + significand));
}

static int64_t saturate(double value) {
  if (isnan(value)) return 0;
  return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

#define LOAD(type) \
  (*(type *)memcpy(&(type){0}, (const char *)data + index * sizeof(type), sizeof(type)))
#define STORE(type, value) memcpy((char *)data + index * sizeof(type), &(type){value}, sizeof(type))

double dtype_load_f64(DType dtype, const void *data, size_t index) {
  if (dtype == DTYPE_F32) return LOAD(float);
  if (dtype == DTYPE_F64) return LOAD(double);
  if (dtype == DTYPE_U64) return (double)LOAD(uint64_t);
  if (dtype == DTYPE_F16) return f16_decode(LOAD(uint16_t));
  if (dtype == DTYPE_BF16) return bf16_decode(LOAD(uint16_t));
  return (double)dtype_load_i64(dtype, data, index);
}

int64_t dtype_load_i64(DType dtype, const void *data, size_t index) {
  switch (dtype) {
    case DTYPE_BOOL: return LOAD(uint8_t) != 0;
    case DTYPE_I8: return LOAD(int8_t);
    case DTYPE_I16: return LOAD(int16_t);
    case DTYPE_I32: return LOAD(int32_t);
    case DTYPE_U8: return LOAD(uint8_t);
    case DTYPE_U16: return LOAD(uint16_t);
    case DTYPE_U32: return LOAD(uint32_t);
    case DTYPE_I64:
    case DTYPE_U64: return LOAD(int64_t);
    case DTYPE_F16:
    case DTYPE_BF16:
    case DTYPE_F32:
    case DTYPE_F64: break;
  }
  return saturate(dtype_load_f64(dtype, data, index));
}

void dtype_store_f64(DType dtype, void *data, size_t index, double value) {
  if (dtype == DTYPE_F32)
    STORE(float, (float)value);
  else if (dtype == DTYPE_F64)
    STORE(double, value);
  else if (dtypes[dtype].is_float)
    STORE(uint16_t, half_encode(value, fraction_bits(dtype)));
  else
    dtype_store_i64(dtype, data, index, dtype == DTYPE_BOOL ? value != 0 : saturate(value));
}

void dtype_store_i64(DType dtype, void *data, size_t index, int64_t value) {
  size_t size_bytes = dtypes[dtype].size_bytes;
  if (dtype == DTYPE_F32)
    STORE(float, (float)value);
  else if (dtypes[dtype].is_float)
    dtype_store_f64(dtype, data, index, (double)value);
  else if (dtype == DTYPE_BOOL)
    STORE(uint8_t, value != 0);
  else
    memcpy((char *)data + index * size_bytes, &value, size_bytes);
}

SIMD_FUNCTION void dtype_load_run(DType dtype, const void *data, int64_t first, int64_t stride,
                                  size_t count, double *out_values) {
#define LOAD_RUN(type, decode)                                               \
  do {                                                                       \
    typedef __typeof__(type) __attribute__((aligned(1), may_alias)) Element; \
    const Element *from = (const Element *)data + first;                     \
    if (stride == 1) {                                                       \
      SIMD_FOR(i, count) out_values[i] = decode(from[i]);                    \
    } else if (stride == 0) {                                                \
      double value = count ? decode(*from) : 0;                              \
      SIMD_FOR(i, count) out_values[i] = value;                              \
    } else {                                                                 \
      SIMD_FOR(i, count) out_values[i] = decode(from[(int64_t)i * stride]);  \
    }                                                                        \
  } while (0)
  switch (dtype) {
    case DTYPE_F16: LOAD_RUN(uint16_t, f16_decode); break;
    case DTYPE_BF16: LOAD_RUN(uint16_t, bf16_decode); break;
    case DTYPE_F32: LOAD_RUN(float, (double)); break;
    case DTYPE_F64: LOAD_RUN(double, (double)); break;
    case DTYPE_I8: LOAD_RUN(int8_t, (double)); break;
    default:
      for (size_t i = 0; i < count; i++)
        out_values[i] = dtype_load_f64(dtype, data, (size_t)(first + (int64_t)i * stride));
  }
}

SIMD_FUNCTION void dtype_round_run(DType dtype, double *values, size_t count) {
  DTypeInfo info = dtypes[dtype];
  if (dtype == DTYPE_F32) {
    SIMD_FOR(i, count) values[i] = (float)values[i];
  } else if (dtype != DTYPE_F64) {
    SIMD_FOR(i, count) values[i] = round_to_format(values[i], &info);
  }
}

double dtype_round(DType dtype, double value) {
  if (dtype_is_half(dtype)) return round_to_format(value, &dtypes[dtype]);
  uint64_t element = 0;
  dtype_store_f64(dtype, &element, 0, value);
  return dtype_load_f64(dtype, &element, 0);
}
