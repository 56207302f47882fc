// What outside compilers made, kept under the key of all that they were given, until a file in
// their footprint changes. A cache that cannot be read or written only costs time, so nothing here
// fails.
#pragma once

#include "runner/backends/footprint.h"

typedef struct {
  Bytes contents;
  double compile_ms;
  Footprint footprint;  // The compiler's.
} Compilation;

// False unless the entry is there and whole, and the compiler has not changed.
bool cache_find(Arena *arena, const char *directory, const Digest *key, Compilation *out_found);

// Keeps a compilation if its footprint is complete and it had no side effect, and otherwise logs
// why not. Drops what nobody has used for two weeks.
void cache_keep(const char *directory, const Digest *key, const Compilation *compilation);
