// Each golden element admits an interval of answers. A constant passes if it lies in all of them.
#include "tank/artifact/constant_check.h"

#include <math.h>

#include "tank/base/rms.h"

// Whether the bound on the RMS, if there is one, lets `constant` stand for every element.
static bool is_within_rms(const Tensor *golden, const Tolerance *tolerance, double constant) {
  Rms errors = {0};
  for (ElementWalk at = {tolerance, shape_count(&golden->shape)};
       tolerance->is_calibrated && element_walk_next(&at);)
    if (isfinite(tensor_f64(golden, at.index)))
      rms_add(&errors, tensor_f64(golden, at.index) - constant);
  return rms_value(&errors) <= tolerance->rms;
}

// The mean is the constant with the smallest RMS error.
static double mean_of(const Tensor *golden, const Tolerance *tolerance) {
  double mean = 0, count = 0;
  for (ElementWalk at = {tolerance, shape_count(&golden->shape)}; element_walk_next(&at);)
    if (isfinite(tensor_f64(golden, at.index)))
      mean += (tensor_f64(golden, at.index) - mean) / ++count;
  return mean;
}

static double margin_of(const Tensor *golden, const Tolerance *tolerance, double value) {
  return dtype_info(golden->dtype)->is_float && isfinite(value)
             ? tolerance->atol + tolerance->rtol * fabs(value)
             : 0;
}

bool constant_zeros_pass(const Tensor *golden, const Tolerance *tolerance) {
  bool has_others = false;
  for (ElementWalk at = {tolerance, shape_count(&golden->shape)}; element_walk_next(&at);) {
    double value = tensor_f64(golden, at.index);
    if (!(fabs(value) <= margin_of(golden, tolerance, value))) return false;
    has_others |= value != 0;
  }
  return has_others && is_within_rms(golden, tolerance, 0);
}

Error *constant_check_output(const Artifact *artifact, size_t output) {
  const char *name = artifact->outputs[output].name;
  double low = -INFINITY, high = INFINITY;
  size_t number_count = 0, nan_count = 0;
  for (size_t c = 0; c < artifact->case_count; c++) {
    const Case *test_case = &artifact->cases[c];
    if (!test_case->goldens) continue;
    const Tensor *golden = &test_case->goldens[output];
    const Tolerance *tolerance = &test_case->tolerances[output];
    for (ElementWalk at = {tolerance, shape_count(&golden->shape)}; element_walk_next(&at);) {
      double value = tensor_f64(golden, at.index), margin = margin_of(golden, tolerance, value);
      *(isnan(value) ? &nan_count : &number_count) += 1;
      low = fmax(low, value - margin);
      high = fmin(high, value + margin);
      if (low > high || (nan_count && number_count)) return NULL;
    }
    if (!is_within_rms(golden, tolerance, mean_of(golden, tolerance))) return NULL;
  }
  if (!number_count && !nan_count)
    return error_new(ERROR_INPUT, "%s is empty or left open in every case, so nothing is checked",
                     name);
  double middle = low == high ? low : low / 2 + high / 2;
  double whole = low <= 0 && high >= 0 ? 0 : rint(middle);
  // An output of one number always equals some constant. That matters only if a faulty device might
  // give it: 0, 1, -1 or a value that is not finite.
  if (number_count == 1 && isfinite(low) && (whole < low || whole > high || fabs(whole) > 1))
    return NULL;
  return error_new(ERROR_INPUT, "the constant %g in place of %s would pass every case",
                   nan_count                       ? NAN
                   : low <= whole && whole <= high ? whole
                                                   : middle,
                   name);
}
