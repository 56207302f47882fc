// "Precision of GLSL.std.450 Instructions" in the Vulkan specification gives some functions a
// number, and has the others inherit their error from a formula. Both are written out here.
#include "tank/interpret/builtin.h"

#include <float.h>
#include <string.h>

#include "tank/base/memory.h"
#include "tank/base/portable_math.h"
#include "tank/interpret/arithmetic.h"
#include "tank/interpret/functions.h"

// An exact value, and how far from it a driver's may be.
typedef struct {
  double value, error;
} Estimate;

static Estimate exactly(double value) { return (Estimate){value}; }

// For operands that go to tank's own function.
static const Estimate not_builtin;

// `error` comes from the operands. The operation itself adds `ulps` units in the last place.
static Estimate off_by(double ulps, double value, double error) {
  double binade = (Word){.i = (Word){.f = fabs(value) + error}.i & 0x7ff0000000000000}.f;
  return (Estimate){value, error + ulps * FLT_EPSILON * fmax(binade, FLT_MIN)};
}

// ---- Arithmetic. A correctly rounded result may be either neighbour of the exact one.

static Estimate sum(Estimate a, Estimate b) {
  return off_by(1, a.value + b.value, a.error + b.error);
}

static Estimate scaled(double power_of_two, Estimate a) {
  return (Estimate){power_of_two * a.value, fabs(power_of_two) * a.error};
}

static Estimate difference(Estimate a, Estimate b) { return sum(a, scaled(-1, b)); }

static Estimate product(Estimate a, Estimate b) {
  return off_by(1, a.value * b.value,
                fabs(a.value) * b.error + fabs(b.value) * a.error + a.error * b.error);
}

static Estimate quotient(Estimate a, Estimate b) {
  double value = a.value / b.value;
  return off_by(2.5, value, (a.error + fabs(value) * b.error) / fmax(fabs(b.value) - b.error, 0));
}

// ---- The functions whose error Vulkan gives as a number

// `unit` is the natural logarithm of the base, here and in the next.
static Estimate exponential(double unit, Estimate x) {
  double value = function_exp(unit * x.value);
  double error = x.error > 0 ? value * portable_expm1(unit * x.error) : 0;
  return off_by(3 + 2 * (fabs(x.value) + x.error), value, error);
}

static Estimate logarithm(double unit, Estimate x) {
  double value = portable_log(x.value) / unit;
  double error = x.error > 0 ? -portable_log1p(-x.error / x.value) / unit : 0;
  bool may_be_near_one = x.value + x.error >= 0.5 && x.value - x.error <= 2;
  return may_be_near_one ? (Estimate){value, error + 0x1p-21} : off_by(3, value, error);
}

static Estimate of_exp(Estimate x) { return exponential(1, x); }
static Estimate of_exp2(Estimate x) { return exponential(M_LN2, x); }
static Estimate of_log(Estimate x) { return logarithm(1, x); }
static Estimate of_log2(Estimate x) { return logarithm(M_LN2, x); }

static Estimate of_rsqrt(Estimate x) {
  double value = 1 / sqrt(x.value);
  return off_by(2, value, 1 / sqrt(x.value - x.error) - value);
}

// Vulkan's figure holds in [-pi, pi]. tank's reduction to that range adds a little.
static Estimate wave(double value, Estimate x) {
  return (Estimate){value, 0x1p-11 + (fabs(x.value) > M_PI ? 0x1p-20 : 0)};
}

static Estimate of_sin(Estimate x) { return wave(portable_sin(x.value), x); }
static Estimate of_cos(Estimate x) { return wave(portable_cos(x.value), x); }

// The angle is furthest off at a corner of the operands' ranges.
static Estimate of_atan2(Estimate y, Estimate x) {
  double value = portable_atan2(y.value, x.value), error = 0;
  for (int corner = 0; x.error + y.error > 0 && corner < 4; corner++)
    error = fmax(error, fabs(portable_atan2(y.value + (corner & 1 ? y.error : -y.error),
                                            x.value + (corner & 2 ? x.error : -x.error)) -
                             value));
  return off_by(4096, value, error);
}

static Estimate of_atan(Estimate x) { return of_atan2(x, exactly(1)); }

// ---- Those whose error is that of a formula

// The root is monotone, so the effect of x's error can be added to the root's own error.
static Estimate of_sqrt(Estimate x) {
  Estimate root = quotient(exactly(1), of_rsqrt(exactly(x.value + x.error)));
  double value = sqrt(x.value);
  return (Estimate){value, root.error + (value - sqrt(fmax(x.value - x.error, 0)))};
}

static Estimate of_pow(Estimate x, Estimate y) {
  if (!(x.value >= FLT_MIN && fabs(y.value) <= 1024)) return not_builtin;
  return of_exp2(product(y, of_log2(x)));
}

static Estimate of_tan(Estimate x) {
  Estimate cosine = of_cos(x);
  return fabs(cosine.value) > 0x1p-7 ? quotient(of_sin(x), cosine) : not_builtin;
}

// sqrt(1 - x^2).
static Estimate circle_height(Estimate x) { return of_sqrt(difference(exactly(1), product(x, x))); }

static Estimate of_asin(Estimate x) {
  return fabs(x.value) < 1 ? of_atan2(x, circle_height(x)) : not_builtin;
}

static Estimate of_acos(Estimate x) {
  return fabs(x.value) < 1 ? of_atan2(circle_height(x), x) : not_builtin;
}

static Estimate of_sinh(Estimate x) {
  return scaled(0.5, difference(of_exp(x), of_exp(scaled(-1, x))));
}

static Estimate of_cosh(Estimate x) { return scaled(0.5, sum(of_exp(x), of_exp(scaled(-1, x)))); }

static Estimate of_tanh(Estimate x) {
  return fabs(x.value) <= 43 ? quotient(of_sinh(x), of_cosh(x)) : not_builtin;
}

static Estimate of_asinh(Estimate x) {
  return x.value >= -8 ? of_log(sum(x, of_sqrt(sum(product(x, x), exactly(1))))) : not_builtin;
}

static Estimate of_acosh(Estimate x) {
  return x.value > 1 ? of_log(sum(x, of_sqrt(difference(product(x, x), exactly(1))))) : not_builtin;
}

static Estimate of_atanh(Estimate x) {
  return scaled(0.5, of_log(quotient(sum(exactly(1), x), difference(exactly(1), x))));
}

// GLSL has no erf. tank's is 1 - e^p(x), and its polynomial p costs 6 units of the result.
static Estimate of_erf(Estimate x) {
  double value = function_erf(x.value);
  if (!(fabs(x.value) >= 0x1p-10 && fabs(x.value) <= 4)) return not_builtin;
  return off_by(6 + 1, value, of_exp(exactly(portable_log(1 - fabs(value)))).error);
}

// ---- The table

struct BuiltinFunction {
  const char *name;
  Estimate (*unary)(Estimate x);
  Estimate (*binary)(Estimate a, Estimate b);
  bool takes_integer;  // As its second operand.
};

static const BuiltinFunction functions[] = {
    {"math.acos", of_acos},
    {"math.acosh", of_acosh},
    {"math.asin", of_asin},
    {"math.asinh", of_asinh},
    {"math.atan", of_atan},
    {"math.atan2", .binary = of_atan2},
    {"math.atanh", of_atanh},
    {"math.cos", of_cos},
    {"math.cosh", of_cosh},
    {"math.erf", of_erf},
    {"math.exp", of_exp},
    {"math.exp2", of_exp2},
    {"math.fpowi", .binary = of_pow, .takes_integer = true},
    {"math.log", of_log},
    {"math.log2", of_log2},
    {"math.powf", .binary = of_pow},
    {"math.rsqrt", of_rsqrt},
    {"math.sin", of_sin},
    {"math.sinh", of_sinh},
    {"math.sqrt", of_sqrt},
    {"math.tan", of_tan},
    {"math.tanh", of_tanh},
};

const BuiltinFunction *builtin_find(const ScalarOp *op, DType dtype) {
  for (size_t i = 0; op && dtype != DTYPE_F64 && i < COUNT_OF(functions); i++)
    if (strcmp(functions[i].name, op->name) == 0) return &functions[i];
  return NULL;
}

double builtin_error(const BuiltinFunction *function, Word a, Word b) {
  double second = function->takes_integer ? (double)b.i : b.f;
  if (!isfinite(a.f) || (function->binary && !isfinite(second))) return 0;
  Estimate result = function->binary ? function->binary(exactly(a.f), exactly(second))
                                     : function->unary(exactly(a.f));
  // Exact results that underflow, as a softmax's masked ones do, come from tank's own function.
  bool is_negligible = fabs(result.value) + result.error < FLT_MIN;
  return fabs(result.value) <= FLT_MAX && isfinite(result.error) && !is_negligible ? result.error
                                                                                   : 0;
}

// A real function's errors may lean one way, follow the result's sign, wander slowly, or change
// from each result to the next.
static bool errs_upward(uint64_t seed, uint64_t salt, Word result) {
  enum { COARSE_BITS = 49 };  // Without these, a result keeps three bits of its fraction.
  if (seed < 2) return seed == 0 || result.f < 0;
  uint64_t key = (uint64_t)result.i >> (seed % 2 ? COARSE_BITS : 0);
  return arithmetic_hash(arithmetic_hash(key) ^ salt) >> 63;
}

void builtin_perturb(const BuiltinFunction *function, uint64_t seed, const Word *a, const Word *b,
                     size_t count, Word *results) {
  uint64_t salt = arithmetic_hash(seed * COUNT_OF(functions) + (uint64_t)(function - functions));
  for (size_t i = 0; i < count; i++) {
    double error = builtin_error(function, a[i], b[i]);
    if (error > 0) results[i].f += errs_upward(seed, salt, results[i]) ? error : -error;
  }
}
