// A hash map from strings, or runs of bytes, to a pointer or a number. Start with
// `Map map = {arena}`. The arena owns the map and its copies of the keys. Nothing is ever removed.
//
//     map_set(&nodes, name, node);                   // A map of pointers.
//     map_entry(&counts, name)->number++;            // A map of numbers, which start at 0.
//     if (!map_add(&seen, name)) continue;           // A set.
//     for (size_t i = 0; i < counts.count; i++) ...  // counts.entries[i], in insertion order.
//
// The hash has a random key in each process, so no input can be made to collide. Several threads
// may read a map that none changes. For keys that are addresses, pointer_map.h is faster.
#pragma once

#include "tank/base/arena.h"

typedef struct {
  const char *key;  // Terminated, also if it was given as bytes. It does not move.
  size_t key_size;
  uint64_t hash;
  union {
    void *value;
    size_t number;
  };
} MapEntry;

typedef struct {
  Arena *arena;
  MapEntry *entries;  // In insertion order. They may move when a key is added.
  size_t count;
  size_t *slots;      // Each is 0, or an entry's index plus 1.
  size_t slot_count;  // Zero or a power of two.
} Map;

// The entry of `key`, or NULL.
MapEntry *map_find(const Map *map, const char *key);
MapEntry *map_find_bytes(const Map *map, Bytes key);

// The entry of `key`, which is added with a value of zero if it is missing.
NEVER_NULL MapEntry *map_entry(Map *map, const char *key);
NEVER_NULL MapEntry *map_entry_bytes(Map *map, Bytes key);

// NULL if `key` is missing.
void *map_get(const Map *map, const char *key);

// Keeps the pointer, and does not copy what it points to.
void map_set(Map *map, const char *key, const void *value);

// Adds `key` if it is missing. True if it was added.
bool map_add(Map *map, const char *key);
