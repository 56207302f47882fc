#include "runner/fuzz/cause.h"

#include <string.h>

#include "tank/base/map.h"

#define SEPARATORS " ,;()"

// These say nothing about a fault, since other types are mostly computed in them.
static bool is_plain_type(const char *word) { return !strcmp(word, "f32") || !strcmp(word, "i32"); }

// An operation with a body is known by what is in that. Only one without, such as a copy, is known
// by its own name.
static Map words_of(Arena *arena, const char *cause) {
  Map words = {arena};
  for (size_t length; *(cause += strspn(cause, SEPARATORS)); cause += length) {
    length = strcspn(cause, SEPARATORS);
    const char *word = arena_strndup(arena, cause, length);
    if (cause[length] != '(' && !is_plain_type(word)) map_entry(&words, word);
  }
  return words;
}

bool cause_explains(const char *cause, const char *other) {
  Arena *arena = arena_create();
  Map needed = words_of(arena, cause), there = words_of(arena, other);
  bool explains = true;
  for (size_t i = 0; i < needed.count; i++)
    explains &= map_find(&there, needed.entries[i].key) != NULL;
  arena_destroy(arena);
  return explains;
}
