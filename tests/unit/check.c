#include "tests/unit/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tank/os/file.h"

int check_setup(void **state) {
  *state = arena_create();
  return 0;
}

int check_teardown(void **state) {
  arena_destroy(*state);
  return 0;
}

void check_ok(Error *err, const char *file, int line) {
  if (!err) return;
  print_error("unexpected error: %s\n", err->message);
  error_free(err);
  _fail(file, line);
}

void check_error(Error *err, ErrorCode code, const char *fragment, const char *file, int line) {
  bool as_expected = error_is(err, code) && strstr(err->message, fragment);
  if (!as_expected)
    print_error("expected error %d with \"%s\", got %d: %s\n", (int)code, fragment,
                err ? (int)err->code : -1, err ? err->message : "success");
  error_free(err);
  if (!as_expected) _fail(file, line);
}

size_t check_rounds(size_t quick, size_t full) { return getenv("TANK_TEST_FULL") ? full : quick; }

const char *check_folder(Arena *arena) {
  const char *path = NULL;
  assert_ok(directory_make_temporary(arena, &path));
  return path;
}

void assert_page_has(Arena *arena, const char *path, const char *text) {
  Bytes page;
  assert_ok(file_read(arena, path, 1 << 20, &page));
  if (strstr((const char *)page.data, text)) return;
  fputs(text, stderr);
  fail_msg("%s lacks the text above", path);
}
