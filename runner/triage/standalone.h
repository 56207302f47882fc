// A wrong dispatch as one C file that needs only the Vulkan loader, with its shaders beside it.
#pragma once

#include "runner/vulkan/walk.h"

#define STANDALONE_PATH "reproduce.c"

// Writes that file, and shader_<k>.comp and shader_<k>.spv for each shader that it runs. It writes
// nothing if the tensor was made right, and was overwritten later.
MUST_CHECK Error *standalone_write(const Player *player, const KernelFault *fault,
                                   const Platform *platform, const char *directory);
