#include <stdlib.h>

#include "tank/base/words.h"
#include "tank/os/process.h"
#include "tests/unit/check.h"

static void lines_split_as_a_shell_splits_them_but_nothing_is_expanded(void **state) {
  const char **words = NULL, *expected[] = {"a b", "", "c\"d\\e", "$(x)", "*", "f g"};
  size_t count = 0;
  assert_ok(words_split(*state, " a' 'b ''\n\"c\\\"d\\e\" $(x) * f\\ g\r\n", &words, &count));
  assert_int_equal(count, COUNT_OF(expected));
  for (size_t i = 0; i < count; i++) assert_string_equal(words[i], expected[i]);
  assert_null(words[count]);
  assert_error(words_split(*state, "a 'b", &words, &count), ERROR_INPUT, "never closed");
}

static void a_quoted_word_comes_back_from_us_and_from_a_shell(void **state) {
  static const char alphabet[] = "a '\"\\$`*;#~\n{}=!";
  unsigned seed = 1;
  for (size_t round = 0; round < check_rounds(10, 500); round++) {
    char word[12] = {0};
    for (int i = rand_r(&seed) % 12; i-- > 0;) word[i] = alphabet[rand_r(&seed) % 16];
    const char *line = words_join(*state, (const char *[]){"printf", "%s", word}, 3), **words;
    size_t count = 0;
    ProcessReport report;
    assert_ok(words_split(*state, line, &words, &count));
    assert_int_equal(count, 3);
    assert_string_equal(words[2], word);
    assert_ok(process_run(*state, NULL, (const char *[]){"sh", "-c", line, NULL}, &report));
    assert_string_equal(report.log, word);
  }
}

static void patterns_match_anywhere_in_any_case(void **state) {
  assert_true(pattern_found_in("rtx*90", "NVIDIA GeForce RTX 4090 Ti"));
  assert_true(pattern_found_in("Radeon [gfx11]", "AMD Radeon [gfx11]"));
  assert_false(pattern_found_in("nvidia", "llvmpipe"));
  assert_false(pattern_found_in("*", NULL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(lines_split_as_a_shell_splits_them_but_nothing_is_expanded),
      ARENA_TEST(a_quoted_word_comes_back_from_us_and_from_a_shell),
      cmocka_unit_test(patterns_match_anywhere_in_any_case),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
