#include <math.h>
#include <string.h>

#include "gen/pt2/aten.h"
#include "tank/base/portable_math.h"
#include "tank/base/text.h"
#include "tests/unit/check.h"

static void each_name_has_one_row(void **state) {
  for (const AtenOp *op = aten_ops; op->names; op++) {
    char *names = op->translate ? arena_strdup(*state, op->names) : NULL;
    while (names) assert_ptr_equal(aten_find(strsep(&names, " ")), op);
  }
}

static void the_manual_lists_the_table(void **state) {
  Text text = {0};
  text_puts(&text, "| Family | Ops |\n|---|---");
  for (const AtenOp *op = aten_ops; op->names; op++) {
    if (!op->translate) text_printf(&text, "%s|\n| %s |", op == aten_ops ? "" : " ", op->names);
    char *names = op->translate ? arena_strdup(*state, op->names) : NULL;
    while (names) text_printf(&text, " `%s`", strsep(&names, " "));
  }
  text_puts(&text, " |\n\n");
  assert_page_has(*state, "docs/pytorch.md", text_finish(&text, *state));
}

static void atan2_is_libms(void **state) {
  static const double points[] = {-INFINITY, -1e9, -3, -1, -0.4, -0.0, 0, 1e-9, 0.7, 1, INFINITY};
  for (size_t i = 0; i < COUNT_OF(points) * COUNT_OF(points); i++) {
    double y = points[i / COUNT_OF(points)], x = points[i % COUNT_OF(points)];
    assert_true(fabs(portable_atan2(y, x) - atan2(y, x)) <= 2e-15 * fabs(atan2(y, x)));
  }
  assert_true(isnan(portable_atan2(NAN, 1)) && isnan(portable_atan2(1, NAN)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(each_name_has_one_row),
      ARENA_TEST(the_manual_lists_the_table),
      ARENA_TEST(atan2_is_libms),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
