#include "tank/artifact/compare.h"

#include <inttypes.h>
#include <math.h>

#include "tank/base/rms.h"
#include "tank/base/text.h"

typedef struct {
  double error;
  double ratio;
  bool wrong;
} Difference;

static Difference differ_as_floats(double got, double golden, const Tolerance *tolerance) {
  if (got == golden || (isnan(got) && isnan(golden))) return (Difference){0};
  if (!isfinite(got) || !isfinite(golden)) return (Difference){INFINITY, INFINITY, true};
  double error = fabs(got - golden), allowed = tolerance->atol + tolerance->rtol * fabs(golden);
  // Written so that a tolerance of NaN allows nothing.
  return (Difference){error, allowed > 0 ? error / allowed : INFINITY, !(error <= allowed)};
}

// Doubles cannot tell large integers apart, so the distance is taken on the bits.
static Difference differ_as_integers(int64_t got, int64_t golden, bool is_signed) {
  uint64_t a = (uint64_t)got, b = (uint64_t)golden;
  double error = (double)((is_signed ? got > golden : a > b) ? a - b : b - a);
  return (Difference){error, a == b ? 0 : INFINITY, a != b};
}

Comparison compare_tensors(const Tensor *got, const Tensor *golden, Tolerance tolerance) {
  Comparison result = {.worst = NO_ELEMENT, .first_non_finite = NO_ELEMENT};
  if (got->dtype != golden->dtype || !shape_equal(&got->shape, &golden->shape)) {
    result.max_abs_error = result.rms_error = result.max_ratio = INFINITY;
    return result;
  }
  const DTypeInfo *info = dtype_info(got->dtype);
  double worst_error = 0;
  Rms errors = {0};
  for (ElementWalk at = {&tolerance, shape_count(&got->shape)}; element_walk_next(&at);) {
    size_t i = at.index;
    Difference difference =
        info->is_float
            ? differ_as_floats(tensor_f64(got, i), tensor_f64(golden, i), &tolerance)
            : differ_as_integers(tensor_i64(got, i), tensor_i64(golden, i), info->is_signed);
    if (difference.error > 0 || isfinite(tensor_f64(golden, i))) rms_add(&errors, difference.error);
    if (difference.error > result.max_abs_error) result.max_abs_error = difference.error;
    if (difference.ratio > result.max_ratio ||
        (difference.ratio == result.max_ratio && difference.error > worst_error)) {
      result.max_ratio = difference.ratio;
      result.worst = i;
      worst_error = difference.error;
    }
    if (!difference.wrong) continue;
    result.wrong_count++;
    if (result.first_non_finite == NO_ELEMENT && !isfinite(tensor_f64(got, i)))
      result.first_non_finite = i;
  }
  result.same_type = true;
  result.rms_error = rms_value(&errors);
  bool is_within_rms = !tolerance.is_calibrated || result.rms_error <= tolerance.rms;
  if (tolerance.is_calibrated && result.rms_error > 0)
    result.max_ratio = fmax(result.max_ratio, result.rms_error / tolerance.rms);
  result.matches = result.wrong_count == 0 && is_within_rms;
  return result;
}

bool compare_elements(const Tensor *a, const Tensor *b, size_t index) {
  if (!dtype_info(a->dtype)->is_float) return tensor_i64(a, index) == tensor_i64(b, index);
  double x = tensor_f64(a, index), y = tensor_f64(b, index);
  return x == y || (isnan(x) && isnan(y));
}

const char *compare_element_text(Arena *arena, const Tensor *tensor, size_t index) {
  const DTypeInfo *info = dtype_info(tensor->dtype);
  if (!info->is_float && info->is_signed)
    return arena_printf(arena, "%" PRId64, tensor_i64(tensor, index));
  if (!info->is_float) return arena_printf(arena, "%" PRIu64, (uint64_t)tensor_i64(tensor, index));
  double value = tensor_f64(tensor, index);
  if (isnan(value)) return "NaN";
  return arena_printf(arena, "%.*g", tensor->dtype == DTYPE_F64 ? 17 : 9, value);
}

const char *compare_describe(Arena *arena, const char *name, const Tensor *got,
                             const Tensor *golden, Tolerance tolerance) {
  Comparison comparison = compare_tensors(got, golden, tolerance);
  if (comparison.matches) return arena_printf(arena, "%s matches the golden", name);
  if (!comparison.same_type)
    return arena_printf(arena, "%s is %s, but the golden is %s", name,
                        shape_describe(arena, &got->shape, got->dtype),
                        shape_describe(arena, &golden->shape, golden->dtype));

  Text text = {0};
  text_printf(&text, "%s%s is %s, but the golden is %s; ", name,
              shape_describe_index(arena, &got->shape, comparison.worst),
              compare_element_text(arena, got, comparison.worst),
              compare_element_text(arena, golden, comparison.worst));
  if (comparison.wrong_count)
    text_printf(&text, "%zu of %zu elements ", comparison.wrong_count, shape_count(&got->shape));
  if (!comparison.wrong_count)
    text_printf(&text, "the RMS error is %.3g, beyond its bound of %g", comparison.rms_error,
                tolerance.rms);
  else if (dtype_info(got->dtype)->is_float)
    text_printf(&text, "beyond atol %g, rtol %g", tolerance.atol, tolerance.rtol);
  else
    text_puts(&text, "wrong");
  if (tolerance.is_widened) text_puts(&text, ", as widened for math=builtin");
  size_t first = comparison.first_non_finite;
  if (first != NO_ELEMENT && first != comparison.worst)
    text_printf(&text, "; the first %s is at %s", compare_element_text(arena, got, first),
                shape_describe_index(arena, &got->shape, first));
  return text_finish(&text, arena);
}
