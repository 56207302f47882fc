#include "nightly/job/expectation_index.h"

#include <ctype.h>

#include "nightly/job/glob.h"

// NULL stands for any name. Globs ignore letter case, so keys are in lower case.
static void append_name(Text *key, const char *name) {
  text_puts(key, name ? "=" : "*");
  size_t start = key->size;
  text_puts(key, name ?: "");
  for (size_t i = start; i < key->size; i++) key->data[i] = (char)tolower((uint8_t)key->data[i]);
  text_append(key, "", 1);
}

void expectation_index_add(ExpectationIndex *index, const char *const globs[INDEXED_NAMES],
                           size_t position) {
  Arena *arena = index->lists.arena;
  Text key = {0};
  for (size_t i = 0; i < INDEXED_NAMES; i++)
    append_name(&key, globs[i] ? glob_only_name(arena, globs[i]) : NULL);
  MapEntry *entry = map_entry_bytes(&index->lists, text_bytes(&key));
  text_free(&key);
  if (!entry->value) entry->value = arena_alloc(arena, 1, sizeof(PositionList));
  PositionList *list = entry->value;
  *ARENA_PUSH(arena, list->items, list->count) = position;
}

Candidates expectation_index_find(const ExpectationIndex *index,
                                  const char *const names[INDEXED_NAMES]) {
  Candidates candidates = {0};
  Text key = {0};
  for (size_t choice = 0; choice < INDEXED_LISTS; choice++) {
    key.size = 0;
    for (size_t i = 0; i < INDEXED_NAMES; i++)
      append_name(&key, choice >> i & 1 ? names[i] ?: "" : NULL);
    const MapEntry *entry = map_find_bytes(&index->lists, text_bytes(&key));
    if (entry) candidates.lists[choice] = *(const PositionList *)entry->value;
  }
  text_free(&key);
  return candidates;
}

bool candidates_take_last(Candidates *candidates, size_t *out_position) {
  PositionList *last = NULL;
  for (PositionList *list = candidates->lists; list < candidates->lists + INDEXED_LISTS; list++)
    if (list->count && (!last || list->items[list->count - 1] > last->items[last->count - 1]))
      last = list;
  if (last) *out_position = last->items[--last->count];
  return last != NULL;
}
