#include <string.h>

#include "gen/pt2/aten.h"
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

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(each_name_has_one_row),
      ARENA_TEST(the_manual_lists_the_table),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
