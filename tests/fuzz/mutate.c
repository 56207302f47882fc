#include "tests/fuzz/mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "tank/formats/json.h"
#include "tests/fuzz/fuzz.h"

int64_t any_integer(Random *random) {
  if (pick(random, 3)) return (int64_t)pick(random, 14) - 4;
  static const int powers[] = {7, 8, 16, 20, 31, 32, 38, 40, 61, 62, 62, 63, 63};
  uint64_t edge = (UINT64_C(1) << powers[pick(random, COUNT_OF(powers))]) + pick(random, 3) - 1;
  return (int64_t)(pick(random, 3) ? edge : -edge);
}

static json_t *any_value(Random *random) {
  static const char *const values[] = {
      "null",
      "true",
      "false",
      "[]",
      "{}",
      "\"\"",
      "0.0",
      "-0.5",
      "1e-9",
      "1e308",
      "-1e308",
      "1e19",
      "\"NaN\"",
      "\"-Infinity\"",
      "[[[]]]",
      "\"..\"",
      "[0]",
      "\"%s\"",
      "\"\\\"'><fuzz>\\n\"",
      "\"\\u00e9\\ud83d\\ude00\"",
  };
  if (pick(random, 4) == 0) return json_integer(any_integer(random));
  return json_loads(values[pick(random, COUNT_OF(values))], JSON_DECODE_ANY, NULL);
}

// Where a value stands in its document.
typedef struct {
  json_t *parent;
  const char *key;  // Its own or, in a list, the list's.
  size_t index;
  json_t *value;
} Place;

typedef struct {
  Place *items;
  size_t count;
} Places;

static void list_places(Arena *arena, json_t *parent, const char *key, Places *places) {
  size_t index;
  json_t *value;
  json_array_foreach (parent, index, value) {
    *ARENA_PUSH(arena, places->items, places->count) = (Place){parent, key, index, value};
    list_places(arena, value, key, places);
  }
  json_object_foreach (parent, key, value) {
    *ARENA_PUSH(arena, places->items, places->count) = (Place){parent, key, 0, value};
    list_places(arena, value, key, places);
  }
}

static Place any_place(Random *random, Places places) {
  return places.items[pick(random, places.count)];
}

// Takes `value`. NULL removes what is there.
static void put(Place place, json_t *value) {
  if (json_is_object(place.parent) && value)
    json_object_set_new(place.parent, place.key, value);
  else if (json_is_object(place.parent))
    json_object_del(place.parent, place.key);
  else if (value)
    json_array_set_new(place.parent, place.index, value);
  else
    json_array_remove(place.parent, place.index);
}

static void mutate_place(Random *random, Places places) {
  enum { TRIES = 30 };
  Place place = any_place(random, places), other = any_place(random, places);
  uint64_t choice = pick(random, 10);
  if (choice < 4) {
    for (int i = 0; i < TRIES && !json_is_integer(place.value); i++)
      place = any_place(random, places);
    put(place, json_integer(any_integer(random)));
  } else if (choice < 7) {
    for (int i = 0; i < TRIES && (strcmp(place.key, other.key) != 0 || place.value == other.value);
         i++)
      other = any_place(random, places);
    put(place, json_deep_copy(other.value));
  } else if (choice == 7) {
    for (int i = 0; i < TRIES && !json_is_array(place.parent); i++)
      place = any_place(random, places);
    json_array_insert_new(place.parent, place.index, json_deep_copy(place.value));
  } else {
    put(place, choice == 8 ? any_value(random) : NULL);
  }
}

static bool mutate_json(Arena *arena, Random *random, Bytes *bytes) {
  json_t *root = json_in_arena(arena, json_loadb((const char *)bytes->data, bytes->size, 0, NULL));
  Places places = {0};
  list_places(arena, root, "", &places);
  if (!places.count) return false;
  mutate_place(random, places);
  *bytes = bytes_of_string(json_format(arena, root, JSON_COMPACT));
  return true;
}

static bool mutate_number(Arena *arena, Random *random, Bytes *bytes) {
  size_t start = pick(random, bytes->size), end;
  while (start < bytes->size && !isdigit(bytes->data[start])) start++;
  for (end = start; end < bytes->size && isdigit(bytes->data[end]);) end++;
  if (start == end) return false;
  Bytes parts[] = {{bytes->data, start},
                   bytes_of_string(arena_printf(arena, "%" PRId64, any_integer(random))),
                   {bytes->data + end, bytes->size - end}};
  *bytes = fuzz_join(arena, parts, COUNT_OF(parts));
  return true;
}

bool mutate_structure(Arena *arena, Random *random, Bytes *bytes) {
  if (!bytes->size || pick(random, 6) == 0) return false;
  return mutate_json(arena, random, bytes) ||
         (pick(random, 4) == 0 && mutate_number(arena, random, bytes));
}
