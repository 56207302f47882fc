#include "tank/base/pointer_map.h"

// The entry that holds `key`, or the empty one where it belongs.
static PointerEntry *find(const PointerMap *map, const void *key) {
  size_t at = (size_t)((uintptr_t)key * 0x9e3779b97f4a7c15 >> 32);
  for (;; at++) {
    PointerEntry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->key || entry->key == key) return entry;
  }
}

static void grow(PointerMap *map) {
  PointerMap old = *map;
  map->capacity = old.capacity ? 4 * old.capacity : 32;
  map->entries = arena_alloc(map->arena, map->capacity, sizeof *map->entries);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key) *find(map, old.entries[i].key) = old.entries[i];
}

void *pointer_map_get(const PointerMap *map, const void *key) {
  return map->capacity ? find(map, key)->value : NULL;
}

void pointer_map_set(PointerMap *map, const void *key, void *value) {
  if (2 * map->count >= map->capacity) grow(map);
  PointerEntry *entry = find(map, key);
  map->count += !entry->key;
  *entry = (PointerEntry){key, value};
}
