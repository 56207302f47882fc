#include "runner/triage/expect.h"

#include <math.h>

#include "tank/interpret/ir.h"

// A device that sums in another order may lose this many times what the host does.
enum { NOISE_MARGIN = 8 };

// The relative part is the dtype's default, which covers a driver's exp. The floor under the
// absolute part covers functions such as tanh and erf, whose error does not shrink near zero.
static Tolerance tolerance_of(const Tensor *exact, const Tensor *stepwise, DType dtype) {
  double rtol = dtype_info(dtype)->tolerance, noise = 0, largest = 0;
  for (size_t i = 0, count = shape_count(&exact->shape); rtol > 0 && i < count; i++) {
    double size = fabs(tensor_f64(exact, i));
    double error = fabs(tensor_f64(stepwise, i) - tensor_f64(exact, i));
    if (!isfinite(error)) continue;
    // What the relative part allows is left out, or a mask of -1e38 would set the noise.
    noise = fmax(noise, error - size * rtol / NOISE_MARGIN);
    largest = fmax(largest, size);
  }
  return (Tolerance){NOISE_MARGIN * noise + fmin(largest, 1) * rtol / NOISE_MARGIN, rtol};
}

static Error *expect_one(Arena *arena, const Binding *exact, const Binding *stepwise,
                         Expectation *out) {
  Tensor type;
  Error *err;
  if ((err = ir_type(exact->value, &type))) return err;
  if ((err = interpret_round(arena, &exact->tensor, type.dtype, &out->expected))) return err;
  if ((err = interpret_round(arena, &stepwise->tensor, type.dtype, &out->stepwise))) return err;
  if (!shape_equal(&out->expected.shape, &out->stepwise.shape)) out->stepwise = out->expected;
  out->tolerance = tolerance_of(&out->expected, &out->stepwise, type.dtype);
  return NULL;
}

Error *expect_values(Arena *arena, Bindings known, const MlirValue *values, size_t count,
                     Expectation **out_expectations) {
  Arena *scratch = arena_create();
  Bindings exact = {arena_alloc(scratch, count, sizeof(Binding)), count};
  Bindings stepwise = {arena_alloc(scratch, count, sizeof(Binding)), count};
  for (size_t i = 0; i < count; i++) exact.items[i].value = stepwise.items[i].value = values[i];
  Expectation *expectations = arena_alloc(arena, count, sizeof *expectations);
  Error *err = interpret_values(scratch, known, (Arithmetic){PRECISION_F64}, exact);
  if (!err) err = interpret_values(scratch, known, (Arithmetic){PRECISION_DECLARED}, stepwise);
  for (size_t i = 0; !err && i < count; i++)
    err = expect_one(arena, &exact.items[i], &stepwise.items[i], &expectations[i]);
  arena_destroy(scratch);
  if (!err) *out_expectations = expectations;
  return error_wrap(err, "evaluating on the host");
}

Tensor tensor_with_sign_of(const Tensor *tensor, const Tensor *other) {
  DType dtype = dtype_is_alike(tensor->dtype, other->dtype) ? other->dtype : tensor->dtype;
  return (Tensor){dtype, tensor->shape, tensor->data};
}

Comparison expectation_compare(const Expectation *expectation, const Tensor *got) {
  Tensor signless = tensor_with_sign_of(got, &expectation->expected);
  Comparison exact = compare_tensors(&signless, &expectation->expected, expectation->tolerance);
  if (exact.matches) return exact;
  Comparison stepwise = compare_tensors(&signless, &expectation->stepwise, expectation->tolerance);
  return stepwise.matches ? stepwise : exact;
}
