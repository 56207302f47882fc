#include "tank/interpret/scalar.h"

#include <math.h>
#include <string.h>

#include "tank/memory.h"

int scalar_spare_bits(DType dtype) {
  const DTypeInfo *info = dtype_info(dtype);
  return info->is_float ? 0 : dtype == DTYPE_BOOL ? 63 : 64 - 8 * (int)info->size_bytes;
}

static int width(const ScalarForm *form) { return 64 - scalar_spare_bits(form->from); }

static uint64_t without_sign(Word word, const ScalarForm *form) {
  return (uint64_t)word.i & (UINT64_MAX >> scalar_spare_bits(form->from));
}

// Unlike C's, these two are defined for the most negative number over -1.
static int64_t quotient(int64_t a, int64_t b) { return b == -1 ? (int64_t)-(uint64_t)a : a / b; }
static int64_t left_over(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

static int64_t floor_quotient(int64_t a, int64_t b) {
  return quotient(a, b) - (left_over(a, b) && (a < 0) != (b < 0));
}

static int64_t ceiling_quotient(int64_t a, int64_t b) {
  return quotient(a, b) + (left_over(a, b) && (a < 0) == (b < 0));
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1, square = (uint64_t)base;
  for (uint64_t rest = (uint64_t)exponent; rest; rest >>= 1, square *= square)
    if (rest & 1) power *= square;
  return power;
}

// NaN wins, and -0 is less than +0.
static double maximum(double a, double b) {
  return isnan(a) || a > b || (a == b && signbit(b)) ? a : b;
}

static bool compare_integers(Word a, Word b, const ScalarForm *form) {
  uint64_t x = (uint64_t)a.i, y = (uint64_t)b.i;  // Extending the sign keeps the unsigned order.
  const bool by_predicate[] = {a.i == b.i, a.i != b.i, (a.i < b.i), a.i <= b.i, (a.i > b.i),
                               a.i >= b.i, (x < y),    x <= y,      (x > y),    x >= y};
  return by_predicate[form->predicate];
}

// The predicates are false; eq, gt, ge, lt, le, ne and ord, which NaN fails; the first six again
// and uno, which NaN passes; and true.
static bool compare_floats(double a, double b, int64_t predicate) {
  if (isnan(a) || isnan(b)) return predicate >= 8;
  const bool by_predicate[] = {false, a == b, (a > b), a >= b, (a < b), a <= b, a != b};
  return predicate == 7 || predicate == 15 || by_predicate[predicate % 7];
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
  double least = dtype == DTYPE_F64 ? 0x1p-1022 : dtype == DTYPE_F16 ? 0x1p-14 : 0x1p-126;
  return isfinite(value) && fabs(value) >= least;
}

#define F(expression) ((Word){.f = (expression)})
#define I(expression) ((Word){.i = (int64_t)(expression)})
#define U(word) without_sign(word, form)
#define BITS(word) ((uint64_t)(word).i)

// clang-format off
#define SCALAR_OPS(X) \
  X(arith, addf, PLAIN, F(a.f + b.f)) \
  X(arith, subf, PLAIN, F(a.f - b.f)) \
  X(arith, mulf, PLAIN, F(a.f * b.f)) \
  X(arith, divf, PLAIN, F(a.f / b.f)) \
  X(arith, remf, PLAIN, F(fmod(a.f, b.f))) \
  X(arith, negf, PLAIN, F(-a.f)) \
  X(arith, maximumf, PLAIN, F(maximum(a.f, b.f))) \
  X(arith, minimumf, PLAIN, F(-maximum(-a.f, -b.f))) \
  X(arith, maxnumf, PLAIN, F(fmax(a.f, b.f))) \
  X(arith, minnumf, PLAIN, F(fmin(a.f, b.f))) \
  X(arith, cmpf, PLAIN, I(compare_floats(a.f, b.f, form->predicate))) \
  X(arith, addi, PLAIN, I(BITS(a) + BITS(b))) \
  X(arith, subi, PLAIN, I(BITS(a) - BITS(b))) \
  X(arith, muli, PLAIN, I(BITS(a) * BITS(b))) \
  X(arith, divsi, DIVIDES, I(quotient(a.i, b.i))) \
  X(arith, divui, DIVIDES, I(U(a) / U(b))) \
  X(arith, floordivsi, DIVIDES, I(floor_quotient(a.i, b.i))) \
  X(arith, ceildivsi, DIVIDES, I(ceiling_quotient(a.i, b.i))) \
  X(arith, ceildivui, DIVIDES, I(U(a) / U(b) + (U(a) % U(b) != 0))) \
  X(arith, remsi, DIVIDES, I(left_over(a.i, b.i))) \
  X(arith, remui, DIVIDES, I(U(a) % U(b))) \
  X(arith, andi, PLAIN, I(a.i & b.i)) \
  X(arith, ori, PLAIN, I(a.i | b.i)) \
  X(arith, xori, PLAIN, I(a.i ^ b.i)) \
  X(arith, shli, PLAIN, I(U(b) < 64 ? BITS(a) << U(b) : 0)) \
  X(arith, shrui, PLAIN, I(U(b) < 64 ? U(a) >> U(b) : 0)) \
  X(arith, shrsi, PLAIN, I(a.i >> (U(b) < 64 ? U(b) : 63))) \
  X(arith, maxsi, PLAIN, a.i > b.i ? a : b) \
  X(arith, minsi, PLAIN, a.i < b.i ? a : b) \
  X(arith, maxui, PLAIN, BITS(a) > BITS(b) ? a : b) \
  X(arith, minui, PLAIN, BITS(a) < BITS(b) ? a : b) \
  X(arith, cmpi, PLAIN, I(compare_integers(a, b, form))) \
  X(arith, extf, PLAIN, a) \
  X(arith, truncf, CONVERTS, a) \
  X(arith, extsi, PLAIN, a) \
  X(arith, extui, PLAIN, I(U(a))) \
  X(arith, trunci, PLAIN, a) \
  X(arith, index_cast, PLAIN, a) \
  X(arith, index_castui, PLAIN, I(U(a))) \
  X(arith, sitofp, CONVERTS, F((double)a.i)) \
  X(arith, uitofp, CONVERTS, F((double)U(a))) \
  X(arith, fptosi, PLAIN, I(truncate_to_signed(a.f))) \
  X(arith, fptoui, PLAIN, I(truncate_to_unsigned(a.f))) \
  X(arith, bitcast, PLAIN, I(reinterpret(a, form))) \
  X(tensor, bitcast, PLAIN, I(reinterpret(a, form))) \
  X(builtin, unrealized_conversion_cast, PLAIN, I(reinterpret(a, form))) \
  X(math, absf, PLAIN, F(fabs(a.f))) \
  X(math, absi, PLAIN, I(a.i < 0 ? -BITS(a) : BITS(a))) \
  X(math, acos, PLAIN, F(acos(a.f))) \
  X(math, acosh, PLAIN, F(acosh(a.f))) \
  X(math, asin, PLAIN, F(asin(a.f))) \
  X(math, asinh, PLAIN, F(asinh(a.f))) \
  X(math, atan, PLAIN, F(atan(a.f))) \
  X(math, atan2, PLAIN, F(atan2(a.f, b.f))) \
  X(math, atanh, PLAIN, F(atanh(a.f))) \
  X(math, cbrt, PLAIN, F(cbrt(a.f))) \
  X(math, ceil, PLAIN, F(ceil(a.f))) \
  X(math, clampf, PLAIN, F(maximum(-maximum(-a.f, -c.f), b.f))) \
  X(math, copysign, PLAIN, F(copysign(a.f, b.f))) \
  X(math, cos, PLAIN, F(cos(a.f))) \
  X(math, cosh, PLAIN, F(cosh(a.f))) \
  X(math, ctlz, PLAIN, I(a.i ? __builtin_clzll(U(a)) + width(form) - 64 : width(form))) \
  X(math, cttz, PLAIN, I(a.i ? __builtin_ctzll(U(a)) : width(form))) \
  X(math, ctpop, PLAIN, I(__builtin_popcountll(U(a)))) \
  X(math, erf, PLAIN, F(erf(a.f))) \
  X(math, erfc, PLAIN, F(erfc(a.f))) \
  X(math, exp, PLAIN, F(exp(a.f))) \
  X(math, exp2, PLAIN, F(exp2(a.f))) \
  X(math, expm1, PLAIN, F(expm1(a.f))) \
  X(math, floor, PLAIN, F(floor(a.f))) \
  X(math, fma, PLAIN, F(fma(a.f, b.f, c.f))) \
  X(math, fpowi, PLAIN, F(pow(a.f, (double)b.i))) \
  X(math, ipowi, PLAIN, I(integer_power(a.i, b.i))) \
  X(math, isfinite, PLAIN, I(isfinite(a.f) != 0)) \
  X(math, isinf, PLAIN, I(isinf(a.f) != 0)) \
  X(math, isnan, PLAIN, I(isnan(a.f) != 0)) \
  X(math, isnormal, PLAIN, I(is_normal(a.f, form->from))) \
  X(math, log, PLAIN, F(log(a.f))) \
  X(math, log10, PLAIN, F(log10(a.f))) \
  X(math, log1p, PLAIN, F(log1p(a.f))) \
  X(math, log2, PLAIN, F(log2(a.f))) \
  X(math, powf, PLAIN, F(pow(a.f, b.f))) \
  X(math, round, PLAIN, F(round(a.f))) \
  X(math, roundeven, PLAIN, F(nearbyint(a.f))) \
  X(math, rsqrt, PLAIN, F(1 / sqrt(a.f))) \
  X(math, sin, PLAIN, F(sin(a.f))) \
  X(math, sinh, PLAIN, F(sinh(a.f))) \
  X(math, sqrt, PLAIN, F(sqrt(a.f))) \
  X(math, tan, PLAIN, F(tan(a.f))) \
  X(math, tanh, PLAIN, F(tanh(a.f))) \
  X(math, trunc, PLAIN, F(trunc(a.f)))
// clang-format on

#define DEFINE(dialect, name, trait, result) \
  static Word dialect##_##name(Word a, Word b, Word c, const ScalarForm *form) { return result; }
SCALAR_OPS(DEFINE)

#define ROW(dialect, name, trait, result) {#dialect "." #name, dialect##_##name, SCALAR_##trait},
static const ScalarOp scalar_ops[] = {SCALAR_OPS(ROW)};

const ScalarOp *scalar_find(const char *name) {
  for (size_t i = 0; i < COUNT_OF(scalar_ops); i++)
    if (strcmp(scalar_ops[i].name, name) == 0) return &scalar_ops[i];
  return NULL;
}
