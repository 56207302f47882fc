#include <float.h>
#include <math.h>

#include "gen/models/random.h"
#include "tank/base/portable_math.h"
#include "tests/unit/check.h"

static const double specials[] = {0,     -0.0,   1,        -1,       2,         -2,   0.5,
                                  -0.5,  3,      -3,       100,      -101,      1e-9, 709.7,
                                  710.0, -745.0, 4.9e-324, INFINITY, -INFINITY, NAN};

static void assert_near(const char *name, double x, double got, double wanted, double error) {
  if (got == wanted || (isnan(got) && isnan(wanted))) return;
  if (!(fabs(got - wanted) <= error * fabs(wanted) + 1e-320) || isinf(wanted))
    fail_msg("%s(%.17g) is %.17g, not %.17g", name, x, got, wanted);
}

static void each_function_agrees_with_libm(void **state) {
  static const struct {
    const char *name;
    double (*ours)(double), (*theirs)(double);
  } rows[] = {
      {"exp", portable_exp, exp},    {"expm1", portable_expm1, expm1},
      {"log", portable_log, log},    {"log1p", portable_log1p, log1p},
      {"sin", portable_sin, sin},    {"cos", portable_cos, cos},
      {"tanh", portable_tanh, tanh}, {"erf", portable_erf, erf},
      {"erfc", portable_erfc, erfc},
  };
  Random random = {1};
  for (size_t i = 0; i < check_rounds(20000, 2000000); i++) {
    double x = i < COUNT_OF(specials)
                   ? specials[i]
                   : ldexp(random_normal(&random), (int)random_between(&random, -12, 12));
    for (size_t k = 0; k < COUNT_OF(rows); k++)
      assert_near(rows[k].name, x, rows[k].ours(x), rows[k].theirs(x), 1e-14);
  }
}

static void sin_and_cos_hold_at_every_magnitude(void **state) {
  Random random = {2};
  for (size_t i = 0; i < check_rounds(20000, 2000000); i++) {
    double x = ldexp(random_normal(&random), (int)random_between(&random, 10, i % 2 ? 125 : 1020));
    if (i % 2) x = (float)x;
    assert_near("sin", x, portable_sin(x), sin(x), 1e-14);
    assert_near("cos", x, portable_cos(x), cos(x), 1e-14);
  }
  assert_near("sin", DBL_MAX, portable_sin(DBL_MAX), sin(DBL_MAX), 1e-14);
}

static void pow_agrees_with_libm(void **state) {
  for (size_t i = 0; i < COUNT_OF(specials); i++)
    for (size_t j = 0; j < COUNT_OF(specials); j++)
      assert_near("pow", specials[i], portable_pow(specials[i], specials[j]),
                  pow(specials[i], specials[j]), 1e-12);
}

static void atan2_agrees_with_libm(void **state) {
  static const double points[] = {-INFINITY, -1e9, -3, -1, -0.4, -0.0, 0, 1e-9, 0.7, 1, INFINITY};
  for (size_t i = 0; i < COUNT_OF(points) * COUNT_OF(points); i++) {
    double y = points[i / COUNT_OF(points)], x = points[i % COUNT_OF(points)];
    assert_true(fabs(portable_atan2(y, x) - atan2(y, x)) <= 2e-15 * fabs(atan2(y, x)));
  }
  assert_true(isnan(portable_atan2(NAN, 1)) && isnan(portable_atan2(1, NAN)));
}

static void distributions_have_their_shapes(void **state) {
  enum { COUNT = 100000 };
  Random random = random_named((Random){0}, "test");
  double sum = 0, squares = 0, zeros = 0, lasts = 0, sixes = 0;
  for (size_t i = 0; i < COUNT; i++) {
    double x = random_normal(&random);
    sum += x;
    squares += x * x;
    int64_t rank = random_zipf(&random, 15);
    assert_in_range(rank, 0, 14);
    zeros += rank == 0;
    lasts += rank == 14;
    sixes += random_between(&random, 1, 6) == 6;
  }
  assert_true(fabs(sum / COUNT) < 0.02 && fabs(squares / COUNT - 1) < 0.02);
  assert_true(fabs(zeros / COUNT - 0.25) < 0.01 && fabs(lasts / COUNT - 0.0233) < 0.003);
  assert_true(fabs(sixes / COUNT - 1.0 / 6) < 0.01);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_function_agrees_with_libm),
      cmocka_unit_test(sin_and_cos_hold_at_every_magnitude),
      cmocka_unit_test(pow_agrees_with_libm),
      cmocka_unit_test(atan2_agrees_with_libm),
      cmocka_unit_test(distributions_have_their_shapes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
