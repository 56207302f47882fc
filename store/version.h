// The file `format`, which gives the version of a store's folder.
#pragma once

#include "store/types.h"
#include "tank/base/arena.h"

// Refuses a file that is malformed, or of a newer format. Without the file, the version is 0.
MUST_CHECK Error *store_read_format(Arena *arena, const char *root, int64_t *out_version);

// For store_raise_format, which holds the lock that this needs.
MUST_CHECK Error *store_write_format(Arena *arena, const char *root, int version);

// Refuses only a newer format, for a folder that need not be a store.
MUST_CHECK Error *store_refuse_newer(Arena *arena, const char *root);

// Whether anything was ever stored.
bool store_exists(const Store *store);
