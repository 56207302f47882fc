// Draws the vulkan back end's flags for each random model, so that every form of kernel and every
// feature of the device gets its turn.
#pragma once

#include "runner/run.h"

// The flags to draw from. One that the device cannot honour is NULL.
typedef struct {
  const char **flags;
  size_t count;
} FlagPool;

// Opens the device once for each flag that needs a feature. Another back end has an empty pool.
FlagPool flag_pool_create(Arena *arena, const RunRequest *request);

// `target` with the flags of model `number` of `seed`. Its own overrule them.
Target flag_pool_draw(Arena *arena, FlagPool pool, const Target *target, uint64_t seed,
                      uint64_t number);
