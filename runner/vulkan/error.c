#include "runner/vulkan/error.h"

#include "tank/base/memory.h"

Error *vulkan_error(VkResult result, const char *action) {
  static const struct {
    VkResult result;
    ErrorCode code;
    const char *text;
  } rows[] = {
      {VK_ERROR_DEVICE_LOST, ERROR_CRASH,
       "the device was lost (the kernel's log tells a fault from a watchdog's timeout)"},
      {VK_ERROR_OUT_OF_DEVICE_MEMORY, ERROR_UNSUPPORTED, "the device is out of memory"},
      {VK_ERROR_OUT_OF_HOST_MEMORY, ERROR_ENVIRONMENT, "the host is out of memory"},
      {VK_ERROR_MEMORY_MAP_FAILED, ERROR_ENVIRONMENT, "the host cannot map the memory"},
      {VK_ERROR_TOO_MANY_OBJECTS, ERROR_UNSUPPORTED, "the driver allows no more objects"},
      {VK_ERROR_FEATURE_NOT_PRESENT, ERROR_UNSUPPORTED, "the device lacks a feature"},
      {VK_ERROR_INITIALIZATION_FAILED, ERROR_ENVIRONMENT, "the driver could not start"},
      {VK_ERROR_LAYER_NOT_PRESENT, ERROR_ENVIRONMENT, "a layer that was asked for is missing"},
  };
  if (result == VK_SUCCESS) return NULL;
  for (size_t i = 0; i < COUNT_OF(rows); i++)
    if (rows[i].result == result) return error_new(rows[i].code, "%s: %s", action, rows[i].text);
  return error_new(ERROR_CRASH, "%s: the driver gave VkResult %d", action, result);
}
