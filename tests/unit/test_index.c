// Simplifying index arithmetic must never change its value.
#include <stdlib.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "tests/unit/check.h"

enum { VARIABLES = 3, POINTS = 16 };

// An expression, and its value at each point by plain arithmetic.
typedef struct {
  Expr *expr;
  int32_t values[POINTS];
} Sample;

static int64_t pick(unsigned *seed, int64_t low, int64_t high) {
  return low + rand_r(seed) % (high - low + 1);
}

static Sample combine(ExprPool *pool, unsigned *seed, const Sample *a, const Sample *b) {
  static const int64_t numbers[] = {1, 2, 3, 4, 6, 8, 12, 16, 32, 100, 1 << 20};
  int64_t number = numbers[pick(seed, 0, COUNT_OF(numbers) - 1)], shift = pick(seed, -9, 9),
          form = pick(seed, 0, 6);
  Sample result = {form == 0   ? index_affine(pool, a->expr, shift, number)
                   : form <= 2 ? index_step(pool, a->expr, number, b->expr)
                   : form == 3 ? index_divide(pool, a->expr, number)
                   : form == 4
                       ? index_modulo(pool, a->expr, number)
                       : operator_binary(pool, form == 5 ? OP_MIN : OP_MAX, a->expr, b->expr)};
  for (size_t i = 0; i < POINTS; i++) {
    int64_t x = a->values[i], y = b->values[i], remainder = (x % number + number) % number;
    int64_t by_form[] = {
        x * shift + number, x * number + y, x * number + y, (x - remainder) / number,
        remainder,          x < y ? x : y,  x < y ? y : x};
    result.values[i] = (int32_t)by_form[form];
  }
  return result;
}

static void random_arithmetic_keeps_its_value_and_range(void **state) {
  ExprPool pool = {*state, .buckets = {*state}};
  for (unsigned round = 0; round < check_rounds(300, 20000); round++) {
    unsigned seed = round;
    Sample samples[VARIABLES + 12];
    Expr *variables[VARIABLES], *points[POINTS][VARIABLES];
    for (size_t i = 0; i < VARIABLES; i++) {
      samples[i].expr = variables[i] = expr_counter(&pool, pick(&seed, 2, 17));
      for (size_t point = 0; point < POINTS; point++) {
        samples[i].values[point] = (int32_t)pick(&seed, 0, variables[i]->high);
        points[point][i] = expr_index(&pool, samples[i].values[point]);
      }
    }
    for (int64_t i = VARIABLES; i < (int64_t)COUNT_OF(samples); i++) {
      const Sample *a = &samples[pick(&seed, 0, i - 1)], *b = &samples[pick(&seed, 0, i - 1)];
      samples[i] = combine(&pool, &seed, a, b);
      for (size_t point = 0; point < POINTS; point++) {
        int64_t value = samples[i].values[point];
        assert_true(expr_is_integer(
            expr_substitute(&pool, samples[i].expr, variables, points[point], VARIABLES), value));
        assert_true(samples[i].expr->low <= value && value <= samples[i].expr->high);
      }
    }
  }
}

static void reshaping_and_back_gives_the_same_index(void **state) {
  ExprPool pool = {*state, .buckets = {*state}};
  const int64_t shape[] = {8, 12, 32};
  Expr *position = expr_counter(&pool, 3072), *digits[3], *again[3];
  index_unflatten(&pool, position, shape, 3, digits);
  assert_ptr_equal(index_flatten(&pool, digits, shape, 3), position);

  for (size_t i = 0; i < 3; i++) digits[i] = expr_counter(&pool, shape[i]);
  index_unflatten(&pool, index_flatten(&pool, digits, shape, 3), shape, 3, again);
  assert_memory_equal(digits, again, sizeof digits);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(random_arithmetic_keeps_its_value_and_range),
      ARENA_TEST(reshaping_and_back_gives_the_same_index),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
