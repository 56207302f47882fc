#include "tank/calibrate/noise.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "tank/artifact/compare.h"
#include "tank/base/rms.h"

// The bounds, as multiples of the noise. A golden from a framework is as noisy as the device, so a
// healthy RMS error is near 1.4 times the noise. The worst of many elements varies more than that.
#define RMS_MARGIN 3.0
#define ELEMENT_MARGIN 5.0

// For math=builtin, each sample's functions err by all that Vulkan permits. A device that does the
// same may still be further off than the worst sample, by up to this factor.
#define WORST_CASE_MARGIN 2.0

// An estimate from few errors is uncertain, so the margins are multiplied by 1 + FEW_ERRORS / (the
// number of errors).
#define FEW_ERRORS 24.0

// Shares of a value that are allowed beyond the noise, since a framework may compute the same
// function by other steps. For f16 and bf16 that is one unit in the last place, for an occasional
// element.
typedef struct {
  double element, rms;
} Floor;

static Floor floor_of(DType dtype) {
  if (dtype == DTYPE_F64) return (Floor){0x1p-40, 0x1p-41};
  if (dtype == DTYPE_F32) return (Floor){0x1p-19, 0x1p-20};
  return (Floor){dtype_info(dtype)->epsilon, 0};
}

void noise_mark_open(const Evaluations *evaluations, bool *is_open) {
  bool is_float = dtype_info(evaluations->dtype)->is_float;
  const Tensor *first = is_float ? evaluations->samples : evaluations->exact;
  for (size_t k = is_float; k < evaluations->sample_count; k++) {
    const Tensor *sample = &evaluations->samples[k];
    for (size_t i = 0, count = shape_count(&first->shape); i < count; i++)
      if (!is_float || !isfinite(tensor_f64(first, i)) || !isfinite(tensor_f64(sample, i)))
        is_open[i] |= !compare_elements(first, sample, i);
  }
}

typedef struct {
  Rms errors, values;
  double excess;  // The most by which an error passes `share` of its value.
} Tally;

static Tally tally(const Evaluations *evaluations, const Tolerance *open, double share) {
  Tally found = {0};
  const Tensor *exact = evaluations->exact;
  for (ElementWalk at = {open, shape_count(&exact->shape)}; element_walk_next(&at);) {
    double value = tensor_f64(exact, at.index);
    for (size_t k = 0; k < evaluations->sample_count; k++) {
      double error = fabs(tensor_f64(&evaluations->samples[k], at.index) - value);
      if (!isfinite(error)) continue;
      if (error - share * fabs(value) > found.excess) found.excess = error - share * fabs(value);
      if (share > 0) continue;
      rms_add(&found.errors, error);
      if (k == 0) rms_add(&found.values, value);
    }
  }
  return found;
}

double noise_measure(const Evaluations *evaluations, const Tolerance *open) {
  Tally found = tally(evaluations, open, 0);
  return rms_value(&found.errors);
}

// The noise is only an estimate, so three digits are enough.
static double to_three_digits(double value) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.2e", fmin(value, DBL_MAX / 2));
  return strtod(digits, NULL);
}

void noise_set_bounds(const Evaluations *evaluations, Tolerance *tolerance) {
  Tally found = tally(evaluations, tolerance, 0);
  double noise = rms_value(&found.errors), size = rms_value(&found.values);
  double share = size > noise ? noise / size : 0;
  double excess = tally(evaluations, tolerance, share).excess;
  double small_sample_factor = 1 + FEW_ERRORS / fmax((double)found.errors.count, 1);
  Floor floor = floor_of(evaluations->dtype);
  double rms_floor = fmax(floor.rms, floor.element / sqrt(fmax((double)found.values.count, 1)));

  tolerance->is_calibrated = true;
  tolerance->rtol = to_three_digits(ELEMENT_MARGIN * small_sample_factor * share + floor.element);
  // A mask of -1e38 among the values must not widen the floor.
  tolerance->atol = to_three_digits(ELEMENT_MARGIN * small_sample_factor * excess +
                                    floor.element * fmin(size, 1));
  tolerance->rms = to_three_digits(RMS_MARGIN * small_sample_factor * noise + rms_floor * size);
  // Normal rounding error can partly cancel a fault, so a fault must exceed the bound by that much
  // to be sure of being caught.
  tolerance->sensitivity =
      size > 0 ? to_three_digits((tolerance->rms + M_SQRT2 * noise) / size) : 0;
}

// Measures how loose a bound is: roughly the sum, over the elements, of the logarithm of its width.
static double looseness(const Tensor *exact, const Tolerance *open, Tolerance bound) {
  double total = 0;
  for (ElementWalk at = {open, shape_count(&exact->shape)}; element_walk_next(&at);) {
    double width = bound.atol + bound.rtol * fabs(tensor_f64(exact, at.index));
    if (isfinite(width)) total += logb(fmax(width, FLT_MIN));
  }
  return total;
}

// The error of a sine is absolute, and that of an exponential relative. So several values of rtol
// are tried, each with the atol that it leaves, for the pair that is tightest on the whole.
static Tolerance cover_errors(const Evaluations *evaluations, const Tolerance *open, double share) {
  static const double multiples[] = {0, 1, 1.5, 2, 3, 4, 8};
  Tolerance best = {0};
  double least = INFINITY;
  for (size_t i = 0; i < COUNT_OF(multiples); i++) {
    Tolerance bound = {tally(evaluations, open, multiples[i] * share).excess, multiples[i] * share};
    double measure = looseness(evaluations->exact, open, bound);
    if (measure < least) best = bound;
    least = fmin(least, measure);
  }
  return best;
}

void noise_widen_bounds(const Evaluations *evaluations, Tolerance *tolerance) {
  Tally found = tally(evaluations, tolerance, 0);
  double noise = 0, size = rms_value(&found.values);
  for (size_t k = 0; k < evaluations->sample_count; k++) {
    Evaluations one = {evaluations->dtype, evaluations->exact, &evaluations->samples[k], 1};
    noise = fmax(noise, noise_measure(&one, tolerance));
  }
  if (noise == 0) return;
  double margin = WORST_CASE_MARGIN * (1 + FEW_ERRORS / (double)found.errors.count);
  Tolerance cover = cover_errors(evaluations, tolerance, size > noise ? noise / size : 0);
  tolerance->atol = fmax(tolerance->atol, to_three_digits(tolerance->atol + margin * cover.atol));
  tolerance->rtol = fmax(tolerance->rtol, to_three_digits(tolerance->rtol + margin * cover.rtol));
  if (!tolerance->is_calibrated) return;
  tolerance->rms = fmax(tolerance->rms, to_three_digits(tolerance->rms + margin * noise));
  if (size > 0)
    tolerance->sensitivity = to_three_digits(tolerance->sensitivity + (margin + 1) * noise / size);
}
