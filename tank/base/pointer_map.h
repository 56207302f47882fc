// A hash table from pointers to pointers, in an arena. Start with `PointerMap map = {arena}`.
#pragma once

#include "tank/base/arena.h"

typedef struct {
  const void *key;
  void *value;
} PointerEntry;

typedef struct {
  Arena *arena;
  PointerEntry *entries;
  size_t capacity;  // Zero or a power of two.
  size_t count;
} PointerMap;

// NULL if `key` has no value.
void *pointer_map_get(const PointerMap *map, const void *key);

// `key` must not be NULL.
void pointer_map_set(PointerMap *map, const void *key, void *value);
