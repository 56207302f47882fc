// Each golden element admits an interval of answers. A constant passes if it lies in all of them.
#include "tank/artifact/constant_check.h"

#include <math.h>

#include "tank/artifact/state.h"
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

// The constants that would pass the goldens so far.
typedef struct {
  double low, high;
  size_t number_count, nan_count;
} Constants;

// False once none is left.
static bool narrow(Constants *left, const Tensor *golden, const Tolerance *tolerance) {
  for (ElementWalk at = {tolerance, shape_count(&golden->shape)}; element_walk_next(&at);) {
    double value = tensor_f64(golden, at.index), margin = margin_of(golden, tolerance, value);
    *(isnan(value) ? &left->nan_count : &left->number_count) += 1;
    left->low = fmax(left->low, value - margin);
    left->high = fmin(left->high, value + margin);
    if (left->low > left->high || (left->nan_count && left->number_count)) return false;
  }
  return is_within_rms(golden, tolerance, mean_of(golden, tolerance));
}

Error *constant_check_output(const Artifact *artifact, size_t output) {
  const char *name = artifact->outputs[output].name;
  Constants left = {-INFINITY, INFINITY};
  for (const Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++) {
    for (size_t k = 0; k < case_step_count(item); k++) {
      const Case *step = case_step(item, k);
      if (step->goldens && state_is_compared(artifact, item, k, output) &&
          !narrow(&left, &step->goldens[output], &step->tolerances[output]))
        return NULL;
    }
  }
  double low = left.low, high = left.high;
  if (!left.number_count && !left.nan_count)
    return error_new(ERROR_INPUT, "%s is empty or left open in every case, so nothing is checked",
                     name);
  double middle = low == high ? low : low / 2 + high / 2;
  double whole = low <= 0 && high >= 0 ? 0 : rint(middle);
  // An output of one number always equals some constant. That matters only if a faulty device might
  // give it: 0, 1, -1 or a value that is not finite.
  if (left.number_count == 1 && isfinite(low) && (whole < low || whole > high || fabs(whole) > 1))
    return NULL;
  return error_new(ERROR_INPUT, "the constant %g in place of %s would pass every case",
                   left.nan_count                  ? NAN
                   : low <= whole && whole <= high ? whole
                                                   : middle,
                   name);
}
