// The table of back ends.
#pragma once

#include "runner/backend.h"

// The folder, within a tank, of the compilation cache.
#define TARGET_CACHE_FOLDER "cache"

// NULL gives the default.
MUST_CHECK Error *backend_find(const char *name, const Backend **out_backend);

// Refuses, as ERROR_INPUT, settings that the target's back end does not support or would silently
// ignore.
MUST_CHECK Error *target_check(Arena *arena, const Target *target);
