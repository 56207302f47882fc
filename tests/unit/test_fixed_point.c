// Each layer in integers against the same layer in floats.
#include <math.h>

#include "gen/models/random.h"
#include "gen/nn/fixed_point.h"
#include "gen/nn/formula.h"
#include "gen/nn/norms.h"
#include "gen/nn/products.h"
#include "tests/unit/check.h"

// Whole numbers within +-`limit`. Each row starts with `limit` itself.
static const Node *draw_levels(Graph *graph, DType dtype, Shape shape, int64_t limit) {
  Random random = {graph->node_count};
  size_t count = shape_count(&shape), length = (size_t)shape.dims[shape.rank - 1];
  double *levels = arena_alloc(graph->arena, count, sizeof *levels);
  for (size_t i = 0; i < count; i++)
    levels[i] = (double)(i % length ? random_between(&random, -limit, limit) : limit);
  return graph_constant_of(graph, dtype, shape, levels);
}

// Numbers in fixed point, within +-`size`.
static const Node *draw(Graph *graph, Shape shape, double size) {
  return draw_levels(graph, DTYPE_I32, shape, (int64_t)(size * FIXED_ONE));
}

static const Node *floats(Graph *graph, const Node *x) {
  return COMPUTE(graph, "$0 / 32768", graph_cast(graph, x, DTYPE_F64));
}

static void assert_near(Graph *graph, const Node *fixed, const Node *wanted, double tolerance) {
  graph_output(graph, "errors", COMPUTE(graph, "abs($0 - $1)", floats(graph, fixed), wanted));
  Tensor *errors;
  assert_ok(graph_check(graph));
  assert_ok(graph_evaluate(graph, NULL, graph->arena, &errors));
  double worst = 0;
  for (size_t i = 0; i < shape_count(&errors->shape); i++)
    worst = fmax(worst, tensor_f64(errors, i));
  if (worst > tolerance) fail_msg("an error of %g, where %g is allowed", worst, tolerance);
}

static void a_product_is_rounded_once(void **state) {
  Graph *g = graph_create(*state);
  const Node *a = draw(g, SHAPE(1000), 120), *b = draw(g, SHAPE(1000), 120);
  assert_near(g, fixed_multiply(g, a, b), COMPUTE(g, "$0 * $1", floats(g, a), floats(g, b)),
              0.5 / FIXED_ONE);
}

// Each row of x is a whole number of its own steps, give or take less than half of one.
static void a_linear_layer_takes_the_nearest_int8(void **state) {
  Graph *g = graph_create(*state);
  Quantized weight = {draw_levels(g, DTYPE_I8, SHAPE(7, 300), 127),
                      COMPUTE(g, "abs($0) + 1", draw_levels(g, DTYPE_I32, SHAPE(7), 200))};
  Quantized rows = {draw_levels(g, DTYPE_I8, SHAPE(2, 5, 300), 127),
                    COMPUTE(g, "abs($0) + 9", draw_levels(g, DTYPE_I32, SHAPE(2, 5), 900))};
  const Node *x = fixed_expand(g, rows), *bias = draw(g, SHAPE(7), 3);
  const Node *shrunk = COMPUTE(g, "$0 - max(min($0, 4), -4)", x);
  assert_near(g, fixed_linear(&(FixedPoint){g}, shrunk, weight, bias),
              graph_linear(g, floats(g, x), floats(g, fixed_expand(g, weight)), floats(g, bias)),
              0.5 / FIXED_ONE);
}

// Some rows have the greatest level throughout, so a sum that could wrap around would.
static void dot_products_keep_twelve_bits(void **state) {
  Graph *g = graph_create(*state);
  const Node *parts[] = {draw(g, SHAPE(3, 5, 32), 4),
                         graph_filled(g, DTYPE_I32, 4 * FIXED_ONE, SHAPE(3, 1, 32))};
  const Node *x = graph_concat(g, parts, COUNT_OF(parts), 1);
  assert_near(g, fixed_dot_products(g, x, x),
              graph_contract(g, "bid,bjd->bij", floats(g, x), floats(g, x)), 32 * 4 * 4 * 0x1p-12);
}

// Half a level is 5e-4 of a deviation. In a row of small numbers, their own last place counts too.
static void a_norm_follows_rows_of_any_size(void **state) {
  static const struct {
    double size, epsilon, tolerance;
  } rows[] = {
      {0, 1e-12, 0}, {0.05, 1e-12, 3e-3}, {3, 1e-12, 1e-3}, {100, 1e-5, 1e-3}, {0.2, 0.01, 1e-3}};
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    Graph *g = graph_create(*state);
    const Node *x = COMPUTE(g, "$0 + 20000", draw(g, SHAPE(6, 384), rows[i].size));
    const Node *gain = draw(g, SHAPE(384), 1), *bias = draw(g, SHAPE(384), 1);
    assert_near(g, fixed_layer_norm(g, x, gain, bias, rows[i].epsilon),
                graph_layer_norm(g, floats(g, x), 1u << 1, floats(g, gain), floats(g, bias),
                                 rows[i].epsilon),
                rows[i].tolerance);
  }
}

// The table's steps are 1/256, and its slope is at most a half.
static void activations_are_within_a_step_of_their_table(void **state) {
  static const Scalar activations[] = {SCALAR_RELU, SCALAR_GELU, SCALAR_GELU_TANH};
  for (size_t i = 0; i < COUNT_OF(activations); i++) {
    Graph *g = graph_create(*state);
    const Node *x = draw(g, SHAPE(4000), 8);
    assert_near(g, fixed_activation(&(FixedPoint){g}, activations[i], x),
                graph_unary(g, activations[i], floats(g, x)), 1.0 / 1024 + 0.5 / FIXED_ONE);
  }
}

static void attention_hides_what_the_mask_hides(void **state) {
  Graph *g = graph_create(*state);
  Shape shape = SHAPE(2, 40, 32);
  Attention fixed = {.scale = 1 / sqrt(32)};
  fixed.query = draw(g, shape, 3);
  fixed.key = draw(g, shape, 3);
  fixed.value = draw(g, shape, 1);
  fixed.mask = COMPUTE(g, "$0 > 0", draw(g, SHAPE(2, 40, 40), 1));
  Attention wanted = {floats(g, fixed.query), floats(g, fixed.key), floats(g, fixed.value),
                      fixed.mask, fixed.scale};
  assert_near(g, fixed_attention(&(FixedPoint){g}, fixed), graph_attention(g, wanted), 3e-3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(a_product_is_rounded_once),
      ARENA_TEST(a_linear_layer_takes_the_nearest_int8),
      ARENA_TEST(dot_products_keep_twelve_bits),
      ARENA_TEST(a_norm_follows_rows_of_any_size),
      ARENA_TEST(activations_are_within_a_step_of_their_table),
      ARENA_TEST(attention_hides_what_the_mask_hides),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
