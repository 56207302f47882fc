// The cooperative matrix products that a device lists.
#pragma once

#include <vulkan/vulkan.h>

#include "runner/compiler/ir/target.h"
#include "tank/base/arena.h"

// Those that tank can use: a subgroup's, of f16 or bf16 into f32, or of bytes into i32 that wraps.
// `features` are the device's, from features.h.
MatrixShapes matrix_shapes_list(Arena *arena, VkInstance instance, VkPhysicalDevice device,
                                unsigned features);
