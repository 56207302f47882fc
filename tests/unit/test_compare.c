#include <math.h>

#include "tank/artifact/compare.h"
#include "tests/unit/check.h"

#define F64(...) \
  (&(Tensor){DTYPE_F64, {1, {COUNT_OF(((double[]){__VA_ARGS__}))}}, (double[]){__VA_ARGS__}})

static const Tolerance loose = {.atol = 0.5, .rtol = 0.25};

static void the_rule_holds_at_its_edges(void **state) {
  static const struct {
    double got, golden;
    bool matches;
  } rows[] = {
      {5.5, 4, true},         {5.501, 4, false},    {2.5, 4, true},
      {4, 2.5, false},        {-0.0, 0, true},      {NAN, NAN, true},
      {NAN, 1, false},        {1, NAN, false},      {INFINITY, INFINITY, true},
      {1, INFINITY, false},   {INFINITY, 1, false}, {-INFINITY, INFINITY, false},
      {NAN, INFINITY, false},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    assert_int_equal(compare_tensors(F64(rows[i].got), F64(rows[i].golden), loose).matches,
                     rows[i].matches);
  assert_false(compare_tensors(F64(1), F64(2), (Tolerance){NAN, NAN}).matches);
  assert_false(compare_tensors(F64(1e-300), F64(0), (Tolerance){0}).matches);
}

static void the_worst_element_is_the_furthest_beyond_its_tolerance(void **state) {
  const Tensor *got = F64(110, 2, 1), *golden = F64(100, 0, 0);
  Comparison comparison = compare_tensors(got, golden, loose);
  assert_true(comparison.max_abs_error == 10 && comparison.max_ratio == 4);
  assert_string_equal(compare_describe(*state, "y", got, golden, loose),
                      "y[1] is 2, but the golden is 0; 2 of 3 elements beyond atol 0.5, rtol 0.25");
}

static void the_first_nan_is_found(void **state) {
  Comparison comparison = compare_tensors(F64(NAN, 9, NAN, NAN), F64(NAN, 0, 0, 0), loose);
  assert_int_equal(comparison.first_non_finite, 2);
  assert_int_equal(comparison.worst, 2);
  assert_true(isinf(comparison.max_abs_error));
}

static void integers_match_exactly_even_where_doubles_cannot_tell(void **state) {
  Tensor got = {DTYPE_I64, SHAPE(1), (int64_t[]){INT64_MAX}};
  Tensor golden = {DTYPE_I64, SHAPE(1), (int64_t[]){INT64_MAX - 1}};
  assert_true(compare_tensors(&got, &golden, loose).max_abs_error == 1);
  assert_false(compare_tensors(&got, &golden, loose).matches);
  got = (Tensor){DTYPE_U64, SHAPE(1), (uint64_t[]){UINT64_MAX}};
  golden = (Tensor){DTYPE_U64, SHAPE(1), (uint64_t[]){UINT64_MAX - 1}};
  assert_false(compare_tensors(&got, &golden, loose).matches);
}

static void shape_and_dtype_must_match(void **state) {
  Tensor row = {DTYPE_F64, SHAPE(1, 2), (double[]){0, 0}}, bits = {DTYPE_I64, SHAPE(2), row.data};
  assert_string_equal(compare_describe(*state, "y", &row, F64(0, 0), loose),
                      "y is f64[1,2], but the golden is f64[2]");
  assert_false(compare_tensors(&bits, F64(0, 0), loose).matches);
  Tensor empty = {DTYPE_F64, SHAPE(0, 2), row.data};
  assert_true(compare_tensors(&empty, &empty, loose).matches);
  assert_false(compare_tensors(&empty, &row, loose).matches);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(the_rule_holds_at_its_edges),
      ARENA_TEST(the_worst_element_is_the_furthest_beyond_its_tolerance),
      ARENA_TEST(the_first_nan_is_found),
      ARENA_TEST(integers_match_exactly_even_where_doubles_cannot_tell),
      ARENA_TEST(shape_and_dtype_must_match),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
