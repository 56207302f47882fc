// No function here comes from libm unless it is exact, so that a calibrated bound is the same on
// every processor.
#include "tank/interpret/scalar.h"

#include <math.h>
#include <string.h>

#include "tank/base/memory.h"
#include "tank/base/portable_math.h"
#include "tank/base/simd.h"
#include "tank/interpret/functions.h"

// How many of a word's high bits only repeat the sign of an element of `dtype`.
static int spare_bits(DType dtype) {
  const DTypeInfo *info = dtype_info(dtype);
  return info->is_float ? 0 : dtype == DTYPE_BOOL ? 63 : 64 - 8 * (int)info->size_bytes;
}

// Without a signed shift, which AVX2 lacks for 64 bits.
static inline int64_t sign_extend(uint64_t bits, int spare) {
  uint64_t kept = UINT64_MAX >> spare, sign = kept / 2 + 1;
  return (int64_t)(((bits & kept) ^ sign) - sign);
}

SIMD_FUNCTION void scalar_narrow(DType dtype, Word *words, size_t count) {
  int spare = spare_bits(dtype);
  if (!spare) return;
  SIMD_FOR(i, count) words[i].i = sign_extend((uint64_t)words[i].i, spare);
}

// Unlike C's, these two are defined for the most negative number over -1.
static int64_t quotient(int64_t a, int64_t b) { return b == -1 ? (int64_t)-(uint64_t)a : a / b; }
static int64_t remainder_of(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

static int64_t floor_quotient(int64_t a, int64_t b) {
  return quotient(a, b) - (remainder_of(a, b) && (a < 0) != (b < 0));
}

static int64_t ceiling_quotient(int64_t a, int64_t b) {
  return quotient(a, b) + (remainder_of(a, b) && (a < 0) == (b < 0));
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1, square = (uint64_t)base;
  for (uint64_t rest = (uint64_t)exponent; rest; rest >>= 1, square *= square)
    if (rest & 1) power *= square;
  return power;
}

// NaN wins, and -0 is less than +0.
static inline double maximum(double a, double b) {
  double of_equals = (Word){.i = (Word){.f = a}.i & (Word){.f = b}.i}.f;
  return a == b ? of_equals : isnan(a) || a > b ? a : b;
}

// The outcomes for which a predicate holds.
enum { LT = 1, EQ = 2, GT = 4, UNORDERED = 8 };

static inline int64_t compare_integers(Word a, Word b, int64_t predicate) {
  enum { FIRST_UNSIGNED = 6 };
  static const int outcomes[] = {EQ, LT | GT, LT, LT | EQ, GT, GT | EQ, LT, LT | EQ, GT, GT | EQ};
  int64_t flip = predicate >= FIRST_UNSIGNED ? INT64_MIN : 0, x = a.i ^ flip, y = b.i ^ flip;
  return (outcomes[predicate] & (x < y ? LT : x > y ? GT : EQ)) != 0;
}

// The predicates are false; eq, gt, ge, lt, le, ne and ord, which NaN fails; the first six again
// and uno, which NaN passes; and true.
static inline int64_t compare_floats(double a, double b, int64_t predicate) {
  static const int ordered[] = {0,  EQ, GT,      GT | EQ, LT,      LT | EQ, LT | GT, LT | EQ | GT,
                                EQ, GT, GT | EQ, LT,      LT | EQ, LT | GT, 0,       LT | EQ | GT};
  int64_t outcomes = ordered[predicate] | (predicate & UNORDERED);
  return (outcomes & (a < b ? LT : a > b ? GT : a == b ? EQ : UNORDERED)) != 0;
}

static int64_t truncate_to_signed(double value) { return dtype_load_i64(DTYPE_F64, &value, 0); }

static uint64_t truncate_to_unsigned(double value) {
  return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}

static int64_t reinterpret(Word word, const ScalarForm *form) {
  int64_t bits = word.i;
  if (dtype_info(form->from)->is_float) dtype_store_f64(form->from, &bits, 0, word.f);
  if (!dtype_info(form->to)->is_float) return bits;
  return (Word){.f = dtype_load_f64(form->to, &bits, 0)}.i;
}

static bool is_normal(double value, DType dtype) {
  return isfinite(value) && fabs(value) >= dtype_info(dtype)->least_normal;
}

#define F(expression) ((Word){.f = (expression)})
#define I(expression) ((Word){.i = sign_extend((uint64_t)(expression), result_spare)})
#define BITS(word) ((uint64_t)(word).i)
#define U(word) (BITS(word) & UINT64_MAX >> spare)

// clang-format off
#define SCALAR_OPS(X) \
  X(arith, addf, ROUNDED, MONOTONE, F(a.f + b.f)) \
  X(arith, subf, ROUNDED, MONOTONE, F(a.f - b.f)) \
  X(arith, mulf, ROUNDED, MONOTONE, F(a.f * b.f)) \
  X(arith, divf, QUOTIENT, EACH_SIGN, F(a.f / b.f)) \
  X(arith, remf, EXACT, IRREGULAR, F(fmod(a.f, b.f))) \
  X(arith, negf, EXACT, MONOTONE, F(-a.f)) \
  X(arith, maximumf, EXACT, MONOTONE, F(maximum(a.f, b.f))) \
  X(arith, minimumf, EXACT, MONOTONE, F(-maximum(-a.f, -b.f))) \
  X(arith, maxnumf, EXACT, MONOTONE, F(fmax(a.f, b.f))) \
  X(arith, minnumf, EXACT, MONOTONE, F(fmin(a.f, b.f))) \
  X(arith, cmpf, EXACT, COMPARISON, I(compare_floats(a.f, b.f, form->predicate))) \
  X(arith, addi, EXACT, IRREGULAR, I(BITS(a) + BITS(b))) \
  X(arith, subi, EXACT, IRREGULAR, I(BITS(a) - BITS(b))) \
  X(arith, muli, EXACT, IRREGULAR, I(BITS(a) * BITS(b))) \
  X(arith, divsi, EXACT, DIVISION, I(quotient(a.i, b.i))) \
  X(arith, divui, EXACT, DIVISION, I(U(a) / U(b))) \
  X(arith, floordivsi, EXACT, DIVISION, I(floor_quotient(a.i, b.i))) \
  X(arith, ceildivsi, EXACT, DIVISION, I(ceiling_quotient(a.i, b.i))) \
  X(arith, ceildivui, EXACT, DIVISION, I(U(a) / U(b) + (U(a) % U(b) != 0))) \
  X(arith, remsi, EXACT, DIVISION, I(remainder_of(a.i, b.i))) \
  X(arith, remui, EXACT, DIVISION, I(U(a) % U(b))) \
  X(arith, andi, EXACT, IRREGULAR, I(a.i & b.i)) \
  X(arith, ori, EXACT, IRREGULAR, I(a.i | b.i)) \
  X(arith, xori, EXACT, IRREGULAR, I(a.i ^ b.i)) \
  X(arith, shli, EXACT, IRREGULAR, I(U(b) < 64 ? BITS(a) << U(b) : 0)) \
  X(arith, shrui, EXACT, IRREGULAR, I(U(b) < 64 ? U(a) >> U(b) : 0)) \
  X(arith, shrsi, EXACT, IRREGULAR, I(a.i >> (U(b) < 64 ? U(b) : 63))) \
  X(arith, maxsi, EXACT, IRREGULAR, a.i > b.i ? a : b) \
  X(arith, minsi, EXACT, IRREGULAR, a.i < b.i ? a : b) \
  X(arith, maxui, EXACT, IRREGULAR, BITS(a) > BITS(b) ? a : b) \
  X(arith, minui, EXACT, IRREGULAR, BITS(a) < BITS(b) ? a : b) \
  X(arith, cmpi, EXACT, IRREGULAR, I(compare_integers(a, b, form->predicate))) \
  X(arith, extf, EXACT, MONOTONE, a) \
  X(arith, truncf, CONVERTED, MONOTONE, a) \
  X(arith, extsi, EXACT, IRREGULAR, a) \
  X(arith, extui, EXACT, IRREGULAR, I(U(a))) \
  X(arith, trunci, EXACT, IRREGULAR, I(a.i)) \
  X(arith, index_cast, EXACT, IRREGULAR, I(a.i)) \
  X(arith, index_castui, EXACT, IRREGULAR, I(U(a))) \
  X(arith, sitofp, CONVERTED, IRREGULAR, F((double)a.i)) \
  X(arith, uitofp, CONVERTED, IRREGULAR, F((double)U(a))) \
  X(arith, fptosi, EXACT, STEPS, I(truncate_to_signed(a.f))) \
  X(arith, fptoui, EXACT, STEPS, I(truncate_to_unsigned(a.f))) \
  X(arith, bitcast, EXACT, IRREGULAR, I(reinterpret(a, form))) \
  X(tensor, bitcast, EXACT, IRREGULAR, I(reinterpret(a, form))) \
  X(builtin, unrealized_conversion_cast, EXACT, IRREGULAR, I(reinterpret(a, form))) \
  X(math, absf, EXACT, EACH_SIGN, F(fabs(a.f))) \
  X(math, absi, EXACT, IRREGULAR, I(a.i < 0 ? -BITS(a) : BITS(a))) \
  X(math, acos, SERIES, MONOTONE, F(function_acos(a.f))) \
  X(math, acosh, SERIES, MONOTONE, F(function_acosh(a.f))) \
  X(math, asin, SERIES, MONOTONE, F(function_asin(a.f))) \
  X(math, asinh, SERIES, MONOTONE, F(function_asinh(a.f))) \
  X(math, atan, SERIES, MONOTONE, F(portable_atan2(a.f, 1))) \
  X(math, atan2, SERIES, EACH_SIGN, F(portable_atan2(a.f, b.f))) \
  X(math, atanh, SERIES, MONOTONE, F((portable_log1p(a.f) - portable_log1p(-a.f)) / 2)) \
  X(math, cbrt, POWER, MONOTONE, F(function_cbrt(a.f))) \
  X(math, ceil, EXACT, STEPS, F(ceil(a.f))) \
  X(math, clampf, EXACT, MONOTONE, F(maximum(-maximum(-a.f, -c.f), b.f))) \
  X(math, copysign, EXACT, EACH_SIGN, F(copysign(a.f, b.f))) \
  X(math, cos, SINE, WAVE, F(portable_cos(a.f))) \
  X(math, cosh, EXP, EACH_SIGN, F((portable_exp(a.f) + portable_exp(-a.f)) / 2)) \
  X(math, ctlz, EXACT, IRREGULAR, I(a.i ? __builtin_clzll(U(a)) - spare : 64 - spare)) \
  X(math, cttz, EXACT, IRREGULAR, I(a.i ? __builtin_ctzll(U(a)) : 64 - spare)) \
  X(math, ctpop, EXACT, IRREGULAR, I(__builtin_popcountll(U(a)))) \
  X(math, erf, SERIES, MONOTONE, F(function_erf(a.f))) \
  X(math, erfc, SERIES, MONOTONE, F(function_erfc(a.f))) \
  X(math, exp, EXP, MONOTONE, F(function_exp(a.f))) \
  X(math, exp2, EXP, MONOTONE, F(function_exp2(a.f))) \
  X(math, expm1, SERIES, MONOTONE, F(portable_expm1(a.f))) \
  X(math, floor, EXACT, STEPS, F(floor(a.f))) \
  X(math, fma, ROUNDED, MONOTONE, F(fma(a.f, b.f, c.f))) \
  X(math, fpowi, POWER, EACH_SIGN, F(portable_pow(a.f, (double)b.i))) \
  X(math, ipowi, EXACT, IRREGULAR, I(integer_power(a.i, b.i))) \
  X(math, isfinite, EXACT, MONOTONE, I(isfinite(a.f) != 0)) \
  X(math, isinf, EXACT, MONOTONE, I(isinf(a.f) != 0)) \
  X(math, isnan, EXACT, MONOTONE, I(isnan(a.f) != 0)) \
  X(math, isnormal, EXACT, IRREGULAR, I(is_normal(a.f, form->from))) \
  X(math, log, SERIES, MONOTONE, F(portable_log(a.f))) \
  X(math, log10, SERIES, MONOTONE, F(portable_log(a.f) / M_LN10)) \
  X(math, log1p, SERIES, MONOTONE, F(portable_log1p(a.f))) \
  X(math, log2, SERIES, MONOTONE, F(function_log2(a.f))) \
  X(math, powf, POWER, EACH_SIGN, F(portable_pow(a.f, b.f))) \
  X(math, round, EXACT, STEPS, F(round(a.f))) \
  X(math, roundeven, EXACT, STEPS, F(nearbyint(a.f))) \
  X(math, rsqrt, ROOT, EACH_SIGN, F(1 / sqrt(a.f))) \
  X(math, sin, SINE, WAVE, F(portable_sin(a.f))) \
  X(math, sinh, EXP, MONOTONE, F((portable_expm1(a.f) - portable_expm1(-a.f)) / 2)) \
  X(math, sqrt, ROOT, MONOTONE, F(sqrt(a.f))) \
  X(math, tan, TANGENT, IRREGULAR, F(portable_sin(a.f) / portable_cos(a.f))) \
  X(math, tanh, SERIES, MONOTONE, F(portable_tanh(a.f))) \
  X(math, trunc, EXACT, STEPS, F(trunc(a.f)))
// clang-format on

#define DEFINE(dialect, name, accuracy, monotonicity, expression)                                  \
  SIMD_FUNCTION static void dialect##_##name(const Word *as, const Word *bs, const Word *cs,       \
                                             size_t count, const ScalarForm *form, Word *result) { \
    int spare = spare_bits(form->from), result_spare = spare_bits(form->to);                       \
    SIMD_FOR(k, count)                                                                             \
    result[k].i = dialect##_##name##_one(as[k].i, bs[k].i, cs[k].i, form, spare, result_spare);    \
  }

// Words are passed as their bits, since the compiler does not vectorise unions.
#define DEFINE_ONE(dialect, name, accuracy, monotonicity, expression)                         \
  static inline int64_t dialect##_##name##_one(                                               \
      int64_t x, int64_t y, int64_t z, const ScalarForm *form, int spare, int result_spare) { \
    __attribute__((unused)) Word a = {.i = x}, b = {.i = y}, c = {.i = z};                    \
    return (expression).i;                                                                    \
  }
SCALAR_OPS(DEFINE_ONE)
SCALAR_OPS(DEFINE)

#define ROW(dialect, name, accuracy, monotonicity, expression) \
  {#dialect "." #name, dialect##_##name, ACCURACY_##accuracy, MONOTONICITY_##monotonicity},
static const ScalarOp scalar_ops[] = {SCALAR_OPS(ROW)};

const ScalarOp *scalar_find(const char *name) {
  for (size_t i = 0; i < COUNT_OF(scalar_ops); i++)
    if (strcmp(scalar_ops[i].name, name) == 0) return &scalar_ops[i];
  return NULL;
}
