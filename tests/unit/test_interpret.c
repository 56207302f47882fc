#include <stdlib.h>

#include "tank/base/text.h"
#include "tank/interpret/interpret.h"
#include "tank/interpret/ir.h"
#include "tests/unit/check.h"

static MlirOperation open_function(Arena *arena, const char *ir) {
  Module *module = NULL;
  MlirOperation function;
  assert_ok(module_open("m.mlir", bytes_of_string(ir), &module));
  arena_adopt(arena, module->arena);
  assert_ok(module_find_function(module, NULL, &function));
  return function;
}

// What the statements below may use. They end by defining %r.
static const char prelude[] =
    "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
    "%c2 = arith.constant 2 : index\n%c3 = arith.constant 3 : index\n"
    "%zero = arith.constant 0.0 : f32\n%nine = arith.constant 9.0 : f32\n"
    "%v = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>\n"
    "%d = tensor.cast %v : tensor<3xf32> to tensor<?xf32>\n"
    "%m = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>\n"
    "%z2 = arith.constant dense<0.0> : tensor<2xf32>\n";

static Error *evaluate(Arena *arena, const char *statements, const char *type, Precision precision,
                       const char **out_text) {
  const char *ir = arena_printf(
      arena,
      "ml_program.global private @g(dense_resource<blob> : tensor<2xi32>) : tensor<2xi32>\n"
      "func.func @f() -> %s {\n%s%s\nreturn %%r : %s\n}\n"
      "{-# dialect_resources: {builtin: {blob: \"0x0400000007000000F8FFFFFF\"}} #-}",
      type, prelude, statements, type);
  Tensor *result;
  Error *err =
      interpret_function(arena, open_function(arena, ir), NULL, (Arithmetic){precision}, &result);
  if (err) return err;
  Text text = {0};
  for (size_t i = 0; i < shape_count(&result->shape); i++)
    text_printf(&text, "%s%.10g", i ? " " : "", tensor_f64(result, i));
  *out_text = text_finish(&text, arena);
  return NULL;
}

static void scalar_ops_follow_mlir(void **state) {
  static const struct {
    const char *a, *b, *type, *op, *result_type, *expected;
  } rows[] = {
      {"-7", "2", "i32", "arith.divsi %a, %b : i32", "i32", "-3"},
      {"-7", "2", "i32", "arith.floordivsi %a, %b : i32", "i32", "-4"},
      {"7", "2", "i32", "arith.ceildivsi %a, %b : i32", "i32", "4"},
      {"-7", "3", "i64", "arith.remsi %a, %b : i64", "i64", "-1"},
      {"-2", "2", "i8", "arith.divui %a, %b : i8", "i8", "127"},
      {"100", "100", "i8", "arith.addi %a, %b : i8", "i8", "-56"},
      {"-128", "1", "i8", "arith.shrui %a, %b : i8", "i8", "64"},
      {"-128", "1", "i8", "arith.shrsi %a, %b : i8", "i8", "-64"},
      {"-1", "1", "i16", "arith.cmpi ugt, %a, %b : i16", "i1", "1"},
      {"-1", "1", "i16", "arith.cmpi sgt, %a, %b : i16", "i1", "0"},
      {"-1", "1", "i16", "arith.maxui %a, %b : i16", "i16", "-1"},
      {"1", "0", "i1", "arith.extui %a : i1 to i32", "i32", "1"},
      {"1", "0", "i1", "arith.sitofp %a : i1 to f32", "f32", "-1"},
      {"16777217", "0", "i64", "arith.sitofp %a : i64 to f32", "f32", "16777216"},
      {"1", "0", "i16", "math.ctlz %a : i16", "i16", "15"},
      {"-2", "3", "i32", "math.ipowi %a, %b : i32", "i32", "-8"},
      {"-2.75", "0.0", "f32", "arith.fptosi %a : f32 to i32", "i32", "-2"},
      {"1.0", "0.0", "f32", "arith.bitcast %a : f32 to i32", "i32", "1065353216"},
      {"2049.0", "0.0", "f32", "arith.truncf %a : f32 to f16", "f16", "2048"},
      {"0x7FC00000", "1.0", "f32", "arith.maximumf %b, %a : f32", "f32", "nan"},
      {"0x7FC00000", "1.0", "f32", "arith.maxnumf %a, %b : f32", "f32", "1"},
      {"-0.0", "0.0", "f32", "arith.minimumf %b, %a : f32", "f32", "-0"},
      {"0x7FC00000", "1.0", "f32", "arith.cmpf ugt, %a, %b : f32", "i1", "1"},
      {"0x7FC00000", "1.0", "f32", "arith.cmpf one, %a, %b : f32", "i1", "0"},
      {"2.0", "1.0", "f32", "arith.cmpf ule, %a, %b : f32", "i1", "0"},
      {"2.0", "1.0", "f32", "arith.cmpf uno, %a, %b : f32", "i1", "0"},
      {"2.5", "0.0", "f32", "math.roundeven %a : f32", "f32", "2"},
      {"1.0", "0.0", "f32", "math.erf %a : f32", "f32", "0.8427007929"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const char *text = NULL;
    const char *statements =
        arena_printf(*state, "%%a = arith.constant %s : %s\n%%b = arith.constant %s : %s\n%%r = %s",
                     rows[i].a, rows[i].type, rows[i].b, rows[i].type, rows[i].op);
    assert_ok(evaluate(*state, statements, rows[i].result_type, PRECISION_F64, &text));
    assert_string_equal(text, rows[i].expected);
  }
}

#define MAP_1D "affine_map<(i) -> (i)>"
#define OVER_Z2(body)                                                                \
  "%r = linalg.generic {indexing_maps = [" MAP_1D                                    \
  "], iterator_types = [\"parallel\"]}\n"                                            \
  "outs(%z2 : tensor<2xf32>) { ^bb0(%out: f32):\n%i = linalg.index 0 : index\n" body \
  "\n"                                                                               \
  "linalg.yield %y : f32 } -> tensor<2xf32>"

static const struct {
  const char *statements, *type, *expected;
} programs[] = {
    {"%r = arith.mulf %d, %d : tensor<?xf32>", "tensor<?xf32>", "1 4 16"},
    {"%r = tensor.dim %d, %c0 : tensor<?xf32>", "index", "3"},
    {"%r = affine.apply affine_map<(a)[b] -> ((a - 8) mod b)>(%c1)[%c3]", "index", "2"},
    {"%r = affine.min affine_map<(a) -> (a * 2, 5, a + 1)>(%c3)", "index", "4"},
    {"%r = arith.constant dense<[true, false, true]> : tensor<3xi1>", "tensor<3xi1>", "1 0 1"},
    {"%r = ml_program.global_load_const @g : tensor<2xi32>", "tensor<2xi32>", "7 -8"},
    {"%r = tensor.splat %nine[%c2] : tensor<?xf32>", "tensor<?xf32>", "9 9"},
    {"%r = tensor.from_elements %nine, %zero : tensor<2xf32>", "tensor<2xf32>", "9 0"},
    {"%r = tensor.generate %c3 { ^bb0(%i: index): tensor.yield %i : index } : tensor<?xindex>",
     "tensor<?xindex>", "0 1 2"},
    {"%r = tensor.concat dim(1) %m, %m : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>",
     "tensor<2x6xf32>", "1 2 3 1 2 3 4 5 6 4 5 6"},
    {"%r = tensor.pad %d low[%c1] high[2] { ^bb0(%i: index): tensor.yield %nine : f32 }"
     " : tensor<?xf32> to tensor<?xf32>",
     "tensor<?xf32>", "9 1 2 4 9 9"},
    {"%r = tensor.extract_slice %m[1, 0] [1, %c2] [1, 2] : tensor<2x3xf32> to tensor<?xf32>",
     "tensor<?xf32>", "4 6"},
    {"%r = tensor.insert_slice %z2 into %m[0, %c1] [2, 1] [1, 1]"
     " : tensor<2xf32> into tensor<2x3xf32>",
     "tensor<2x3xf32>", "1 0 3 4 0 6"},
    {"%e = tensor.expand_shape %d [[0, 1]] output_shape [1, %c3] : tensor<?xf32> into "
     "tensor<1x?xf32>\n%r = tensor.collapse_shape %e [[0, 1]] : tensor<1x?xf32> into tensor<?xf32>",
     "tensor<?xf32>", "1 2 4"},
    {"%e = tensor.empty() : tensor<3x2xf32>\n%r = linalg.transpose ins(%m : tensor<2x3xf32>) "
     "outs(%e : tensor<3x2xf32>) permutation = [1, 0]",
     "tensor<3x2xf32>", "1 4 2 5 3 6"},
    {"%r = linalg.matvec ins(%m, %v : tensor<2x3xf32>, tensor<3xf32>) outs(%z2 : tensor<2xf32>)"
     " -> tensor<2xf32>",
     "tensor<2xf32>", "17 38"},
    {"%k = arith.constant dense<[1.0, 10.0]> : tensor<2xf32>\n%r = linalg.conv_1d ins(%v, %k : "
     "tensor<3xf32>, tensor<2xf32>) outs(%z2 : tensor<2xf32>) -> tensor<2xf32>",
     "tensor<2xf32>", "21 42"},
    {"%r = linalg.reduce { arith.maximumf } ins(%m : tensor<2x3xf32>) outs(%z2 : tensor<2xf32>) "
     "dimensions = [1]",
     "tensor<2xf32>", "3 6"},
    {"%r = linalg.map { arith.subf } ins(%v, %v : tensor<3xf32>, tensor<3xf32>) "
     "outs(%v : tensor<3xf32>)",
     "tensor<3xf32>", "0 0 0"},
    {"%r = linalg.softmax dimension(0) ins(%m : tensor<2x3xf32>) outs(%m : tensor<2x3xf32>) -> "
     "tensor<2x3xf32>",
     "tensor<2x3xf32>",
     "0.04742587318 0.04742587318 0.04742587318 0.9525741268 0.9525741268 0.9525741268"},
    {"%r = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2, (i + 2) mod "
     "3)>, " MAP_1D
     "], iterator_types = [\"parallel\"]} ins(%m : tensor<2x3xf32>) outs(%v : tensor<3xf32>) {"
     "^bb0(%a: f32, %out: f32): linalg.yield %a : f32 } -> tensor<3xf32>",
     "tensor<3xf32>", "3 1 5"},
    // The loop swaps what it carries.
    {OVER_Z2(
         "%s:2 = scf.for %j = %i to %c3 step %c1 iter_args(%p = %zero, %q = %nine) -> (f32, f32)"
         "{ %x = tensor.extract %d[%j] : tensor<?xf32>\n%t = arith.addf %q, %x : f32\n"
         "scf.yield %t, %p : f32, f32 }\n%y = arith.subf %s#0, %s#1 : f32"),
     "tensor<2xf32>", "12 -7"},
    {OVER_Z2("%p = arith.cmpi eq, %i, %c0 : index\n"
             "%y = scf.if %p -> f32 { scf.yield %nine : f32 } else { scf.yield %out : f32 }"),
     "tensor<2xf32>", "9 0"},
    {OVER_Z2("%n = scf.while (%j = %i) : (index) -> index { %p = arith.cmpi slt, %j, %c1 : index\n"
             "scf.condition(%p) %j : index } do { ^bb0(%j: index):\n"
             "%k = arith.addi %j, %c2 : index\nscf.yield %k : index }\n"
             "%y = tensor.extract %v[%n] : tensor<3xf32>"),
     "tensor<2xf32>", "4 2"},
    // As in torch-mlir's embedding bag, a select drops a read out of bounds.
    {OVER_Z2("%j = arith.addi %i, %c2 : index\n%x = tensor.extract %v[%j] : tensor<3xf32>\n"
             "%p = arith.cmpi eq, %j, %c3 : index\n%y = arith.select %p, %nine, %x : f32"),
     "tensor<2xf32>", "4 9"},
    // Writing in place must leave %w as it was.
    {"%w = arith.addf %v, %v : tensor<3xf32>\n"
     "%u = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %w) -> tensor<3xf32> {\n"
     "%n = tensor.insert %nine into %t[%i] : tensor<3xf32>\nscf.yield %n : tensor<3xf32> }\n"
     "%r = arith.subf %u, %w : tensor<3xf32>",
     "tensor<3xf32>", "7 5 0"},
    {"%r = scf.while (%t = %v) : (tensor<3xf32>) -> tensor<3xf32> {\n"
     "%x = tensor.extract %t[%c0] : tensor<3xf32>\n%p = arith.cmpf olt, %x, %nine : f32\n"
     "scf.condition(%p) %t : tensor<3xf32> } do { ^bb0(%t: tensor<3xf32>):\n"
     "%n = arith.addf %t, %v : tensor<3xf32>\nscf.yield %n : tensor<3xf32> }",
     "tensor<3xf32>", "9 18 36"},
    {"%p = arith.cmpi slt, %c1, %c0 : index\n%r = scf.if %p -> tensor<?xf32> {\n"
     "scf.yield %d : tensor<?xf32> } else { %n = arith.negf %d : tensor<?xf32>\n"
     "scf.yield %n : tensor<?xf32> }",
     "tensor<?xf32>", "-1 -2 -4"},
};

static void programs_give_their_results(void **state) {
  for (size_t i = 0; i < COUNT_OF(programs); i++) {
    const char *text = NULL;
    assert_ok(evaluate(*state, programs[i].statements, programs[i].type, PRECISION_F64, &text));
    assert_string_equal(text, programs[i].expected);
  }
}

static void what_mlir_leaves_undefined_is_an_error(void **state) {
  static const struct {
    const char *statements, *type, *message;
  } rows[] = {
      {"%r = tensor.extract %d[%c3] : tensor<?xf32>", "f32", "outside a tensor"},
      {"%r = arith.divsi %c1, %c0 : index", "index", "by zero"},
      {"%r = arith.cmpi eq, %c0, %c1 : index\ncf.assert %r, \"no good\"", "i1", "no good"},
      {"%r = tensor.cast %d : tensor<?xf32> to tensor<2xf32>", "tensor<2xf32>", "does not fit"},
      {"%r = tensor.extract_slice %d[2] [2] [1] : tensor<?xf32> to tensor<2xf32>", "tensor<2xf32>",
       "outside dimension 0"},
      {"%r = linalg.copy ins(%d : tensor<?xf32>) outs(%z2 : tensor<2xf32>) -> tensor<2xf32>",
       "tensor<2xf32>", "sizes 3 and 2"},
  };
  const char *text;
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    assert_error(evaluate(*state, rows[i].statements, rows[i].type, PRECISION_F64, &text),
                 ERROR_INPUT, rows[i].message);
  assert_error(evaluate(*state, "%r, %s = math.sincos %nine : f32", "f32", PRECISION_F64, &text),
               ERROR_UNSUPPORTED, "math.sincos");
  const char *loop =
      "%one = arith.constant 1 : i8\n%end = arith.constant 200 : i8\n"
      "%r = scf.for unsigned %i = %one to %end step %one iter_args(%x = %zero) -> f32 : i8 {\n"
      "scf.yield %nine : f32 }";
  assert_error(evaluate(*state, loop, "f32", PRECISION_F64, &text), ERROR_UNSUPPORTED, "unsigned");
}

static void declared_precision_rounds_each_step(void **state) {
  const char *dot =
      "%x = arith.constant dense<[16777216.0, 1.0, 1.0]> : tensor<3xf32>\n"
      "%y = arith.constant dense<1.0> : tensor<3xf32>\n"
      "%z = arith.constant dense<0.0> : tensor<f32>\n"
      "%r = linalg.dot ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%z : tensor<f32>) -> "
      "tensor<f32>";
  const char *text = NULL;
  assert_ok(evaluate(*state, dot, "tensor<f32>", PRECISION_F64, &text));
  assert_string_equal(text, "16777218");
  assert_ok(evaluate(*state, dot, "tensor<f32>", PRECISION_DECLARED, &text));
  assert_string_equal(text, "16777216");
}

static Tensor random_tensor(Arena *arena, Shape shape, unsigned *seed) {
  Tensor tensor = {DTYPE_F32, shape};
  float *elements;
  assert_ok(tensor_alloc(arena, &tensor, (void **)&elements));
  for (size_t i = 0; i < shape_count(&shape); i++) elements[i] = (float)(rand_r(seed) % 999) / 7;
  return tensor;
}

// Two negations keep the second result off the fast path.
static void contractions_match_the_general_path_bit_for_bit(void **state) {
#define PRODUCT(name, extra, term)                                                       \
  name " = linalg.generic {indexing_maps = [affine_map<(b, m, n, k) -> (m, b, k)>, "     \
       "affine_map<(b, m, n, k) -> (b, n, k)>, affine_map<(b, m, n, k) -> (b, n, m)>], " \
       "iterator_types = [\"parallel\", \"parallel\", \"parallel\", \"reduction\"]} "    \
       "ins(%a, %b : !T, !T) outs(%c : !T) { ^bb0(%x: f32, %y: f32, %s: f32):\n"         \
       "%p = arith.mulf %y, %x : f32\n" extra "%t = arith.addf %s, " term                \
       " : f32\nlinalg.yield %t : f32 } -> !T\n"
  MlirOperation function = open_function(
      *state,
      "!T = tensor<?x?x?xf32>\nfunc.func @f(%a: !T, %b: !T, %c: !T) -> (!T, !T) {\n" PRODUCT(
          "%fast", "", "%p")
          PRODUCT("%slow", "%n = arith.negf %p : f32\n%q = arith.negf %n : f32\n",
                  "%q") "return %fast, %slow : !T, !T }");
  unsigned seed = 1;
  for (size_t round = 0; round < check_rounds(6, 100); round++) {
    int64_t b = 1 + rand_r(&seed) % 2, m = rand_r(&seed) % 70, n = 1 + rand_r(&seed) % 70;
    int64_t k = rand_r(&seed) % 200;
    Tensor arguments[] = {random_tensor(*state, SHAPE(m, b, k), &seed),
                          random_tensor(*state, SHAPE(b, n, k), &seed),
                          random_tensor(*state, SHAPE(b, n, m), &seed)};
    Tensor *results;
    assert_ok(
        interpret_function(*state, function, arguments, (Arithmetic){PRECISION_F64}, &results));
    assert_true(shape_equal(&results[0].shape, &arguments[2].shape));
    assert_memory_equal(results[0].data, results[1].data, tensor_size_bytes(results));
  }
}

static void only_what_lies_between_known_and_wanted_runs(void **state) {
  MlirOperation function = open_function(*state,
                                         "func.func @f(%x: f32) -> f32 { %y = math.exp %x : f32\n"
                                         "%z = arith.negf %y : f32\nreturn %z : f32 }");
  MlirOperation first = mlirBlockGetFirstOperation(ir_block(function, 0));
  Binding known = {ir_result(first, 0), {DTYPE_F32, .data = &(float){5}}};
  Binding wanted = {ir_result(mlirOperationGetNextInBlock(first), 0)};
  assert_ok(interpret_values(*state, (Bindings){&known, 1}, (Arithmetic){PRECISION_F64},
                             (Bindings){&wanted, 1}));
  assert_true(tensor_f64(&wanted.tensor, 0) == -5);
  assert_error(
      interpret_values(*state, (Bindings){0}, (Arithmetic){PRECISION_F64}, (Bindings){&wanted, 1}),
      ERROR_INPUT, "unknown");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(scalar_ops_follow_mlir),
      ARENA_TEST(programs_give_their_results),
      ARENA_TEST(what_mlir_leaves_undefined_is_an_error),
      ARENA_TEST(declared_precision_rounds_each_step),
      ARENA_TEST(contractions_match_the_general_path_bit_for_bit),
      ARENA_TEST(only_what_lies_between_known_and_wanted_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
