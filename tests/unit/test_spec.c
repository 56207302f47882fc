// Fingerprints, and spec faults under the sanitizers. tests/cli/test_gen.py has the messages.
#include <string.h>

#include "gen/spec.h"
#include "tank/base/embedded.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

// NULL if there is no telling.
static const char *fingerprint(Arena *arena, const char *path, const char *text) {
  const Spec *spec = NULL;
  Digest digest;
  assert_ok(spec_parse(arena, path, bytes_of_string(text), &spec));
  return spec_fingerprint(spec, &digest) ? arena_strdup(arena, digest.hex) : NULL;
}

static void a_fingerprint_follows_the_spec(void **state) {
  const char *text = "{family: embedding, rows: 2, dim: 3}";
  const char *first = fingerprint(*state, "a.yaml", text);
  assert_string_equal(first, fingerprint(*state, "a.yaml", text));
  assert_string_not_equal(first, fingerprint(*state, "b.yaml", text));
  assert_string_not_equal(first,
                          fingerprint(*state, "a.yaml", "{family: embedding, rows: 2, dim: 4}"));
}

static void a_fingerprint_follows_the_checkpoint(void **state) {
  const char *folder = check_folder(*state), *text = "{family: bert, folder: saved}";
  const char *path = path_join(*state, folder, "a.yaml");
  const char *config = path_join(*state, folder, "saved/config.json");
  assert_null(fingerprint(*state, path, text));
  assert_ok(file_write(config, bytes_of_string("{}")));
  const char *first = fingerprint(*state, path, text);
  assert_string_equal(first, fingerprint(*state, path, text));
  assert_ok(file_write(config, bytes_of_string("{ }")));
  assert_string_not_equal(first, fingerprint(*state, path, text));
  assert_null(fingerprint(*state, path, "{family: bert, repository: a/b, revision: main}"));
}

static void the_default_zoo_can_be_fingerprinted(void **state) {
  Specs specs = {0};
  assert_ok(specs_select(*state, NULL, 0, &specs));
  assert_true(specs.count > 30);
  for (size_t i = 0; i < specs.count; i++)
    assert_true(spec_fingerprint(specs.items[i], &(Digest){0}));
}

// Each line in turn is left out. What remains is a model or a fault in the input, and nothing else.
static void a_spec_with_a_line_missing_is_made_or_refused(void **state) {
  static const char *const names[] = {"embedding-bag-toy", "embedding-bag-int4",
                                      "embedding-hashed",  "embedding-collection",
                                      "dlrm-toy",          "dlrm-projection"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *path = arena_printf(*state, "tank/zoo/%s.yaml", names[i]),
               *text = embedded_text(path);
    for (const char *line = text, *next; (next = strchr(line, '\n')); line = next + 1) {
      Arena *arena = arena_create();
      const Spec *spec;
      const char *rest = arena_printf(arena, "%.*s%s", (int)(line - text), text, next);
      Error *err = spec_parse(arena, path, bytes_of_string(rest), &spec);
      if (!err) err = spec_generate(arena, spec, &(GenOptions){0}, &(Artifact){0});
      if (err) assert_error(err, ERROR_INPUT, path);
      arena_destroy(arena);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(a_fingerprint_follows_the_spec),
      ARENA_TEST(a_fingerprint_follows_the_checkpoint),
      ARENA_TEST(the_default_zoo_can_be_fingerprinted),
      ARENA_TEST(a_spec_with_a_line_missing_is_made_or_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
