// Why Vulkan does not offer a GPU, and what to do about it. The loader passes over a driver that
// fails, so a machine with a broken one looks just like a machine with no GPU.
#pragma once

#include "tank/base/arena.h"

// Lines to append to a message, each starting with a line break. `vendor_ids` are those of the
// devices that Vulkan offers. Empty if there are some, and they account for all the GPUs that the
// kernel shows.
const char *advice_on_drivers(Arena *arena, const uint32_t *vendor_ids, size_t count);
