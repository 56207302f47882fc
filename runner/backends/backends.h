// The table of back ends.
#pragma once

#include "runner/backend.h"

// Where in a tank its targets keep what they compiled.
#define TARGET_CACHE_FOLDER "cache"

// NULL gives the default.
MUST_CHECK Error *backend_find(const char *name, const Backend **out_backend);

// Refuses, as ERROR_INPUT, settings that the target's back end lacks or would pass over in silence.
MUST_CHECK Error *target_check(Arena *arena, const Target *target);
