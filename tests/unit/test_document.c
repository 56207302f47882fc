#include "tank/base/text.h"
#include "tank/formats/document.h"
#include "tests/unit/check.h"

static const DocNode *parse(Arena *arena, const char *text) {
  const DocNode *root = NULL;
  assert_ok(document_parse(arena, "a.yaml", bytes_of_string(text), &root));
  return root;
}

static const char *as_json(Arena *arena, const DocNode *node) {
  return json_format(arena, document_json(arena, node), JSON_COMPACT);
}

static void documents_become_json(void **state) {
  static const char *const cases[][2] = {
      {"", "{}"},
      {"# only a comment\n---\n", "{}"},
      {"a: 1\n---\n", "{\"a\":1}"},
      {"[1_000, 0.5, '1e1', no, True, ~, '~', 1.2.3]",
       "[1000,0.5,10,false,true,null,\"~\",\"1.2.3\"]"},
      {"a: &x [1]\nb: *x", "{\"a\":[1],\"b\":[1]}"},
      {"- &x {a: 1, b: 2}\n- {<<: *x, b: 3}", "[{\"a\":1,\"b\":2},{\"b\":3,\"a\":1}]"},
      {"\xEF\xBB\xBF"
       "a: |\r\n  x\r\n\r\nb: 2\r\n",
       "{\"a\":\"x\\n\",\"b\":2}"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_string_equal(as_json(*state, parse(*state, cases[i][0])), cases[i][1]);

  const DocNode *root = NULL;
  assert_ok(document_parse(*state, "a.yaml",
                           (Bytes){(const uint8_t *)"\xFF\xFEk\0:\0 \0\xE9\0", 10}, &root));
  assert_string_equal(as_json(*state, root), "{\"k\":\"\u00E9\"}");
}

static void a_bad_document_has_its_line(void **state) {
  static const char *const cases[][2] = {
      {"a: 1\nb: 2\na: 3", "a.yaml:3: \"a\" is already set on line 1"},
      {"a: 1\nb: [2\nc: 3", "starts on line 2"},
      {"a: 1\nb: caf\xE9 au lait\n",
       "a.yaml:2: invalid trailing UTF-8 octet; save the file as UTF-8"},
      {"a: &x [*x]", "a.yaml:1: no anchor \"x\""},
      {"a: 1\n---\nb: 2", "a.yaml:3: a second document"},
      {"a: \"\\0\"", "zero byte"},
      {"a: !slow", "unknown tag"},
      {"a: {{b}}", "a key must be text"},
      {"<<: 1", "must be a mapping"},
  };
  const DocNode *root;
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_error(document_parse(*state, "a.yaml", bytes_of_string(cases[i][0]), &root), ERROR_INPUT,
                 cases[i][1]);
}

static void aliases_count_toward_the_limits(void **state) {
  Text wide = {0}, deep = {0}, open = {0};
  text_puts(&wide, "- &a0 x\n");
  text_puts(&deep, "- &a0 x\n");
  for (int i = 0; i < 40; i++) {
    text_printf(&wide, "- &a%d [*a%d, *a%d, *a%d]\n", i + 1, i, i, i);
    text_printf(&deep, "- &a%d [*a%d]\n", i + 1, i);
    text_puts(&open, "[");
  }
  const DocNode *root;
  assert_error(document_parse(*state, "a", bytes_of_string(text_finish(&wide, *state)), &root),
               ERROR_INPUT, "aliases");
  assert_error(document_parse(*state, "a", bytes_of_string(text_finish(&deep, *state)), &root),
               ERROR_INPUT, "levels deep");
  assert_error(document_parse(*state, "a", bytes_of_string(text_finish(&open, *state)), &root),
               ERROR_INPUT, "levels deep");
}

static void keys_are_checked(void **state) {
  const DocNode *root = parse(*state, "name: x\nrwos:\n  - 3\nempty:\n");
  assert_ok(document_check_keys(root, KEYS("name"), KEYS("rwos", "empty")));
  assert_error(document_check_keys(root, KEYS("name"), KEYS("rows")), ERROR_INPUT,
               "a.yaml:2: unknown key \"rwos\"; did you mean \"rows\"?");
  assert_error(document_check_keys(root, KEYS("name"), KEYS("family")), ERROR_INPUT,
               "one of name, family");
  const char *many[41] = {"name"};
  for (size_t i = 1; i < 40; i++) many[i] = arena_printf(*state, "key_%zu", i);
  assert_error(document_check_keys(root, many, NULL), ERROR_INPUT, "key_31 and 8 more");
  assert_error(document_check_keys(root, KEYS("empty"), KEYS("name", "rwos")), ERROR_INPUT,
               "missing a value for \"empty\"");
  assert_error(document_check_keys(document_get(root, "rwos"), NULL, NULL), ERROR_INPUT,
               "not a list");
}

static void getters_check_type_and_range(void **state) {
  const DocNode *root =
      parse(*state, "n: 1e5\nx: 0.5\nhuge: 1e19\non: Yes\nmode: SUM\nlist: [a, b]");
  int64_t integer = 7;
  double number = 0;
  bool truth = false;
  size_t index = 0, count = 0;
  const char **strings = NULL;
  assert_ok(document_integer(document_get(root, "absent"), 0, 1, &integer));
  assert_int_equal(integer, 7);
  assert_ok(document_integer(document_get(root, "n"), 0, INT64_MAX, &integer));
  assert_int_equal(integer, 100000);
  assert_error(document_integer(document_get(root, "x"), 0, 9, &integer), ERROR_INPUT,
               "a.yaml:2: x must be a whole number, not \"0.5\"");
  assert_error(document_integer(document_get(root, "huge"), 0, INT64_MAX, &integer), ERROR_INPUT,
               "from 0 to");
  assert_ok(document_number(document_get(root, "x"), 0, 1, &number));
  assert_true(number == 0.5);
  assert_error(document_number(document_get(root, "n"), 0, 1, &number), ERROR_INPUT, "at most 1");
  assert_ok(document_bool(document_get(root, "on"), &truth));
  assert_true(truth);
  assert_ok(document_choice(document_get(root, "mode"), KEYS("max", "sum"), &index));
  assert_int_equal(index, 1);
  assert_error(document_choice(document_get(root, "mode"), KEYS("sums"), &index), ERROR_INPUT,
               "unknown mode");
  assert_ok(document_strings(*state, document_get(root, "list"), &strings, &count));
  assert_int_equal(count, 2);
  assert_ok(document_strings(*state, document_get(root, "mode"), &strings, &count));
  assert_int_equal(count, 1);
  assert_string_equal(strings[0], "SUM");
}

static void json_has_what_the_getters_read(void **state) {
  const DocNode *root = parse(*state, "{name: 007, mode: No, seed: 007}");
  assert_ok(document_string(document_get(root, "name"), &(const char *){0}));
  assert_ok(document_choice(document_get(root, "mode"), KEYS("no", "sum"), &(size_t){0}));
  assert_string_equal(as_json(*state, root), "{\"name\":\"007\",\"mode\":\"no\",\"seed\":7}");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(documents_become_json),           ARENA_TEST(a_bad_document_has_its_line),
      ARENA_TEST(aliases_count_toward_the_limits), ARENA_TEST(keys_are_checked),
      ARENA_TEST(getters_check_type_and_range),    ARENA_TEST(json_has_what_the_getters_read),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
