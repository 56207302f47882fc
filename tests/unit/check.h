// cmocka, with assertions about Error and an arena for each test.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "tank/base/arena.h"

// For `static void name(void **state)`, in which `*state` is a fresh Arena.
#define ARENA_TEST(name) cmocka_unit_test_setup_teardown(name, check_setup, check_teardown)
int check_setup(void **state);
int check_teardown(void **state);

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_error(call, code, fragment) check_error(call, code, fragment, __FILE__, __LINE__)
void check_ok(Error *err, const char *file, int line);
void check_error(Error *err, ErrorCode code, const char *fragment, const char *file, int line);

// A new, empty folder, which is removed with the arena.
const char *check_folder(Arena *arena);

// Prints `text` if the page lacks it, so that it can be pasted in.
void assert_page_has(Arena *arena, const char *path, const char *text);

// How many rounds a seeded test runs under `make test`, and under `make test-full`.
size_t check_rounds(size_t quick, size_t full);
