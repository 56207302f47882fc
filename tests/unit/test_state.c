// Corners, and the bounds that calibration gives to the steps of a case.
#include <math.h>

#include "tank/artifact/compare.h"
#include "tank/artifact/state.h"
#include "tank/calibrate/calibrate.h"
#include "tests/unit/check.h"

// ---- Corners

static size_t draw(uint64_t *seed, size_t below) {
  return (arithmetic_hash(++*seed) >> 32) % below;
}

static void a_corner_is_the_least_that_gives_the_tensor_back(void **state) {
  for (uint64_t round = 0, seed = 0; round < check_rounds(300, 10000); round++) {
    Tensor whole = {round % 2 ? DTYPE_F16 : DTYPE_I64, {draw(&seed, 4)}}, corner, again;
    for (size_t i = 0; i < whole.shape.rank; i++) whole.shape.dims[i] = (int64_t)draw(&seed, 5);
    void *data;
    assert_ok(tensor_alloc(*state, &whole, &data));
    size_t count = shape_count(&whole.shape);
    for (size_t left = draw(&seed, 3); count && left; left--)
      dtype_store_f64(whole.dtype, data, draw(&seed, count), round % 4 == 1 ? NAN : 256);
    assert_ok(corner_cut(*state, &whole, &corner));
    assert_ok(corner_resize(*state, &corner, &whole.shape, &again));
    assert_true(compare_tensors(&again, &whole, (Tolerance){0}).matches);
    for (size_t i = 0; i < corner.shape.rank && corner.shape.dims[i]; i++) {
      Shape smaller = corner.shape;
      smaller.dims[i]--;
      assert_ok(corner_resize(*state, &corner, &smaller, &again));
      assert_ok(corner_resize(*state, &again, &whole.shape, &again));
      assert_false(compare_tensors(&again, &whole, (Tolerance){0}).matches);
    }
  }
}

static bool passes(Arena *arena, float inside, float outside) {
  Tensor golden = {DTYPE_F32, SHAPE(1, 2), (float[]){1, 2}};
  Tensor got = {DTYPE_F32, SHAPE(10, 10), (float[100]){inside, 2, [99] = outside}};
  Tolerance tolerance = {.atol = 0.1, .is_calibrated = true, .rms = 0.01};
  assert_ok(corner_align(arena, &got, &golden, &tolerance));
  return compare_tensors(&got, &golden, tolerance).matches;
}

static void the_rest_of_a_cache_is_checked_and_does_not_dilute_an_error(void **state) {
  assert_true(passes(*state, 1, 0) && passes(*state, 1.001f, 0.05f));
  assert_false(passes(*state, 1, 0.2f));
  assert_false(passes(*state, 1, NAN));
  assert_false(passes(*state, 1.05f, 0.001f));
}

// ---- Calibration

// Each step is (x, past) -> (y, next), with the same x. The goldens are zeros, since calibration
// does not look at them.
static const Case *calibrate_steps(Arena *arena, const char *ir, Tensor x, Port y, Port carried,
                                   size_t count) {
  Tensor inputs[] = {x, {0}}, goldens[] = {{y.dtype, y.shape}, {0}};
  Tolerance tolerances[] = {{.is_calibrated = true}, {.is_calibrated = true}};
  assert_ok(tensor_alloc(arena, goldens, &(void *){NULL}));
  Case *steps = arena_alloc(arena, count, sizeof *steps), item = {"c", .steps = steps, count};
  for (size_t i = 0; i < count; i++) steps[i] = (Case){"c", inputs, goldens, tolerances};
  Artifact artifact = {.name = "m",
                       .function = "f",
                       .ir = bytes_of_string(ir),
                       .inputs = (Port[]){{"x", x.dtype, x.shape}, carried},
                       .input_count = 2,
                       .outputs = (Port[]){y, carried},
                       .output_count = 2,
                       .cases = &item,
                       .case_count = 1,
                       .carries = &(Carry){1, 1},
                       .carry_count = 1};
  const char *warning;
  assert_ok(calibrate_artifact(arena, &artifact, NULL, &warning));
  assert_null(warning);
  return item.steps;
}

// Adding a small x to a large f16 sum rounds the same way step after step, so the error grows far
// beyond that of one addition.
static void a_bound_covers_the_rounding_of_the_earlier_steps(void **state) {
  enum { STEPS = 400, WIDTH = 32 };
  uint16_t x[WIDTH], sums[WIDTH] = {0}, exact[WIDTH];
  for (size_t i = 0; i < WIDTH; i++) dtype_store_f64(DTYPE_F16, x, i, 0.1 + 0.013 * (double)i);
  Port port = {"sum", DTYPE_F16, SHAPE(WIDTH)};
  const Case *steps = calibrate_steps(*state,
                                      "!t = tensor<32xf16>\n"
                                      "func.func @f(%x: !t, %past: !t) -> (!t, !t) {\n"
                                      "  %sum = arith.addf %past, %x : !t\n"
                                      "  return %sum, %sum : !t, !t\n"
                                      "}",
                                      (Tensor){DTYPE_F16, SHAPE(WIDTH), x}, port, port, STEPS);
  Tensor got = {DTYPE_F16, SHAPE(WIDTH), sums}, golden = {DTYPE_F16, SHAPE(WIDTH), exact};
  for (size_t k = 0; k < STEPS; k++) {
    for (size_t i = 0; i < WIDTH; i++) {
      double term = dtype_load_f64(DTYPE_F16, x, i);
      dtype_store_f64(DTYPE_F16, sums, i, dtype_load_f64(DTYPE_F16, sums, i) + term);
      dtype_store_f64(DTYPE_F16, exact, i, (double)(k + 1) * term);
    }
    assert_true(compare_tensors(&got, &golden, steps[k].tolerances[0]).matches);
  }
  assert_true(steps[STEPS - 1].tolerances->sensitivity > 10 * steps[2].tolerances->sensitivity);
  assert_true(compare_tensors(&got, &golden, steps[STEPS - 1].tolerances[1]).matches);
}

// The state is the floor of each row's sum, and y is the state of the step before.
static void a_near_tie_stays_open_in_the_steps_after_it(void **state) {
  Port port = {"floors", DTYPE_I32, SHAPE(2)};
  const Case *steps = calibrate_steps(
      *state,
      "!t = tensor<2xi32>\n"
      "func.func @f(%x: tensor<2x3xf32>, %past: !t) -> (!t, !t) {\n"
      "  %zeros = arith.constant dense<0.0> : tensor<2xf32>\n"
      "  %sums = linalg.reduce { arith.addf } ins(%x : tensor<2x3xf32>)\n"
      "      outs(%zeros : tensor<2xf32>) dimensions = [1]\n"
      "  %floors = arith.fptosi %sums : tensor<2xf32> to !t\n"
      "  return %past, %floors : !t, !t\n"
      "}",
      (Tensor){DTYPE_F32, SHAPE(2, 3), (float[]){1, 1, 0.5f, 0.5f, 0.25f, 0.25f - 0x1p-26f}}, port,
      port, 2);
  assert_int_equal(tolerance_count_open(&steps[0].tolerances[0]), 0);
  // The golden of the state came empty, and had to grow to hold its open element.
  for (size_t i = 0; i < 2; i++) {
    assert_int_equal(shape_count(&steps[1].goldens[i].shape), 2);
    assert_int_equal(tolerance_count_open(&steps[1].tolerances[i]), 1);
    assert_int_equal(steps[1].tolerances[i].open->first, 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(a_corner_is_the_least_that_gives_the_tensor_back),
      ARENA_TEST(the_rest_of_a_cache_is_checked_and_does_not_dilute_an_error),
      ARENA_TEST(a_bound_covers_the_rounding_of_the_earlier_steps),
      ARENA_TEST(a_near_tie_stays_open_in_the_steps_after_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
