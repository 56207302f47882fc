// The lock on a whole store.
#pragma once

#include "store/driver.h"

// Holds off gc, or with ACCESS_SWEEP all others, until the arena is destroyed. ACCESS_WRITE makes
// the store if need be.
MUST_CHECK Error *store_lock(const Store *store, Arena *arena, Access access);
