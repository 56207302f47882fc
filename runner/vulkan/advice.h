// Why Vulkan does not offer a GPU, and what to do about it. The loader passes over a driver that
// fails, so a machine with a broken one looks just like a machine with no GPU.
#pragma once

#include "runner/vulkan/adapter.h"

// Lines to append to a message, each starting with a line break. Empty if there are adapters, and
// they account for all the GPUs that the kernel shows.
const char *advice_on_drivers(Arena *arena, Adapters adapters);
