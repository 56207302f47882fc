#include "tank/interpret/interval.h"

#include <string.h>

#include "tank/base/simd.h"

// tank's functions are made of several of the driver's operations, and get this many times the
// error that one built-in function may have.
enum { FUNCTION_MARGIN = 4 };

static inline double least(double a, double b) { return a < b ? a : b; }
static inline double most(double a, double b) { return a > b ? a : b; }

static void make_interval(Lanes *lanes, size_t count) {
  if (!lanes->is_interval) memcpy(lanes->high, lanes->low, count * sizeof(Word));
  lanes->is_interval = true;
}

void interval_set_unbounded(Lanes *lanes, size_t count, size_t lane, DType dtype) {
  make_interval(lanes, count);
  bool is_float = dtype_info(dtype)->is_float;
  lanes->low[lane] = is_float ? (Word){.f = -INFINITY} : (Word){.i = 0};
  lanes->high[lane] = is_float ? (Word){.f = INFINITY} : (Word){.i = -1};
}

SIMD_FUNCTION void interval_admit_flushing(Lanes *lanes, size_t count, DType dtype) {
  if (lanes->is_interval || !dtype_info(dtype)->is_float) return;
  double normal = dtype_info(rounding_type(dtype))->least_normal;
  int64_t denormal_count = 0;
#pragma omp simd reduction(+ : denormal_count)
  for (size_t i = 0; i < count; i++)
    denormal_count += (fabs(lanes->low[i].f) < normal) & (lanes->low[i].f != 0);
  if (!denormal_count) return;
  make_interval(lanes, count);
  for (size_t i = 0; i < count; i++)
    if (fabs(lanes->low[i].f) < normal && lanes->low[i].f != 0)
      (lanes->low[i].f > 0 ? lanes->low : lanes->high)[i].f = 0;
}

// ---- The exact results

// Whether some operand has more than one value in the lane.
static bool lane_varies(const Lanes *const operands[3], size_t lane) {
  return !lane_is_known(operands[0], lane) || !lane_is_known(operands[1], lane) ||
         !lane_is_known(operands[2], lane);
}

// The values of one operand at which the result may have its extremes.
typedef struct {
  const Word *points[4];
  size_t count;
  Word zeros[2][MAX_LANES];
} Samples;

SIMD_FUNCTION static bool reaches_zero(const Lanes *lanes, size_t count) {
  const Word *low = lanes->low, *high = lanes_high(lanes);
  int64_t found = 0;
#pragma omp simd reduction(+ : found)
  for (size_t i = 0; i < count; i++) found += (low[i].f <= 0) & (high[i].f >= 0);
  return found;
}

// A device need not keep the sign of a zero, so a range that has one zero has both.
static void choose_samples(Monotonicity monotonicity, const Lanes *operand, size_t count,
                           Samples *samples) {
  samples->count = 0;
  samples->points[samples->count++] = operand->low;
  if (operand->is_interval) samples->points[samples->count++] = operand->high;
  if (monotonicity != MONOTONICITY_EACH_SIGN || !reaches_zero(operand, count)) return;
  for (size_t i = 0; i < count; i++) {
    double low = operand->low[i].f, high = lanes_high(operand)[i].f;
    samples->zeros[0][i].f = low <= 0 && high >= 0 ? -0.0 : low;
    samples->zeros[1][i].f = low <= 0 && high >= 0 ? 0.0 : high;
  }
  samples->points[samples->count++] = samples->zeros[0];
  samples->points[samples->count++] = samples->zeros[1];
}

// Widens `result` to include these intervals. An interval stays NaN only if all its values are NaN;
// a mix of NaN and numbers makes it unbounded.
SIMD_FUNCTION static void include_floats(const Word *lows, const Word *highs, size_t count,
                                         Lanes *result) {
  Word *low = result->low, *high = result->high;
  SIMD_FOR(i, count) {
    double from = lows[i].f, to = highs[i].f, old_from = low[i].f, old_to = high[i].f;
    bool is_mixed = (from != from) != (old_from != old_from);
    low[i].f = is_mixed ? -INFINITY : least(from, old_from);
    high[i].f = is_mixed ? INFINITY : most(to, old_to);
  }
}

static void include(DType dtype, const Word *lows, const Word *highs, size_t count, Lanes *result) {
  make_interval(result, count);
  if (dtype_info(dtype)->is_float)
    include_floats(lows, highs, count, result);
  else
    for (size_t i = 0; i < count; i++)
      if (lows[i].i != result->low[i].i || highs[i].i != result->high[i].i)
        interval_set_unbounded(result, count, i, dtype);
}

static void span_corners(const Operation *operation, const Lanes *const operands[3], size_t count,
                         Lanes *result) {
  Samples samples[3];
  for (size_t k = 0; k < 3; k++)
    choose_samples(k < operation->float_count ? operation->op->monotonicity : MONOTONICITY_MONOTONE,
                   operands[k], count, &samples[k]);
  Word values[MAX_LANES];
  size_t a = samples[0].count, b = samples[1].count;
  for (size_t corner = 1; corner < a * b * samples[2].count; corner++) {
    operation->op->run(samples[0].points[corner % a], samples[1].points[corner / a % b],
                       samples[2].points[corner / a / b], count, &operation->form, values);
    include(operation->form.to, values, values, count, result);
  }
}

SIMD_FUNCTION static bool has_unbounded(const Lanes *lanes, size_t count) {
  int64_t found = 0;
#pragma omp simd reduction(+ : found)
  for (size_t i = 0; i < count; i++)
    found += (lanes->low[i].f == -INFINITY) & (lanes->high[i].f == INFINITY);
  return found;
}

static bool lanes_overlap(const Lanes *a, const Lanes *b, size_t lane) {
  return a->low[lane].f <= lanes_high(b)[lane].f && b->low[lane].f <= lanes_high(a)[lane].f;
}

// A negative base has powers only at whole exponents, and only a base of 1 has one at NaN.
static bool has_powers_between_corners(const Operation *operation, const Lanes *const operands[3],
                                       size_t lane) {
  if (operation->float_count < 2) return !lane_is_known(operands[1], lane);
  double low = operands[0]->low[lane].f, high = lanes_high(operands[0])[lane].f;
  if (isnan(operands[1]->low[lane].f)) return low < 1 && high > 1;
  return low <= 0 && !lane_is_known(operands[1], lane);
}

// Widens `result`, which holds the operation at the operands' lower ends, to all their values.
static void span(const Operation *operation, const Lanes *const operands[3], size_t count,
                 Lanes *result) {
  Monotonicity monotonicity = operation->op->monotonicity;
  DType dtype = operation->form.to;
  bool is_irregular =
      monotonicity == MONOTONICITY_IRREGULAR || monotonicity == MONOTONICITY_DIVISION;
  if (!is_irregular) span_corners(operation, operands, count, result);
  for (size_t i = 0; (is_irregular || monotonicity == MONOTONICITY_COMPARISON) && i < count; i++)
    if (lane_varies(operands, i) && (is_irregular || lanes_overlap(operands[0], operands[1], i)))
      interval_set_unbounded(result, count, i, dtype);
  for (size_t i = 0; operation->op->accuracy == ACCURACY_POWER && i < count; i++)
    if (has_powers_between_corners(operation, operands, i))
      interval_set_unbounded(result, count, i, dtype);
  for (size_t i = 0; monotonicity == MONOTONICITY_WAVE && i < count; i++) {
    double width = operands[0]->high[i].f - operands[0]->low[i].f;
    result->low[i].f -= width * width / 8;
    result->high[i].f += width * width / 8;
  }
  for (size_t k = 0; k < 3; k++) {
    if (!operands[k]->is_interval || !has_unbounded(operands[k], count)) continue;
    for (size_t i = 0; i < count; i++)
      if (interval_is_unbounded(operands[k]->low[i].f, operands[k]->high[i].f))
        interval_set_unbounded(result, count, i, dtype);
  }
}

// ---- Rounding

// Moves one end of each interval outward by the operation's error. `side` is -1 for the lower end,
// and 1 for the upper.
SIMD_FUNCTION static void add_errors(const Operation *operation, const Word *operands, double side,
                                     size_t count, Word *ends) {
  double errors[MAX_LANES];
  rounding_find_errors(operation, operands, ends, count, errors);
  SIMD_FOR(i, count) ends[i].f += side * FUNCTION_MARGIN * errors[i];
}

// Rounds an interval's `end` to an f32, toward its inside. A driver's function gives only f32
// values, so none is lost, and round_outward then leaves the end as it is.
static double round_inward(double side, double end) {
  float nearest = (float)end;
  if (!isnormal(nearest)) return end;
  return side * nearest > side * end ? nextafterf(nearest, (float)-side * INFINITY) : nearest;
}

// The driver's functions get what Vulkan permits and no margin, at the worst corner of the
// operands' ranges. Where a corner goes to tank's own function, that error counts too.
static void add_builtin_errors(const Operation *operation, const Lanes *const operands[3],
                               size_t count, Lanes *result) {
  double own_errors[2][MAX_LANES];
  rounding_find_errors(operation, operands[0]->low, result->low, count, own_errors[0]);
  rounding_find_errors(operation, lanes_high(operands[0]), result->high, count, own_errors[1]);
  for (size_t i = 0; i < count; i++) {
    double error = 0, own_margin = 0;
    for (int a = 0; a <= !lane_is_known(operands[0], i); a++) {
      for (int b = 0; b <= !lane_is_known(operands[1], i); b++) {
        double permitted =
            builtin_error(operation->builtin, (a ? operands[0]->high : operands[0]->low)[i],
                          (b ? operands[1]->high : operands[1]->low)[i]);
        error = most(error, permitted);
        if (permitted == 0) own_margin = FUNCTION_MARGIN;
      }
    }
    result->low[i].f =
        round_inward(-1, result->low[i].f - most(error, own_margin * own_errors[0][i]));
    result->high[i].f =
        round_inward(1, result->high[i].f + most(error, own_margin * own_errors[1][i]));
  }
}

// A device may round an f32 or f64 either way, or flush it. The exact value stays inside, since a
// fused multiply-add uses it.
SIMD_FUNCTION static void round_outward(DType dtype, double side, size_t count, double *ends) {
  DTypeInfo info = *dtype_info(dtype);
  double exact_step = dtype == DTYPE_F32 ? 0 : info.epsilon;
  SIMD_FOR(i, count) {
    double end = ends[i], size = fabs(end), outward = side * end;
    double step = (float)end == end ? exact_step : info.epsilon;
    double moved = (size > 0) & (size < INFINITY) ? outward + size * step : outward;
    double flushed = outward > 0 ? info.least_normal : 0;
    double overflowed = outward > 0 ? INFINITY : size < INFINITY ? -info.greatest : outward;
    ends[i] = side * (size > info.greatest                      ? overflowed
                      : (size < info.least_normal) & (size > 0) ? flushed
                                                                : moved);
  }
}

// Kernels round to f16 and bf16 by their own code, always to nearest even.
static void round_ends(DType dtype, size_t count, double *lows, double *highs) {
  round_outward(rounding_type(dtype), -1, count, lows);
  round_outward(rounding_type(dtype), 1, count, highs);
  if (!dtype_is_half(dtype)) return;
  dtype_round_run(dtype, lows, count);
  dtype_round_run(dtype, highs, count);
}

// A device may divide by multiplying with the reciprocal, and flush that.
static void admit_flushed_reciprocals(DType dtype, const Lanes *divisors, size_t count,
                                      Lanes *result) {
  double largest = 1 / dtype_info(rounding_type(dtype))->least_normal;
  for (size_t i = 0; i < count; i++) {
    if (!(most(fabs(divisors->low[i].f), fabs(lanes_high(divisors)[i].f)) > largest)) continue;
    if (result->low[i].f > 0) result->low[i].f = 0;
    if (result->high[i].f < 0) result->high[i].f = 0;
  }
}

static void round_result(const Operation *operation, const Lanes *const operands[3], size_t count,
                         Lanes *result) {
  DType dtype = operation->form.to;
  make_interval(result, count);
  if (operation->builtin) {
    add_builtin_errors(operation, operands, count, result);
  } else if (rounding_is_inexact(operation)) {
    add_errors(operation, operands[0]->low, -1, count, result->low);
    add_errors(operation, lanes_high(operands[0]), 1, count, result->high);
  }
  if (operation->op->accuracy == ACCURACY_QUOTIENT)
    admit_flushed_reciprocals(dtype, operands[1], count, result);
  if (operation->is_in_loop && dtype_is_half(dtype)) {
    Word lows[MAX_LANES], highs[MAX_LANES];
    round_ends(DTYPE_F32, count, &result->low->f, &result->high->f);
    memcpy(lows, result->low, count * sizeof(Word));
    memcpy(highs, result->high, count * sizeof(Word));
    round_ends(dtype, count, &lows->f, &highs->f);
    include_floats(lows, highs, count, result);
  } else {
    round_ends(dtype, count, &result->low->f, &result->high->f);
  }
}

void interval_apply(const Operation *operation, const Lanes *const operands[3], size_t count,
                    Lanes *result) {
  operation->op->run(operands[0]->low, operands[1]->low, operands[2]->low, count, &operation->form,
                     result->low);
  result->is_interval = false;
  if (operands[0]->is_interval || operands[1]->is_interval || operands[2]->is_interval ||
      operation->op->monotonicity == MONOTONICITY_EACH_SIGN)
    span(operation, operands, count, result);
  if (operation->op->accuracy != ACCURACY_EXACT) round_result(operation, operands, count, result);
  if (result->is_interval)
    result->is_interval = memcmp(result->low, result->high, count * sizeof(Word)) != 0;
}

void interval_select(DType dtype, const Lanes *const operands[3], size_t count, Lanes *result) {
  const Lanes *condition = operands[0];
  result->is_interval = true;
  for (size_t i = 0; i < count; i++) {
    const Lanes *chosen = operands[condition->low[i].i ? 1 : 2];
    const Lanes *other = operands[condition->low[i].i ? 2 : 1];
    result->low[i] = chosen->low[i];
    result->high[i] = lanes_high(chosen)[i];
    if (!lane_is_known(condition, i))
      include(dtype, other->low + i, lanes_high(other) + i, 1,
              &(Lanes){result->low + i, result->high + i, true});
  }
}

// ---- Sums

void sum_add_terms(Sum *sum, const double *lows, const double *highs, size_t count) {
  Sum total = *sum;
  for (size_t i = 0; i < count; i++) {
    total.centre += lows[i] / 2 + highs[i] / 2;
    total.radius += lows[i] == highs[i] ? 0 : highs[i] / 2 - lows[i] / 2;
    total.magnitude += most(fabs(lows[i]), fabs(highs[i]));
  }
  total.count += count;
  *sum = total;
}

// Each of the n additions errs by at most one rounding of a partial sum. That strict bound is
// reached where the terms have one sign, as when small ones vanish beside a large one. Where terms
// cancel, the errors have either sign too, and add up to well under 2 sqrt(n) of them.
static double rounding_error_of(const Sum *sum, const DTypeInfo *accumulator) {
  double n = (double)sum->count, net = fabs(sum->centre) + sum->radius;
  double strict = n * (sum->magnitude + net) / 2;
  double cancelling = n * net + 2 * sqrt(n) * sum->magnitude;
  // The terms may be products, which are rounded too, and flushed.
  return accumulator->epsilon / 2 * (least(strict, cancelling) + 2 * sum->magnitude) +
         (sum->magnitude + net > 0 ? n * accumulator->least_normal : 0);
}

void sum_bound(const Sum *sum, DType dtype, double *out_low, double *out_high) {
  const DTypeInfo *accumulator = dtype_info(rounding_type(dtype));
  bool is_non_finite = !isfinite(sum->centre) && sum->radius < INFINITY;
  if (is_non_finite || !(sum->magnitude <= accumulator->greatest)) {
    // A partial sum may overflow in one order and not in another.
    *out_low = is_non_finite ? sum->centre : -INFINITY;
    *out_high = is_non_finite ? sum->centre : INFINITY;
    return;
  }
  // For f64 the error is doubled, since the host's own sum is then as inexact as the device's.
  double error = sum->radius + rounding_error_of(sum, accumulator) * (dtype == DTYPE_F64 ? 2 : 1);
  *out_low = sum->centre - error;
  *out_high = sum->centre + error;
  if (!dtype_is_half(dtype)) return;
  *out_low = dtype_round(dtype, *out_low);
  *out_high = dtype_round(dtype, *out_high);
}
