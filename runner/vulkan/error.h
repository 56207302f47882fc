// Vulkan's result codes as errors.
#pragma once

#include <vulkan/vulkan.h>

#include "tank/base/error.h"

// NULL for VK_SUCCESS. A lost device is ERROR_CRASH, and lack of its memory ERROR_UNSUPPORTED.
MUST_CHECK Error *vulkan_error(VkResult result, const char *action);
