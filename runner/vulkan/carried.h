// Moves carried tensors to and from the device. That happens only before a case's first step and
// after its last. In between they stay in memory that all of a session's executables share.
#pragma once

#include "runner/vulkan/executable.h"

// Replaces all of that memory with the carried ones among `inputs`, which are whole.
MUST_CHECK Error *carried_load(const VulkanExecutable *executable, const Tensor *inputs);

// Gives the carried ones among `outputs` their shapes and elements, in `arena`.
typedef enum { CARRIED_WHOLE, CARRIED_CORNERS } CarriedExtent;
MUST_CHECK Error *carried_read(const VulkanExecutable *executable, CarriedExtent extent,
                               Arena *arena, Tensor *outputs);
