#include "tank/interpret/rounding.h"

#include <math.h>

#include "tank/base/simd.h"

// The error of a result y for an operand x, in units of the type's epsilon:
//
//     |y| * (relative + relative_per_x * |x| + relative_per_log * |log2 y|)
//       + (absolute + absolute_per_x * |x|) * (1 + per_square * y^2)
//
// The figures follow "Precision of Individual Operations" in the Vulkan specification. It allows
// sin and cos an error of 2^-11, and the inverse functions 4096 units, which would hide real faults
// in any model that has them. Those get the error that it allows log. builtin.c has the exact
// allowances, for runs that ask for the driver's functions.
typedef struct {
  double relative, relative_per_x, relative_per_log, absolute, absolute_per_x, per_square;
} ErrorModel;

static const ErrorModel error_models[] = {
    [ACCURACY_QUOTIENT] = {.relative = 2.5},
    [ACCURACY_ROOT] = {.relative = 4.5},
    [ACCURACY_EXP] = {.relative = 3, .relative_per_x = 2},
    [ACCURACY_POWER] = {.relative = 7, .relative_per_log = 3},
    [ACCURACY_SINE] = {.absolute = 4, .absolute_per_x = 1},
    [ACCURACY_TANGENT] = {.absolute = 4, .absolute_per_x = 1, .per_square = 1},
    [ACCURACY_SERIES] = {.relative = 4, .absolute = 4},
};

// Within 1 of |log2 y|, from the exponent's bits.
static inline double binades_from_one(int64_t bits) {
  return fabs((Word){.i = (bits >> 52 & 0x7ff) | 0x4330000000000000}.f - (0x1p52 + 1023));
}

SIMD_FUNCTION void rounding_find_errors(const Operation *operation, const Word *operands,
                                        const Word *results, size_t count, double *out_errors) {
  ErrorModel model = error_models[operation->op->accuracy];
  double epsilon = dtype_info(rounding_type(operation->form.to))->epsilon;
  SIMD_FOR(i, count) {
    double x = fabs(operands[i].f) < 0x1p128 ? fabs(operands[i].f) : 0x1p128,
           y = fabs(results[i].f);
    double relative = model.relative + model.relative_per_x * x +
                      model.relative_per_log * binades_from_one(results[i].i);
    double error = epsilon * (y * relative + (model.absolute + model.absolute_per_x * x) *
                                                 (1 + model.per_square * y * y));
    out_errors[i] = error < INFINITY ? error : 0;  // Infinities and NaN are exact.
  }
}

// From -1 to 1.
static inline double hash_to_share(uint64_t hash) {
  return (Word){.i = (int64_t)(hash >> 12 | 0x4000000000000000)}.f - 3;
}

// Moves each result by up to its error. A part of the move is the same for all, since a real
// function's errors are biased. A result that is exactly an f32, such as exp(0), is not moved.
SIMD_FUNCTION static void perturb(uint64_t seed, const double *errors, size_t count,
                                  Word *results) {
  double bias = hash_to_share(arithmetic_hash(seed)) / 2;
  SIMD_FOR(i, count) {
    double exact = results[i].f;
    double share = bias + hash_to_share(arithmetic_hash((uint64_t)results[i].i ^ seed)) / 2;
    results[i].f = (float)exact == exact ? exact : exact + share * errors[i];
  }
}

// From seed 2 on, a result may round to either neighbour, as Vulkan allows. Without this, values
// that depend on no sum would round the same way for every seed, and more samples would add no
// information.
static void dither(uint64_t seed, DType dtype, size_t count, Word *results) {
  for (size_t i = 0; seed >= 2 && i < count; i++) {
    double exact = results[i].f,
           share = hash_to_share(arithmetic_hash((uint64_t)results[i].i + seed));
    double moved = exact * (1 + share * dtype_info(dtype)->epsilon / 4);
    if (dtype_round(dtype, exact) != exact && fabs(moved) <= dtype_info(dtype)->greatest)
      results[i].f = moved;
  }
}

SIMD_FUNCTION static void flush_denormals(DType dtype, size_t count, Word *results) {
  double least = dtype_info(rounding_type(dtype))->least_normal;
  SIMD_FOR(i, count) results[i].f *= fabs(results[i].f) < least ? 0 : 1;
}

void rounding_apply(const Arithmetic *arithmetic, const Operation *operation, const Word *operands,
                    size_t count, Word *results) {
  Accuracy accuracy = operation->op->accuracy;
  DType dtype = operation->form.to;
  if (accuracy == ACCURACY_EXACT || arithmetic->precision == PRECISION_UNROUNDED ||
      (arithmetic->precision == PRECISION_F64 && accuracy != ACCURACY_CONVERTED) ||
      (operation->feeds_sum && arithmetic_fuses(arithmetic)))
    return;
  if (arithmetic->precision == PRECISION_DEVICE && rounding_is_inexact(operation)) {
    double errors[MAX_LANES];
    rounding_find_errors(operation, operands, results, count, errors);
    perturb(arithmetic_hash(arithmetic->seed + 1) + accuracy, errors, count, results);
  }
  if (arithmetic->precision == PRECISION_DEVICE && dtype_is_half(dtype))
    dither(arithmetic->seed, dtype, count, results);
  if (arithmetic_flushes(arithmetic)) flush_denormals(dtype, count, results);
  dtype_round_run(dtype, &results->f, count);
}

static double add_in_order(DType dtype, double sum, const double *terms, size_t count) {
  if (dtype == DTYPE_F32) {
    float narrow = (float)sum;
    for (size_t i = 0; i < count; i++) narrow += (float)terms[i];
    return narrow;
  }
  for (size_t i = 0; i < count; i++)
    sum = dtype == DTYPE_F64 ? sum + terms[i] : dtype_round(dtype, sum + terms[i]);
  return sum;
}

double rounding_sum(const Arithmetic *arithmetic, DType dtype, double start, const double *terms,
                    size_t count) {
  DType accumulator = arithmetic_rounds(arithmetic) ? dtype : DTYPE_F64;
  size_t first = arithmetic_term(arithmetic, 0, count);
  double part = add_in_order(accumulator, start, terms + first, count - first);
  return add_in_order(accumulator, part, terms, first);
}
