// A cache of external compilers' output. The key is a digest of the compiler's inputs, and an entry
// is valid until a file in its footprint changes (see footprint.h). A cache that cannot be read or
// written only costs time, so nothing here fails.
#pragma once

#include "runner/backends/footprint.h"

typedef struct {
  Bytes contents;
  double compile_ms;
  Footprint footprint;  // The files that the compiler depended on.
} CacheEntry;

// False unless the entry is there and whole, and the compiler has not changed.
bool cache_find(Arena *arena, const char *directory, const Digest *key, CacheEntry *out_found);

// Keeps a compilation if its footprint is complete and it had no side effect, and otherwise logs
// why not. Also removes the entries that have not been used for two weeks.
void cache_keep(const char *directory, const Digest *key, const CacheEntry *entry);
