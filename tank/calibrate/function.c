// Turns the evaluations of a call, or of each step of a case, into tolerances.
#include <math.h>
#include <sys/param.h>

#include "tank/artifact/compare.h"
#include "tank/artifact/state.h"
#include "tank/calibrate/evaluate.h"
#include "tank/calibrate/noise.h"

static DType result_dtype(MlirOperation function, size_t result) {
  return ir_dtype(ir_operand(mlirBlockGetTerminator(ir_block(function, 0)), result));
}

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

// `shape` is the result's own, or for a carried one that of the corner which is compared.
static Error *conclude(Arena *arena, const EvaluationRequest *request, const Evaluated *evaluated,
                       size_t result, const Shape *shape, Tolerance *tolerance) {
  Arena *scratch = arena_create();
  Tensor exact, other, samples[MAX_SAMPLES + 1];
  Evaluations evaluations = {result_dtype(request->function, result), &exact, samples,
                             evaluated->sample_count};
  size_t count = shape_count(shape);
  bool *is_open;
  Error *err = arena_alloc_large(scratch, count, (void **)&is_open)
                   ?: corner_resize(scratch, &evaluated->exact[result], shape, &exact);
  for (size_t i = 0; !err && i < evaluated->sample_count; i++)
    err = corner_resize(scratch, &evaluated->samples[i][result], shape, &samples[i]);
  if (!err && evaluated->other)
    err = corner_resize(scratch, &evaluated->other[result], shape, &other);
  if (err) goto done;

  tolerance_mark_open(tolerance, is_open);
  if (evaluated->other) admit_other_choices(&other, &evaluations, is_open);
  noise_mark_open(&evaluations, is_open);
  tolerance_set_open(arena, tolerance, is_open, count);
  if (!request->builtin_math)
    *tolerance =
        (Tolerance){.open = tolerance->open, .open_range_count = tolerance->open_range_count};
  if (dtype_info(evaluations.dtype)->is_float)
    (request->builtin_math ? noise_widen_bounds : noise_set_bounds)(&evaluations, tolerance);
done:
  arena_destroy(scratch);
  return err;
}

// ---- One call

// The f64 result in its own type, except that an element which overflows or becomes NaN in that
// type takes the first sample's value.
static Error *round_result(Arena *arena, const Evaluated *evaluated, size_t result, DType dtype,
                           Tensor *out_tensor) {
  const Tensor *sample = &evaluated->samples[0][result];
  Error *err = interpret_round(arena, &evaluated->exact[result], dtype, out_tensor);
  for (size_t i = 0, count = shape_count(&sample->shape); !err && i < count; i++)
    if (!isfinite(tensor_f64(sample, i)) || !isfinite(tensor_f64(out_tensor, i)))
      dtype_store_f64(out_tensor->dtype, (void *)out_tensor->data, i, tensor_f64(sample, i));
  return err;
}

Error *calibrate_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                          Progress *progress, Tolerance *tolerances, Tensor **out_results) {
  Arena *scratch = arena_create();
  EvaluationRequest request = {function, arguments, .progress = progress};
  size_t count = ir_operand_count(mlirBlockGetTerminator(ir_block(function, 0)));
  Evaluated evaluated;
  Error *err = evaluate_call(scratch, &request, &evaluated);
  if (out_results) *out_results = arena_alloc(arena, count, sizeof(Tensor));
  for (size_t i = 0; !err && i < count; i++) {
    err = conclude(arena, &request, &evaluated, i, &evaluated.exact[i].shape, &tolerances[i]);
    if (!err && out_results)
      err = round_result(arena, &evaluated, i, result_dtype(function, i), &(*out_results)[i]);
  }
  arena_destroy(scratch);
  return err;
}

// ---- A case

static void include_corner(Shape *shape, const Tensor *corner) {
  for (size_t i = 0; i < shape->rank; i++)
    shape->dims[i] = MAX(shape->dims[i], corner->shape.dims[i]);
}

// An element can be zero in the golden and not on a healthy device, as after a ReLU. So the corner
// grows until it holds what every evaluation wrote.
static void grow_corner(const Evaluated *evaluated, size_t result, Shape *shape) {
  include_corner(shape, &evaluated->exact[result]);
  for (size_t i = 0; i < evaluated->sample_count; i++)
    include_corner(shape, &evaluated->samples[i][result]);
  if (evaluated->other) include_corner(shape, &evaluated->other[result]);
}

static Error *measure_output(Arena *arena, const EvaluationRequest *request,
                             const Evaluated *evaluated, const Case *step, size_t output,
                             MeasuredBound *bound) {
  if (!request->artifact || !carry_of_output(request->artifact, output))
    return conclude(arena, request, evaluated, output, &evaluated->exact[output].shape,
                    &bound->tolerance);
  if (!request->builtin_math && !step->tolerances[output].open_range_count)
    grow_corner(evaluated, output, &bound->shape);
  return conclude(arena, request, evaluated, output, &bound->shape, &bound->tolerance);
}

Error *calibrate_case(Arena *arena, const CaseCalibration *asked, MlirOperation function,
                      MeasuredBound **out_bounds) {
  const Artifact *artifact = asked->artifact;
  const Case *item = asked->item;
  EvaluationRequest request = {
      function, .builtin_math = asked->builtin_math, .progress = asked->progress,
      .artifact = artifact->carry_count ? artifact : NULL, .step_count = item->step_count};
  MeasuredBound *bound = *out_bounds =
      arena_alloc(arena, case_step_count(item) * artifact->output_count, sizeof *bound);
  Arena *previous = arena_create();
  Error *err = NULL;
  for (size_t k = 0; !err && k < case_step_count(item); k++) {
    const Case *step = case_step(item, k);
    Arena *current = arena_create();
    Evaluated evaluated;
    request.arguments = artifact_arguments(current, artifact, step->inputs);
    err = step_wrap(item, k, evaluate_call(current, &request, &evaluated));
    for (size_t i = 0; !err && i < artifact->output_count; i++, bound++) {
      *bound = (MeasuredBound){step->tolerances[i], step->goldens[i].shape};
      if (evaluated.exact && state_is_compared(artifact, item, k, i))
        err = measure_output(arena, &request, &evaluated, step, i, bound);
    }
    if (artifact->carry_count) request.previous = evaluated;
    arena_destroy(previous);
    previous = current;
  }
  arena_destroy(previous);
  return err;
}
