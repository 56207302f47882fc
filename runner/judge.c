#include "runner/judge.h"

#include <stdlib.h>

#include "tank/base/text.h"
#include "tank/interpret/interval.h"

// A bias beyond this many units in the last place is a fault. Sums that lose their smallest terms
// stay below it. With few distinct values, chance may add up to BIAS_BY_CHANCE / sqrt(their count).
#define BIAS_LIMIT 0.2
#define BIAS_BY_CHANCE 6.0

// A range is narrow if its radius is below this share of its middle. Only then is the middle a good
// estimate of the right value.
#define NARROW_RANGE 0x1p-6

static bool admits_float(double low, double high, double got) {
  return (low <= got && got <= high) || interval_is_unbounded(low, high) ||
         (isnan(low) && isnan(got));
}

// MLIR's integers have no sign, so only their bits count.
static bool admits_integer(const Judgement *judgement, const Tensor *got, size_t index) {
  Tensor signless = {judgement->low.dtype, got->shape, got->data};
  return !compare_elements(&judgement->low, &judgement->high, index) ||
         compare_elements(&judgement->low, &signless, index);
}

bool judgement_admits(const Judgement *judgement, const Tensor *got, size_t index) {
  if (!dtype_info(got->dtype)->is_float) return admits_integer(judgement, got, index);
  return admits_float(tensor_f64(&judgement->low, index), tensor_f64(&judgement->high, index),
                      tensor_f64(got, index));
}

static void note_ratio(Judgement *judgement, size_t index, double ratio) {
  if (ratio <= judgement->max_ratio) return;
  judgement->max_ratio = ratio;
  judgement->worst = index;
}

static void judge_integers(const Tensor *got, Judgement *judgement) {
  for (size_t i = 0, count = shape_count(&got->shape); i < count; i++) {
    judgement->bounded_count += compare_elements(&judgement->low, &judgement->high, i);
    if (admits_integer(judgement, got, i)) continue;
    judgement->wrong_count++;
    judgement->max_abs_error =
        fmax(judgement->max_abs_error, fabs(tensor_f64(got, i) - tensor_f64(&judgement->low, i)));
    note_ratio(judgement, i, INFINITY);
  }
}

// The summed errors, in ulps, of the elements with the same expected value. Such elements may all
// come from the same inputs, so the bias counts their mean as one sample.
typedef struct {
  float total;
  uint32_t count;
} Offsets;

enum { VALUE_BITS = 16 };

// An index for the magnitude of an f16 or bf16 value: the low bits of its exponent, and its
// fraction.
static size_t key_of(double value, DType dtype) {
  return (size_t)((Word){.f = value}.i >> (dtype == DTYPE_F16 ? 42 : 45)) &
         ((1 << (VALUE_BITS - 1)) - 1);
}

static double ulp_of(double value, const DTypeInfo *info) {
  double binade = (Word){.i = (Word){.f = value}.i & 0x7ff0000000000000}.f;
  return info->epsilon * (binade > info->least_normal ? binade : info->least_normal);
}

static void add_offset(Offsets *by_value, double value, DType dtype, double offset) {
  Offsets *offsets = &by_value[key_of(value, dtype) * 2 + (value < 0)];
  offsets->total += (float)(offset < -1 ? -1 : offset > 1 ? 1 : offset);
  offsets->count++;
}

static double mean_offset(const Offsets *by_value, double *out_value_count) {
  double total = 0, count = 0;
  for (size_t i = 0; i < 1 << VALUE_BITS; i++) {
    if (by_value[i].count) total += by_value[i].total / (double)by_value[i].count;
    count += by_value[i].count > 0;
  }
  *out_value_count = count;
  return count > 0 ? total / count : 0;
}

// `lean` is a bias that is allowed besides.
static void judge_bias(const Offsets *by_value, double lean, Judgement *judgement) {
  double count;
  judgement->bias = mean_offset(by_value, &count);
  if (count == 0) return;
  double ratio = fabs(judgement->bias) / (BIAS_LIMIT + lean + BIAS_BY_CHANCE / sqrt(count));
  judgement->is_biased = ratio > 1;
  judgement->max_ratio = fmax(judgement->max_ratio, ratio);
}

static void judge_floats(const Tensor *got, DType dtype, double lean, Judgement *judgement) {
  const DTypeInfo *info = dtype_info(dtype);
  Offsets *by_value = dtype_is_half(dtype) ? memory_alloc(1 << VALUE_BITS, sizeof *by_value) : NULL;
  double lows[MAX_LANES], highs[MAX_LANES], values[MAX_LANES];
  for (size_t first = 0, count = shape_count(&got->shape); first < count; first += MAX_LANES) {
    size_t run = count - first < MAX_LANES ? count - first : MAX_LANES;
    dtype_load_run(judgement->low.dtype, judgement->low.data, (int64_t)first, 1, run, lows);
    dtype_load_run(judgement->high.dtype, judgement->high.data, (int64_t)first, 1, run, highs);
    dtype_load_run(got->dtype, got->data, (int64_t)first, 1, run, values);
    for (size_t i = 0; i < run; i++) {
      double value = values[i], middle = lows[i] / 2 + highs[i] / 2,
             radius = highs[i] / 2 - lows[i] / 2;
      bool is_admitted = admits_float(lows[i], highs[i], value);
      judgement->bounded_count += !interval_is_unbounded(lows[i], highs[i]);
      judgement->wrong_count += !is_admitted;
      if (!isfinite(middle) || !isfinite(value)) {
        if (is_admitted) continue;
        if (!isfinite(value) && judgement->first_non_finite == NO_ELEMENT)
          judgement->first_non_finite = first + i;
        judgement->max_abs_error = INFINITY;
        note_ratio(judgement, first + i, INFINITY);
        continue;
      }
      // Half an ulp is added, so that when the range is two adjacent floats, each has a ratio of
      // 0.5 and not 1.
      double error = fabs(value - middle), ulp = ulp_of(middle, info),
             ratio = error / (radius + ulp / 2);
      if (error > judgement->max_abs_error) judgement->max_abs_error = error;
      bool is_narrow = radius < NARROW_RANGE * fabs(middle);
      if (!is_admitted || is_narrow)
        note_ratio(judgement, first + i, is_admitted || ratio > 1 ? ratio : 1 + ratio);
      if (by_value && is_narrow)
        add_offset(by_value, middle, dtype, (fabs(value) - fabs(middle)) / ulp);
    }
  }
  if (by_value) judge_bias(by_value, lean, judgement);
  free(by_value);
}

// A driver's sine may lean one way by a whole ULP of an f16. This gives the bias that such
// functions explain: by how much they widen the narrow ranges on average.
static Error *measure_builtin_lean(Arena *arena, Bindings known, MlirValue value,
                                   const Judgement *judgement, double *out_lean) {
  Binding own = {value};
  Error *err =
      interpret_values(arena, known, (Arithmetic){PRECISION_INTERVAL}, (Bindings){&own, 1});
  if (err) return err;
  Tensor own_high = {own.tensor.dtype, own.tensor.shape, own.high ?: own.tensor.data};
  const DTypeInfo *info = dtype_info(ir_dtype(value));
  Offsets *by_value = arena_alloc(arena, 1 << VALUE_BITS, sizeof *by_value);
  for (size_t i = 0, count = shape_count(&own.tensor.shape); i < count; i++) {
    double low = tensor_f64(&judgement->low, i), high = tensor_f64(&judgement->high, i);
    double middle = low / 2 + high / 2, radius = high / 2 - low / 2;
    if (!(radius < NARROW_RANGE * fabs(middle))) continue;
    double gain = radius - (tensor_f64(&own_high, i) - tensor_f64(&own.tensor, i)) / 2;
    add_offset(by_value, middle, ir_dtype(value), fmax(gain, 0) / ulp_of(middle, info));
  }
  *out_lean = mean_offset(by_value, &(double){0});
  return NULL;
}

Error *judge_tensor(Arena *arena, Bindings known, MlirValue value, const Tensor *got,
                    bool builtin_math, Judgement *out_judgement) {
  Judgement judgement = {.is_right = true, .worst = NO_ELEMENT, .first_non_finite = NO_ELEMENT};
  Binding range = {value};
  Error *err =
      interpret_values(arena, known, (Arithmetic){PRECISION_INTERVAL, .builtin_math = builtin_math},
                       (Bindings){&range, 1});
  *out_judgement = judgement;
  // ERROR_INPUT is a result that MLIR leaves undefined.
  if (error_is(err, ERROR_UNSUPPORTED) || error_is(err, ERROR_INPUT)) {
    error_free(err);
    return NULL;
  }
  if (err) return error_wrap(err, "evaluating on the host");
  judgement.low = judgement.high = range.tensor;
  if (range.high) judgement.high.data = range.high;
  Judgement blank = judgement;
  if (!shape_equal(&range.tensor.shape, &got->shape))
    judgement.max_ratio = judgement.max_abs_error = INFINITY;
  else if (dtype_info(got->dtype)->is_float)
    judge_floats(got, ir_dtype(value), 0, &judgement);
  else
    judge_integers(got, &judgement);
  if (judgement.is_biased && builtin_math) {
    double lean;
    if ((err = measure_builtin_lean(arena, known, value, &judgement, &lean)))
      return error_wrap(err, "evaluating on the host");
    judgement = blank;
    judge_floats(got, ir_dtype(value), lean, &judgement);
  }
  judgement.is_right = judgement.max_ratio <= 1;
  *out_judgement = judgement;
  return NULL;
}

Tensor judgement_expected(Arena *arena, const Judgement *judgement, DType dtype, size_t index) {
  void *element = arena_alloc(arena, 1, sizeof(double));
  if (dtype_info(dtype)->is_float)
    dtype_store_f64(
        dtype, element, 0,
        tensor_f64(&judgement->low, index) / 2 + tensor_f64(&judgement->high, index) / 2);
  else
    dtype_store_i64(dtype, element, 0, tensor_i64(&judgement->low, index));
  return (Tensor){dtype, .data = element};
}

const char *judgement_describe(Arena *arena, const Judgement *judgement, const Tensor *got,
                               DType dtype) {
  if (judgement->worst == NO_ELEMENT) return "it has the wrong shape";
  Text text = {0};
  Tensor expected = judgement_expected(arena, judgement, dtype, judgement->worst);
  if (judgement->wrong_count)
    text_printf(&text,
                "its result%s is %s, but should be %s. %zu of its %zu elements are further off "
                "than rounding explains",
                shape_describe_index(arena, &got->shape, judgement->worst),
                compare_element_text(arena, got, judgement->worst),
                compare_element_text(arena, &expected, 0), judgement->wrong_count,
                shape_count(&got->shape));
  if (judgement->is_biased)
    text_printf(&text, "%sits results lie %s zero by %.2f units in the last place on average",
                judgement->wrong_count ? ", and " : "",
                judgement->bias < 0 ? "too near to" : "too far from", fabs(judgement->bias));
  return text_finish(&text, arena);
}
