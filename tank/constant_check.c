// Each golden element admits an interval of answers. A constant passes if it lies in all of them.
#include "tank/constant_check.h"

#include <math.h>

Error *constant_check_output(const Artifact *artifact, size_t output) {
  const char *name = artifact->outputs[output].name;
  double low = -INFINITY, high = INFINITY;
  size_t number_count = 0, nan_count = 0;
  for (size_t c = 0; c < artifact->case_count; c++) {
    const Case *test_case = &artifact->cases[c];
    if (!test_case->goldens) continue;
    const Tensor *golden = &test_case->goldens[output];
    Tolerance tolerance = test_case->tolerances[output];
    bool is_float = dtype_info(golden->dtype)->is_float;
    for (size_t i = 0, count = shape_count(&golden->shape); i < count; i++) {
      double value = tensor_f64(golden, i);
      double margin =
          is_float && isfinite(value) ? tolerance.atol + tolerance.rtol * fabs(value) : 0;
      *(isnan(value) ? &nan_count : &number_count) += 1;
      low = fmax(low, value - margin);
      high = fmin(high, value + margin);
      if (low > high || (nan_count && number_count)) return NULL;
    }
  }
  if (!number_count && !nan_count)
    return error_new(ERROR_INPUT, "%s is empty in every case, so nothing is checked", name);
  double middle = low == high ? low : low / 2 + high / 2;
  double whole = low <= 0 && high >= 0 ? 0 : rint(middle);
  // One number always equals some constant, but a fault gives it only if it is 0 or saturated.
  if (number_count == 1 && isfinite(low) && (whole < low || whole > high || fabs(whole) > 1))
    return NULL;
  return error_new(ERROR_INPUT, "the constant %g in place of %s would pass every case",
                   nan_count                       ? NAN
                   : low <= whole && whole <= high ? whole
                                                   : middle,
                   name);
}
