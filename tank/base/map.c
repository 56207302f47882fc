#include "tank/base/map.h"

#include <string.h>
#include <sys/random.h>

static uint64_t hash_key[2];

// If the kernel has no random bytes yet, the key stays zero, and maps still work.
__attribute__((constructor)) static void choose_hash_key(void) {
  (void)!getrandom(hash_key, sizeof hash_key, GRND_NONBLOCK);
}

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline void sip_round(uint64_t v[4]) {
  v[0] += v[1];
  v[2] += v[3];
  v[1] = rotate(v[1], 13) ^ v[0];
  v[3] = rotate(v[3], 16) ^ v[2];
  v[0] = rotate(v[0], 32) + v[3];
  v[2] += v[1];
  v[1] = rotate(v[1], 17) ^ v[2];
  v[3] = rotate(v[3], 21) ^ v[0];
  v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word) {
  v[3] ^= word;
  sip_round(v);
  v[0] ^= word;
}

// SipHash-1-3.
static uint64_t hash_of(Bytes key) {
  uint64_t v[4] = {hash_key[0] ^ 0x736f6d6570736575, hash_key[1] ^ 0x646f72616e646f6d,
                   hash_key[0] ^ 0x6c7967656e657261, hash_key[1] ^ 0x7465646279746573};
  size_t at = 0;
  for (uint64_t word; at + sizeof word <= key.size; at += sizeof word) {
    memcpy(&word, key.data + at, sizeof word);
    sip_absorb(v, word);
  }
  uint64_t last = (uint64_t)key.size << 56;
  for (; at < key.size; at++) last |= (uint64_t)key.data[at] << at % 8 * 8;
  sip_absorb(v, last);
  v[2] ^= 0xff;
  for (int i = 0; i < 3; i++) sip_round(v);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

// The slot that holds `key`, or the empty one where it belongs.
static size_t *find_slot(const Map *map, Bytes key, uint64_t hash) {
  for (size_t at = hash;; at++) {
    size_t *slot = &map->slots[at & (map->slot_count - 1)];
    if (!*slot) return slot;
    const MapEntry *entry = &map->entries[*slot - 1];
    if (entry->hash == hash && entry->key_size == key.size &&
        (!key.size || memcmp(entry->key, key.data, key.size) == 0))
      return slot;
  }
}

static void grow_slots(Map *map) {
  map->slot_count = map->slot_count ? 2 * map->slot_count : 8;
  map->slots = arena_alloc(map->arena, map->slot_count, sizeof *map->slots);
  for (size_t i = 0; i < map->count; i++) {
    const MapEntry *entry = &map->entries[i];
    *find_slot(map, (Bytes){(const uint8_t *)entry->key, entry->key_size}, entry->hash) = i + 1;
  }
}

MapEntry *map_find_bytes(const Map *map, Bytes key) {
  size_t slot = map->count ? *find_slot(map, key, hash_of(key)) : 0;
  return slot ? &map->entries[slot - 1] : NULL;
}

MapEntry *map_entry_bytes(Map *map, Bytes key) {
  if (2 * map->count >= map->slot_count) grow_slots(map);
  uint64_t hash = hash_of(key);
  size_t *slot = find_slot(map, key, hash);
  if (!*slot) {
    const char *copy = arena_strndup(map->arena, (const char *)key.data, key.size);
    *ARENA_PUSH(map->arena, map->entries, map->count) = (MapEntry){copy, key.size, hash};
    *slot = map->count;
  }
  return &map->entries[*slot - 1];
}

MapEntry *map_find(const Map *map, const char *key) {
  return map_find_bytes(map, bytes_of_string(key));
}

MapEntry *map_entry(Map *map, const char *key) {
  return map_entry_bytes(map, bytes_of_string(key));
}

void *map_get(const Map *map, const char *key) {
  const MapEntry *entry = map_find(map, key);
  return entry ? entry->value : NULL;
}

void map_set(Map *map, const char *key, const void *value) {
  map_entry(map, key)->value = (void *)value;
}

bool map_add(Map *map, const char *key) {
  size_t count = map->count;
  map_entry(map, key);
  return map->count > count;
}
