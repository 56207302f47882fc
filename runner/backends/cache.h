// What outside compilers made, kept under the key of all that went into it. A cache that cannot be
// read or written only costs time, so nothing here fails.
#pragma once

#include "tank/arena.h"
#include "tank/digest.h"

// The path of the file, if it is there and whole, and how long it took to make. Otherwise NULL.
const char *cache_find(Arena *arena, const char *directory, const Digest *key,
                       double *out_compile_ms);

// Keeps a copy of the file at `path`, and drops what nobody has used for two weeks.
void cache_keep(const char *directory, const Digest *key, const char *path, double compile_ms);
