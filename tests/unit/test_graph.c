// Sizes, the builders' refusals, and the reference on cases whose answers are known.
#include <math.h>

#include "gen/nn/attention.h"
#include "gen/nn/scatter.h"
#include "gen/nn/softmax.h"
#include "gen/nn/tensors.h"
#include "tank/artifact/constant_check.h"
#include "tank/base/text.h"
#include "tests/unit/check.h"

static void equal_polynomials_are_one_size(void **state) {
  Graph *g = graph_create(*state);
  Size a = size_symbol(g, "a", 0, SIZE_LIMIT), b = size_symbol(g, "b", 1, 512);
  Size sum = size_add(g, a, b), difference = size_subtract(g, a, b);
  Size squares = size_subtract(g, size_multiply(g, a, a), size_multiply(g, b, b));
  assert_true(size_multiply(g, sum, difference) == squares);
  assert_true(size_divide(g, squares, sum) == difference);
  assert_true(size_subtract(g, sum, a) == b);
  assert_true(size_divide(g, size_add(g, size_multiply(g, 4, a), 3), 2) ==
              size_add(g, size_multiply(g, a, 2), 1));
  assert_int_equal(size_divide(g, -7, 2), -4);
  assert_true(size_min(g, b, 512) == b && size_min(g, INT64_MAX, a) == a &&
              size_max(g, sum, a) == sum);
  assert_string_equal(size_describe(g, size_min(g, b, 8)), "min(b, 8)");
  assert_string_equal(size_describe(g, size_divide(g, size_add(g, a, 1), 2)), "floordiv(a + 1, 2)");

  DimRule rule = size_rule(g, size_add(g, size_multiply(g, a, 26), 1));
  assert_true(rule.symbol && rule.scale == 26 && rule.offset == 1);
  assert_null(size_rule(g, sum).symbol);
  assert_ok(graph_check(g));
  size_multiply(g, SIZE_LIMIT, 4);
  assert_error(graph_check(g), ERROR_INPUT, "too large");
}

static const Node *numbers(Graph *graph, DType dtype, size_t count, const double *values) {
  void *data = arena_alloc(graph->arena, count, sizeof(double));
  for (size_t i = 0; i < count; i++) dtype_store_f64(dtype, data, i, values[i]);
  return graph_constant(graph, (Tensor){dtype, SHAPE((int64_t)count), data});
}

#define VECTOR(dtype, ...) \
  numbers(g, dtype, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})
#define F32(...) VECTOR(DTYPE_F32, __VA_ARGS__)
#define I64(...) VECTOR(DTYPE_I64, __VA_ARGS__)
#define TABLE graph_reshape(g, F32(1, -1, 2, -2, 4, -4, 8, -8), SHAPE(4, 2))

static void write_elements(Text *text, const Tensor *tensor) {
  for (size_t i = 0; i < shape_count(&tensor->shape); i++)
    text_printf(text, "%s%g", i ? " " : "", tensor_f64(tensor, i));
}

// The elements of `node`, and those of the other way if there is one; or the fault.
static const char *outcome(Graph *graph, const Node *node) {
  graph_output(graph, "y", node);
  Tensor *result, *other;
  Error *err = graph_evaluate_choices(graph, NULL, graph->arena, &result, &other);
  Text text = {0};
  if (err)
    text_puts(&text, err->message);
  else
    write_elements(&text, result);
  if (other) {
    text_puts(&text, " or ");
    write_elements(&text, other);
  }
  error_free(err);
  return text_finish(&text, graph->arena);
}

#define GIVES(node, expected)                        \
  do {                                               \
    Graph *g = graph_create(*state);                 \
    assert_string_equal(outcome(g, node), expected); \
  } while (0)

static const Node *attend_to_nothing(Graph *g) {
  const Node *mask = graph_reshape(g, VECTOR(DTYPE_BOOL, 0, 1, 0, 0), SHAPE(4, 1));
  return graph_attention(g, (Attention){TABLE, TABLE, TABLE, mask, .scale = 0});
}

static void the_reference_knows_the_edge_cases(void **state) {
  GIVES(graph_binary(g, SCALAR_REMAINDER, I64(-7, 7, -6), I64(3, -3, 3)), "2 -2 0");
  GIVES(graph_binary(g, SCALAR_FLOOR_DIV, I64(-7, 7, -6), I64(3, -3, 3)), "-3 -3 -2");
  GIVES(graph_binary(g, SCALAR_DIV, I64(-7, -0x1p63), I64(3, -1)), "-2 -9.22337e+18");
  GIVES(graph_binary(g, SCALAR_REMAINDER, F32(1.5), F32(-1)), "-0.5");
  GIVES(graph_binary(g, SCALAR_FLOOR_DIV, F32(1, -1, 1), F32(0.1, 0.25, 0)), "9 -4 inf");
  GIVES(graph_binary(g, SCALAR_POW, F32(-2, 0), F32(3, 0)), "-8 1");
  GIVES(graph_binary(g, SCALAR_MAX, F32(NAN, 1), F32(1, NAN)), "nan nan");
  GIVES(graph_unary(g, SCALAR_GELU_TANH, F32(-14, 21)), "-0 21");
  GIVES(graph_unary(g, SCALAR_ROUND, F32(0.5, 1.5, -2.5)), "0 2 -2");
  GIVES(graph_binary_number(g, SCALAR_ADD, VECTOR(DTYPE_I8, 127), 1), "-128");
  GIVES(graph_cast(g, graph_cast(g, F32(2049, 1e5), DTYPE_F16), DTYPE_F32), "2048 inf");
  GIVES(graph_softmax(g, F32(-INFINITY, -INFINITY), 0), "nan nan");
  GIVES(attend_to_nothing(g), "0 0 3.75 -3.75 0 0 0 0");
  GIVES(graph_slice(g, TABLE, 0, 3, 1, 1), "8 -8");
  GIVES(graph_reduce(g, SCALAR_MAX, graph_slice(g, TABLE, 0, 0, 0, 1), 1), "-inf -inf");
}

static void open_choices_are_also_taken_another_way(void **state) {
  GIVES(graph_any_tie(g, I64(1, 0, 2, 4, 3), F32(5, 1, 5, 9, 5), 0), "1 0 2 4 3 or 1 2 4 0 3");
  GIVES(graph_any_tie(g, I64(0), F32(NAN, 1, NAN), 0), "0 or 2");
  GIVES(graph_any_tie(g, I64(2, -1), F32(1, 1, 2), 0), "2 -1");
  GIVES(graph_any_tie(g, graph_reshape(g, I64(0, 0), SHAPE(1, 2)),
                      graph_reshape(g, I64(7, 7, 8, 8, 9, 7), SHAPE(3, 2)), 0),
        "0 0 or 0 2");
  GIVES(graph_scatter_over(g, F32(0, 0, 0), 0, I64(1, 2, 1, 1), F32(5, 6, 7, 8)), "0 8 6 or 0 5 6");
  GIVES(graph_scatter_over(g, F32(0, 0, 0), 0, I64(1, 2), F32(5, 6)), "0 5 6");
  GIVES(graph_cast(g, F32(-128.5, 127.5, NAN, 128), DTYPE_I8),
        "-128 127 0 -128 or -128 127 -128 127");
  GIVES(graph_cast(g, F32(-0.5, 255.5), DTYPE_U8), "0 255");
  GIVES(graph_cast(g, F32(-0x1p63, 0x1p63), DTYPE_I64),
        "-9.22337e+18 9.22337e+18 or -9.22337e+18 -9.22337e+18");
  GIVES(graph_bitcast(g, graph_unary(g, SCALAR_SQRT, F32(-1, 0)), DTYPE_I32),
        "2.14329e+09 0 or -1 0");
  GIVES(graph_bitcast(g, F32(NAN, -0.0), DTYPE_I32), "2.14329e+09 -2.14748e+09");
  GIVES(graph_take(g, F32(3), 0, graph_cast(g, F32(NAN), DTYPE_I64)), "3");
}

static void faults_name_their_cause(void **state) {
  GIVES(graph_binary(g, SCALAR_ADD, F32(1, 2), F32(1, 2, 3)),
        "f32[2] and f32[3] do not broadcast together");
  GIVES(graph_binary(g, SCALAR_ADD, F32(1), I64(1)), "operand 0 of add is f32, not i64");
  GIVES(graph_softmax(g, graph_unary(g, SCALAR_EXP, I64(1)), 0), "exp is not defined for i64");
  GIVES(graph_reshape(g, TABLE, SHAPE(3, 3)), "f32[4,2] cannot be reshaped to f32[3,3]");
  GIVES(graph_slice(g, TABLE, 0, 2, 2, 2), "f32[4,2] has no 2 positions from 2 along dimension 0");
  GIVES(graph_contract(g, "ik,kj->ij", TABLE, TABLE),
        "f32[4,2] and f32[4,2] cannot be multiplied as ik,kj->ij");
  GIVES(graph_binary(g, SCALAR_FMOD, I64(1), I64(0)), "fmod: integer division by zero");
  GIVES(graph_take(g, TABLE, 0, I64(4)),
        "gather: an index is 4, but dimension 0 of reshape has size 4");
  GIVES(graph_bag(g, (Bag){TABLE, I64(-1), I64(0)}), "bag: id 0 is -1, but reshape has 4 rows");
  GIVES(graph_bag(g, (Bag){TABLE, I64(1), I64(0, 2)}), "bag: bag 0 runs from 0 to 2, among 1 ids");
  GIVES(graph_bag(g, (Bag){TABLE, I64(1), I64(0), .mode = BAG_MAX, .weights = F32(1)}),
        "per-sample weights need the mode sum");
}

static Error *check_constant_outputs(double first, double second) {
  Tensor goldens[] = {{DTYPE_F64, SHAPE(1), &first}, {DTYPE_F64, SHAPE(1), &second}};
  Tolerance tolerance = {1e-5, 1e-5};
  Case cases[] = {{"a", NULL, &goldens[0], &tolerance}, {"b", NULL, &goldens[1], &tolerance}};
  Artifact artifact = {.outputs = &(Port){"y"}, .output_count = 1, .cases = cases, .case_count = 2};
  return constant_check_output(&artifact, 0);
}

static void a_constant_that_would_pass_is_found(void **state) {
  assert_error(check_constant_outputs(9e-6, -9e-6), ERROR_INPUT, "the constant 0 in place of y");
  assert_error(check_constant_outputs(1, 0.99999), ERROR_INPUT, "the constant 1 in place");
  assert_error(check_constant_outputs(0.5, 0.50002), ERROR_INPUT, "the constant 0.50001 in place");
  assert_error(check_constant_outputs(NAN, NAN), ERROR_INPUT, "the constant nan");
  assert_error(check_constant_outputs(INFINITY, INFINITY), ERROR_INPUT, "the constant inf");
  assert_ok(check_constant_outputs(0.5, 0.50004));
  assert_ok(check_constant_outputs(0, NAN));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(equal_polynomials_are_one_size),
      ARENA_TEST(the_reference_knows_the_edge_cases),
      ARENA_TEST(open_choices_are_also_taken_another_way),
      ARENA_TEST(faults_name_their_cause),
      ARENA_TEST(a_constant_that_would_pass_is_found),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
