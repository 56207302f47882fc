// What a process does before it uses a store: takes its lock, and raises its format to write.
#pragma once

#include "store/driver.h"

// Holds off gc, or with ACCESS_SWEEP all others, until the arena is destroyed. ACCESS_WRITE makes
// the store if need be.
MUST_CHECK Error *store_lock(const Store *store, Arena *arena, Access access);

// Makes the store's format at least `version`, before it takes an artifact that needs that.
MUST_CHECK Error *store_raise_format(const Store *store, int version);
