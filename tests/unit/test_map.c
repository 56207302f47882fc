#include <stdlib.h>
#include <string.h>

#include "tank/base/map.h"
#include "tests/unit/check.h"

enum { MAX_KEY_BYTES = 19, STEP_COUNT = 600 };

typedef struct {
  uint8_t key[MAX_KEY_BYTES];
  size_t key_size;
  size_t number;
} Row;

// Mostly zeros, so that keys repeat, and differ only in their length or in one byte.
static Row random_row(unsigned *seed) {
  Row row = {.key_size = (size_t)rand_r(seed) % (MAX_KEY_BYTES + 1)};
  for (size_t i = 0; i < row.key_size; i++) row.key[i] = rand_r(seed) % 12 ? 0 : 0xff;
  return row;
}

static size_t search(const Row *rows, size_t count, const Row *wanted) {
  size_t at = 0;
  while (at < count && (rows[at].key_size != wanted->key_size ||
                        memcmp(rows[at].key, wanted->key, wanted->key_size) != 0))
    at++;
  return at;
}

static void a_map_agrees_with_a_list_that_is_searched(void **state) {
  for (unsigned round = 0; round < check_rounds(10, 1000); round++) {
    unsigned seed = round;
    Map map = {*state};
    Row rows[STEP_COUNT];
    size_t count = 0;
    for (size_t step = 0; step < STEP_COUNT; step++) {
      Row row = random_row(&seed);
      Bytes key = {row.key, row.key_size};
      size_t at = search(rows, count, &row);
      assert_ptr_equal(map_find_bytes(&map, key), at < count ? &map.entries[at] : NULL);
      if (rand_r(&seed) % 3 == 0) continue;
      if (at == count) rows[count++] = row;
      rows[at].number += step;
      map_entry_bytes(&map, key)->number += step;
    }
    assert_int_equal(map.count, count);
    for (size_t i = 0; i < count; i++) {
      assert_int_equal(map.entries[i].key_size, rows[i].key_size);
      assert_memory_equal(map.entries[i].key, rows[i].key, rows[i].key_size);
      assert_int_equal(map.entries[i].number, rows[i].number);
    }
  }
}

static void strings_are_copied_and_are_the_same_keys_as_their_bytes(void **state) {
  Map map = {*state};
  char key[] = "abc";
  assert_null(map_get(&map, key));
  map_set(&map, key, "first");
  key[2] = '\0';
  assert_true(map_add(&map, key));
  assert_false(map_add(&map, "abc"));
  assert_string_equal(map_get(&map, "abc"), "first");
  assert_string_equal(map_find_bytes(&map, (Bytes){(const uint8_t *)"abc", 2})->key, "ab");
  map_entry_bytes(&map, (Bytes){0})->number = 7;
  assert_int_equal(map_entry(&map, "")->number, 7);
  assert_int_equal(map.count, 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(a_map_agrees_with_a_list_that_is_searched),
      ARENA_TEST(strings_are_copied_and_are_the_same_keys_as_their_bytes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
