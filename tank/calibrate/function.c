// Calibrates one call of a function: runs the evaluations, and tries each near tie the other way.
#include <math.h>
#include <sys/param.h>

#include "tank/artifact/compare.h"
#include "tank/calibrate/calibrate.h"
#include "tank/calibrate/decisions.h"
#include "tank/calibrate/noise.h"

enum {
  MIN_SAMPLES = 2,
  MIN_BUILTIN_SAMPLES = 4,  // One for each way in which a driver's functions may err.
  MAX_SAMPLES = 16,
  // The fewest errors to measure for each result. A result with few elements needs more samples.
  WANTED_ERRORS = 8,
  TIE_TRIALS = 20,
};

// In units of Arithmetic.work, each of which takes about a nanosecond.
// Samples beyond MIN_SAMPLES are taken while the total work stays below this.
#define SPARE_WORK 1e7
#define LONG_WORK 1e8  // An evaluation with this much work reports its progress.

// The evaluations give the same values in the same order: the results, then the choices, and then
// their sources.
typedef struct {
  Arena *arena;
  Progress *progress;
  Decisions decisions;
  Bindings arguments;
  size_t result_count;
  bool builtin_math;  // The samples are exact but for the errors of the driver's functions.
  Bindings exact;
  Bindings samples[MAX_SAMPLES];
  size_t sample_count;
} Calibration;

static Bindings copy_bindings(Arena *arena, const Binding *items, size_t count) {
  return (Bindings){arena_copy(arena, items, count, sizeof *items), count};
}

static void add_values(Arena *arena, Bindings *list, Values values) {
  for (size_t i = 0; i < values.count; i++)
    ARENA_PUSH(arena, list->items, list->count)->value = values.items[i];
}

static Arithmetic arithmetic_of(const Calibration *calibration, Precision precision) {
  return (Arithmetic){precision, .pinned = &calibration->decisions.pinned};
}

static size_t count_samples(const Calibration *calibration, double work) {
  double fewest = calibration->builtin_math ? MIN_BUILTIN_SAMPLES : MIN_SAMPLES;
  size_t count = (size_t)fmin(MAX_SAMPLES, fmax(fewest, SPARE_WORK / work));
  for (size_t i = 0; i < calibration->result_count; i++) {
    const Tensor *result = &calibration->exact.items[i].tensor;
    if (dtype_info(result->dtype)->is_float && shape_count(&result->shape))
      count = MAX(count, howmany(WANTED_ERRORS, shape_count(&result->shape)));
  }
  return count;
}

static Error *check_shapes(Bindings expected, Bindings got) {
  for (size_t i = 0; i < expected.count; i++)
    if (!shape_equal(&expected.items[i].tensor.shape, &got.items[i].tensor.shape))
      return error_new(ERROR_UNSUPPORTED, "rounding decides the size of a tensor");
  return NULL;
}

static Error *evaluate(Calibration *calibration) {
  double work = 1;
  Arithmetic arithmetic = arithmetic_of(calibration, PRECISION_UNROUNDED);
  arithmetic.work = &work;
  Error *err =
      interpret_values(calibration->arena, calibration->arguments, arithmetic, calibration->exact);
  if (err) return err;
  calibration->sample_count = count_samples(calibration, work);
  arithmetic = arithmetic_of(calibration,
                             calibration->builtin_math ? PRECISION_UNROUNDED : PRECISION_DEVICE);
  arithmetic.builtin_math = calibration->builtin_math;
  for (size_t i = 0; !err && i < calibration->sample_count; i++) {
    if (work >= LONG_WORK)
      progress_note(calibration->progress, "Calibrating: evaluation %zu of %zu", i + 2,
                    calibration->sample_count + 1);
    arithmetic.seed = i;
    calibration->samples[i] =
        copy_bindings(calibration->arena, calibration->exact.items, calibration->exact.count);
    err = interpret_values(calibration->arena, calibration->arguments, arithmetic,
                           calibration->samples[i]);
    if (!err) err = check_shapes(calibration->exact, calibration->samples[i]);
  }
  return err;
}

// The evaluations of value number `index`, with room for one more sample.
static Evaluations evaluations_of(const Calibration *calibration, size_t index) {
  const Binding *exact = &calibration->exact.items[index];
  Tensor *samples = arena_alloc(calibration->arena, calibration->sample_count + 1, sizeof *samples);
  for (size_t k = 0; k < calibration->sample_count; k++)
    samples[k] = calibration->samples[k].items[index].tensor;
  return (Evaluations){ir_dtype(exact->value), &exact->tensor, samples, calibration->sample_count};
}

// ---- Near ties

// A value that choices depend on (see Decisions), and its perturbed copy for one trial.
typedef struct {
  const Tensor *exact;
  double *radii;  // How far each element may move.
  double *moved;
} Source;

// Each element may move by about 2.5 times the noise. Two can move toward each other, so this finds
// ties with a gap of up to about 5 times the noise.
static Error *open_source(const Calibration *calibration, size_t index, Binding *binding,
                          Source *out_source) {
  Evaluations evaluations = evaluations_of(calibration, index);
  Source source = {evaluations.exact};
  *binding = (Binding){calibration->exact.items[index].value, {DTYPE_F64, source.exact->shape}};
  Error *err = tensor_alloc(calibration->arena, &(Tensor){DTYPE_F64, source.exact->shape},
                            (void **)&source.radii);
  if (err || (err = tensor_alloc(calibration->arena, &binding->tensor, (void **)&source.moved)))
    return err;
  double noise = noise_measure(&evaluations, &(Tolerance){0});
  for (size_t i = 0, count = shape_count(&source.exact->shape); i < count; i++) {
    double value = tensor_f64(source.exact, i), error = 0;
    for (size_t k = 0; k < evaluations.sample_count; k++)
      error = fmax(error, fabs(tensor_f64(&evaluations.samples[k], i) - value));
    double radius =
        2.5 * noise + 2 * error + dtype_info(evaluations.dtype)->epsilon / 2 * fabs(value);
    source.radii[i] = isfinite(radius) ? radius : 0;
  }
  *out_source = source;
  return NULL;
}

// Each element goes up or down at random, and in the next trial the other way.
static void move_source(const Source *source, uint64_t seed, size_t trial) {
  for (size_t i = 0, count = shape_count(&source->exact->shape); i < count; i++) {
    bool goes_up = (arithmetic_hash(seed + i) >> (63 - trial / 2) ^ trial) & 1;
    source->moved[i] = tensor_f64(source->exact, i) + (goes_up ? 1 : -1) * source->radii[i];
  }
}

// Gives `others` each element of `got` that differs from the exact choice.
static bool take_differences(Bindings exact, const Binding *got, Bindings others) {
  bool has_any = false;
  for (size_t k = 0; k < exact.count; k++) {
    const Tensor *from = &got[k].tensor, *to = &others.items[k].tensor;
    for (size_t i = 0, count = shape_count(&to->shape); i < count; i++) {
      if (compare_elements(&exact.items[k].tensor, from, i)) continue;
      has_any = true;
      if (dtype_info(to->dtype)->is_float)
        dtype_store_f64(to->dtype, (void *)to->data, i, tensor_f64(from, i));
      else
        dtype_store_i64(to->dtype, (void *)to->data, i, tensor_i64(from, i));
    }
  }
  return has_any;
}

// A copy of the choices, in which each element that some trial flipped has its flipped value. Empty
// if none was flipped.
static Error *find_other_choices(const Calibration *calibration, Bindings *out_others) {
  Arena *arena = calibration->arena;
  size_t first = calibration->result_count, source_count = calibration->decisions.sources.count;
  Bindings exact = {calibration->exact.items + first, calibration->decisions.choices.count};
  Bindings others = copy_bindings(arena, exact.items, exact.count);
  Bindings known = bindings_join(arena, calibration->arguments, (Bindings){0});
  Source *sources = arena_alloc(arena, source_count, sizeof *sources);
  Error *err = NULL;
  for (size_t k = 0; !err && k < exact.count; k++)
    err = interpret_round(arena, &exact.items[k].tensor, exact.items[k].tensor.dtype,
                          &others.items[k].tensor);
  for (size_t k = 0; !err && k < source_count; k++)
    err = open_source(calibration, first + exact.count + k,
                      ARENA_PUSH(arena, known.items, known.count), &sources[k]);

  bool has_any = false;
  for (size_t trial = 0; !err && source_count && trial < TIE_TRIALS; trial++) {
    Arena *scratch = arena_create();
    Bindings got = copy_bindings(scratch, exact.items, exact.count);
    for (size_t k = 0; k < source_count; k++) move_source(&sources[k], arithmetic_hash(k), trial);
    err = interpret_values(scratch, known, arithmetic_of(calibration, PRECISION_UNROUNDED), got);
    if (!err) err = check_shapes(exact, got);
    if (!err) has_any |= take_differences(exact, got.items, others);
    arena_destroy(scratch);
  }
  for (size_t k = 0; !err && k < calibration->sample_count; k++)
    has_any |= take_differences(exact, calibration->samples[k].items + first, others);
  *out_others = has_any ? others : (Bindings){0};
  return err;
}

// The results in f64, had the near ties gone the other way. None if there are no such ties.
static Error *evaluate_other_choices(const Calibration *calibration, Bindings *out_results) {
  Bindings others = {0};
  Error *err =
      calibration->decisions.choices.count ? find_other_choices(calibration, &others) : NULL;
  if (err || !others.count) return err;
  Bindings known = bindings_join(calibration->arena, calibration->arguments, others);
  for (const Binding *exact = calibration->exact.items;
       exact < calibration->exact.items + calibration->exact.count; exact++)
    if (!ir_map_find(&calibration->decisions.dependent, exact->value.ptr))
      *ARENA_PUSH(calibration->arena, known.items, known.count) = *exact;
  Bindings exact = {calibration->exact.items, calibration->result_count};
  *out_results = copy_bindings(calibration->arena, exact.items, exact.count);
  err = interpret_values(calibration->arena, known, arithmetic_of(calibration, PRECISION_UNROUNDED),
                         *out_results);
  return err ? err : check_shapes(exact, *out_results);
}

// ---- The tolerances

// Marks as open the elements that change when near ties go the other way. If nearly all of a float
// result changes, as when activations are quantized, the changed result counts as one more sample
// of the noise instead.
static void admit_other_choices(const Tensor *other, Evaluations *evaluations, bool *is_open) {
  size_t count = shape_count(&other->shape), changed = 0;
  for (size_t i = 0; i < count; i++) changed += !compare_elements(evaluations->exact, other, i);
  if (dtype_info(other->dtype)->is_float && 10 * changed > 9 * count)
    ((Tensor *)evaluations->samples)[evaluations->sample_count++] = *other;
  else
    for (size_t i = 0; changed && i < count; i++)
      is_open[i] |= !compare_elements(evaluations->exact, other, i);
}

static Error *conclude(Arena *arena, const Calibration *calibration, size_t result,
                       const Tensor *other, Tolerance *tolerance) {
  Evaluations evaluations = evaluations_of(calibration, result);
  size_t count = shape_count(&evaluations.exact->shape);
  bool *is_open;
  Error *err = arena_alloc_large(calibration->arena, count, (void **)&is_open);
  if (err) return err;
  tolerance_mark_open(tolerance, is_open);
  if (other) admit_other_choices(other, &evaluations, is_open);
  noise_mark_open(&evaluations, is_open);
  tolerance_set_open(arena, tolerance, is_open, count);
  if (!calibration->builtin_math)
    *tolerance =
        (Tolerance){.open = tolerance->open, .open_range_count = tolerance->open_range_count};
  if (dtype_info(evaluations.dtype)->is_float)
    (calibration->builtin_math ? noise_widen_bounds : noise_set_bounds)(&evaluations, tolerance);
  return NULL;
}

// The f64 result in its own type, except that an element which overflows or becomes NaN in that
// type takes the first sample's value.
static Error *round_result(Arena *arena, const Calibration *calibration, size_t result,
                           Tensor *out_tensor) {
  const Binding *exact = &calibration->exact.items[result];
  const Tensor *sample = &calibration->samples->items[result].tensor;
  Error *err = interpret_round(arena, &exact->tensor, ir_dtype(exact->value), out_tensor);
  for (size_t i = 0, count = shape_count(&sample->shape); !err && i < count; i++)
    if (!isfinite(tensor_f64(sample, i)) || !isfinite(tensor_f64(out_tensor, i)))
      dtype_store_f64(out_tensor->dtype, (void *)out_tensor->data, i, tensor_f64(sample, i));
  return err;
}

static Error *calibrate(Arena *arena, MlirOperation function, const Tensor *arguments,
                        bool builtin_math, Progress *progress, Tolerance *tolerances,
                        Tensor **out_results) {
  Arena *scratch = arena_create();
  MlirBlock block = ir_block(function, 0);
  MlirOperation end = mlirBlockGetTerminator(block);
  Calibration calibration = {scratch,
                             progress,
                             decisions_find(scratch, block, builtin_math),
                             interpret_bind_arguments(scratch, block, arguments),
                             ir_operand_count(end),
                             builtin_math};
  if (builtin_math && !calibration.decisions.has_builtins) {
    arena_destroy(scratch);
    return NULL;
  }
  for (size_t i = 0; i < calibration.result_count; i++)
    ARENA_PUSH(scratch, calibration.exact.items, calibration.exact.count)->value =
        ir_operand(end, i);
  add_values(scratch, &calibration.exact, calibration.decisions.choices);
  add_values(scratch, &calibration.exact, calibration.decisions.sources);

  Bindings others = {0};
  Error *err = module_op_is(end, "func.return")
                   ? evaluate(&calibration)
                   : error_new(ERROR_UNSUPPORTED, "the host cannot evaluate %s", ir_op_name(end));
  if (!err) err = evaluate_other_choices(&calibration, &others);
  if (out_results) *out_results = arena_alloc(arena, calibration.result_count, sizeof(Tensor));
  for (size_t i = 0; !err && i < calibration.result_count; i++) {
    err = conclude(arena, &calibration, i, others.count ? &others.items[i].tensor : NULL,
                   &tolerances[i]);
    if (!err && out_results) err = round_result(arena, &calibration, i, &(*out_results)[i]);
  }
  arena_destroy(scratch);
  return err;
}

Error *calibrate_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                          Progress *progress, Tolerance *tolerances, Tensor **out_results) {
  return calibrate(arena, function, arguments, false, progress, tolerances, out_results);
}

Error *calibrate_builtin_math(Arena *arena, MlirOperation function, const Tensor *arguments,
                              Tolerance *tolerances) {
  return calibrate(arena, function, arguments, true, NULL, tolerances, NULL);
}
