// The file `format`, which gives the version of a store's folder.
#pragma once

#include "store/types.h"
#include "tank/base/arena.h"

// Refuses a folder whose file is malformed, or of a newer format. A missing file is no error.
MUST_CHECK Error *store_check_format(Arena *arena, const char *root);

// Refuses only a newer format, for a folder that need not be a store.
MUST_CHECK Error *store_refuse_newer(Arena *arena, const char *root);

// Whether anything was ever stored.
bool store_exists(const Store *store);

// Makes the store's format at least `version`, before it takes an artifact that needs that.
MUST_CHECK Error *store_raise_format(const Store *store, Arena *arena, int version);
