// The intervals hold what the device's arithmetic gives, and the judge sees slight faults.
#include <math.h>
#include <stdlib.h>

#include "runner/judge.h"
#include "tests/unit/check.h"

typedef struct {
  Bindings arguments;
  MlirValue result;
} Function;

// `body` makes %r, of the type !R, from %x and %y, of the type !T.
static Function open_function(Arena *arena, const char *types, const char *body,
                              const Tensor *arguments) {
  const char *ir = arena_printf(
      arena, "%s\nfunc.func @f(%%x: !T, %%y: !T) -> !R {\n%s\nreturn %%r : !R }", types, body);
  Module *module = NULL;
  MlirOperation function;
  assert_ok(module_open("m.mlir", bytes_of_string(ir), &module));
  arena_adopt(arena, module->arena);
  assert_ok(module_find_function(module, NULL, &function));
  MlirBlock block = ir_block(function, 0);
  return (Function){interpret_bind_arguments(arena, block, arguments),
                    ir_operand(mlirBlockGetTerminator(block), 0)};
}

static Tensor evaluate(Arena *arena, const Function *function, Arithmetic arithmetic) {
  Binding result = {function->result};
  assert_ok(interpret_values(arena, function->arguments, arithmetic, (Bindings){&result, 1}));
  return result.tensor;
}

static Judgement judge(Arena *arena, const Function *function, const Tensor *got) {
  Judgement judgement;
  assert_ok(judge_tensor(arena, function->arguments, function->result, got, false, &judgement));
  return judgement;
}

static double draw(unsigned *seed) { return rand_r(seed) / (double)RAND_MAX; }

static double draw_any(unsigned *seed) {
  static const double edges[] = {0,        -0.0,      1,   -1,    0.5,  2,
                                 INFINITY, -INFINITY, NAN, 1e-40, 3e38, 65504};
  if (draw(seed) < 0.1) return edges[(size_t)rand_r(seed) % COUNT_OF(edges)];
  return (draw(seed) - 0.5) * ldexp(1, rand_r(seed) % 12 - 4);
}

static double draw_signed(unsigned *seed) { return draw(seed) - 0.5; }
static double draw_constant(unsigned *seed) { return 0.1; }

static Tensor random_tensor(Arena *arena, DType dtype, Shape shape, double (*source)(unsigned *),
                            unsigned *seed) {
  Tensor tensor = {dtype, shape};
  void *elements;
  assert_ok(tensor_alloc(arena, &tensor, &elements));
  for (size_t i = 0; i < shape_count(&shape); i++)
    dtype_store_f64(dtype, elements, i, source(seed));
  return tensor;
}

static const char *random_chain(Arena *arena, unsigned *seed) {
  static const char *const unary[] = {
      "arith.negf", "math.absf", "math.exp", "math.log",   "math.sqrt", "math.rsqrt", "math.tanh",
      "math.erf",   "math.sin",  "math.cos", "math.floor", "math.cosh", "math.tan"};
  static const char *const binary[] = {"arith.addf", "arith.subf",     "arith.mulf",
                                       "arith.divf", "arith.maximumf", "arith.minnumf",
                                       "math.powf",  "arith.remf"};
  const char *names[8] = {"%x", "%y"}, *body = "";
  for (size_t i = 2; i < 6; i++) {
    const char *a = names[i - 1], *b = names[(size_t)rand_r(seed) % i], *step;
    names[i] = i == 5 ? "%r" : arena_printf(arena, "%%v%zu", i);
    int kind = rand_r(seed) % 7;
    if (kind == 0)
      body = arena_printf(arena, "%s%%c%zu = arith.cmpf olt, %s, %s : !T\n", body, i, a, b);
    if (kind == 0)
      step = arena_printf(arena, "arith.select %%c%zu, %%x, %s : tensor<600xi1>, !T", i, a);
    else if (kind < 4)
      step = arena_printf(arena, "%s %s : !T", unary[(size_t)rand_r(seed) % COUNT_OF(unary)], a);
    else
      step = arena_printf(arena, "%s %s, %s : !T", binary[(size_t)rand_r(seed) % COUNT_OF(binary)],
                          b, a);
    body = arena_printf(arena, "%s%s = %s\n", body, names[i], step);
  }
  return body;
}

static void intervals_hold_what_devices_compute(void **state) {
  static const DType dtypes[] = {DTYPE_F32, DTYPE_F16, DTYPE_BF16};
  unsigned seed = 1;
  size_t bounded = 0, all = 0;
  for (size_t round = 0; round < check_rounds(150, 5000); round++) {
    Arena *arena = arena_create();
    DType dtype = dtypes[round % COUNT_OF(dtypes)];
    Tensor arguments[] = {random_tensor(arena, dtype, SHAPE(600), draw_any, &seed),
                          random_tensor(arena, dtype, SHAPE(600), draw_any, &seed)};
    const char *types =
                   arena_printf(arena, "!T = tensor<600x%s>\n!R = !T", dtype_info(dtype)->mlir),
               *body = random_chain(arena, &seed);
    Function function = open_function(arena, types, body, arguments);
    for (uint64_t device = 0; device < 2; device++) {
      Tensor got = evaluate(arena, &function, (Arithmetic){PRECISION_DEVICE, device});
      Judgement judgement = judge(arena, &function, &got);
      if (!judgement.is_right)
        fail_msg("%s\n%sat %g, %g: %s", types, body, tensor_f64(&arguments[0], judgement.worst),
                 tensor_f64(&arguments[1], judgement.worst),
                 judgement_describe(arena, &judgement, &got, dtype));
      bounded += judgement.bounded_count;
      all += 600;
    }
    arena_destroy(arena);
  }
  assert_true((double)bounded > 0.85 * (double)all);
}

// x times the transpose of y, summed in f32 and rounded to !R.
static Function open_matmul(Arena *arena, DType dtype, int64_t size, int64_t depth,
                            double (*source)(unsigned *)) {
  unsigned seed = 2;
  Tensor *arguments = arena_alloc(arena, 2, sizeof *arguments);
  for (size_t i = 0; i < 2; i++)
    arguments[i] = random_tensor(arena, DTYPE_F32, SHAPE(size, depth), source, &seed);
  const char *types =
      arena_printf(arena, "!T = tensor<?x?xf32>\n!S = tensor<%dx%dxf32>\n!R = tensor<%dx%dx%s>",
                   (int)size, (int)size, (int)size, (int)size, dtype_info(dtype)->mlir);
  const char *body = arena_printf(arena,
                                  "%%z = arith.constant dense<0.0> : !S\n"
                                  "%%s = linalg.contract indexing_maps = [affine_map<(m, n, k) -> "
                                  "(m, k)>, affine_map<(m, n, k) -> (n, k)>, "
                                  "affine_map<(m, n, k) -> (m, n)>] ins(%%x, %%y : !T, !T) "
                                  "outs(%%z : !S) -> !S\n%%r = %s %%s : !S to !R",
                                  dtype == DTYPE_F32 ? "tensor.cast" : "arith.truncf");
  return open_function(arena, types, body, arguments);
}

static Tensor changed(Arena *arena, const Tensor *exact, double scale, uint32_t kept_bits) {
  Tensor result = {DTYPE_F32, exact->shape};
  union {
    float value;
    uint32_t bits;
  } *elements;
  assert_ok(tensor_alloc(arena, &result, (void **)&elements));
  for (size_t i = 0; i < shape_count(&exact->shape); i++) {
    elements[i].value = (float)(scale * tensor_f64(exact, i));
    elements[i].bits &= kept_bits;
  }
  return result;
}

// Equal terms make every rounding err the same way.
static void sums_in_any_order_pass_and_a_slight_scale_does_not(void **state) {
  double (*const sources[])(unsigned *) = {draw_signed, draw, draw_constant};
  for (size_t i = 0; i < COUNT_OF(sources); i++) {
    Function function = open_matmul(*state, DTYPE_F32, 8, 3000, sources[i]);
    for (uint64_t seed = 0; seed < 4; seed++) {
      Tensor got = evaluate(*state, &function, (Arithmetic){PRECISION_DEVICE, seed});
      assert_true(judge(*state, &function, &got).is_right);
      Tensor scaled = changed(*state, &got, 1.001, UINT32_MAX);
      assert_false(judge(*state, &function, &scaled).is_right);
    }
  }
}

static double draw_by_row(unsigned *seed) {
  return draw(seed) < 0.0002 ? 100 * draw(seed) : draw(seed) / 100;
}

// The sums are so long that each element's range has room for either neighbour.
static void truncation_that_no_element_shows_is_a_bias(void **state) {
  Function function = open_matmul(*state, DTYPE_F16, 48, 34000, draw_by_row);
  Tensor exact = evaluate(*state, &function, (Arithmetic){PRECISION_UNROUNDED});
  Tensor rounded = evaluate(*state, &function, (Arithmetic){PRECISION_F64});
  Tensor truncated = changed(*state, &exact, 1, 0xffffe000);
  assert_true(judge(*state, &function, &rounded).is_right);
  Judgement judgement = judge(*state, &function, &truncated);
  assert_int_equal(judgement.wrong_count, 0);
  assert_true(!judgement.is_right && judgement.is_biased && fabs(judgement.bias + 0.5) < 0.1);
}

// The product lies 6e-7 from a tie of bf16, and what is left after the residual is all of the flip.
static void a_flip_at_a_tie_may_be_magnified_and_no_more(void **state) {
  Tensor arguments[] = {{DTYPE_F32, SHAPE(64), arena_alloc(*state, 64, sizeof(float))},
                        {DTYPE_F32, SHAPE(64), arena_alloc(*state, 64, sizeof(float))}};
  for (size_t i = 0; i < 64; i++) {
    ((float *)arguments[0].data)[i] = (float)((1 + 0x1p-8 + 6e-7) / 64);
    ((float *)arguments[1].data)[i] = 1;
  }
  Function function = open_function(
      *state, "!T = tensor<64xf32>\n!R = tensor<bf16>",
      "%z = arith.constant dense<0.0> : tensor<f32>\n%one = arith.constant dense<1.0> : !R\n"
      "%s = linalg.dot ins(%x, %y : !T, !T) outs(%z : tensor<f32>) -> tensor<f32>\n"
      "%n = arith.truncf %s : tensor<f32> to !R\n%r = arith.subf %n, %one : !R",
      arguments);
  for (int places = -1; places <= 2; places++) {
    Tensor got = {DTYPE_F32, .data = &(float){(float)places * 0x1p-7f}};
    assert_int_equal(judge(*state, &function, &got).is_right, places == 0 || places == 1);
  }
}

// erf(7) is 1 or just below it, so either answer is right.
static void a_base_that_may_be_one_has_a_power_at_nan(void **state) {
  Tensor arguments[] = {{DTYPE_F32, .data = &(float){7}}, {DTYPE_F32, .data = &(float){NAN}}};
  Function function =
      open_function(*state, "!T = tensor<f32>\n!R = !T",
                    "%base = math.erf %x : !T\n%r = math.powf %base, %y : !T", arguments);
  assert_true(judge(*state, &function, &(Tensor){DTYPE_F32, .data = &(float){1}}).is_right);
  assert_true(judge(*state, &function, &(Tensor){DTYPE_F32, .data = &(float){NAN}}).is_right);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(intervals_hold_what_devices_compute),
      ARENA_TEST(sums_in_any_order_pass_and_a_slight_scale_does_not),
      ARENA_TEST(truncation_that_no_element_shows_is_a_bias),
      ARENA_TEST(a_flip_at_a_tie_may_be_magnified_and_no_more),
      ARENA_TEST(a_base_that_may_be_one_has_a_power_at_nan),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
