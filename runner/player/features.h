// The optional features that tank's shaders can use, beyond those of VkPhysicalDeviceFeatures.
// Older Vulkan headers lack some, so their structures are made from the specification's numbers.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <vulkan/vulkan.h>

typedef enum {
  FEATURE_ADDRESSES = 1 << 0,
  FEATURE_STORAGE_16 = 1 << 1,
  FEATURE_STORAGE_8 = 1 << 2,
  FEATURE_FLOAT16 = 1 << 3,
  FEATURE_INT8 = 1 << 4,
  FEATURE_DOT = 1 << 5,
  FEATURE_MEMORY_MODEL = 1 << 6,
  FEATURE_MATRICES = 1 << 7,
  FEATURE_BFLOAT16 = 1 << 8,
  FEATURE_BFLOAT16_MATRICES = 1 << 9,
  FEATURE_STATISTICS = 1 << 10,  // Of compiled pipelines.
  FEATURE_FULL_SUBGROUPS = 1 << 11,
  FEATURE_DEVICE_SCOPE = 1 << 12,  // With the memory model, any shader's atomics need this.
} Feature;

enum { FEATURE_COUNT = 13 };

// Each of Vulkan's structures of features has this layout, with at most four members.
typedef struct {
  VkStructureType sType;
  void *pNext;
  VkBool32 members[4];
} FeatureBlock;

// What vkCreateDevice needs to enable some features.
typedef struct {
  FeatureBlock blocks[FEATURE_COUNT];
  void *chain;  // Of the blocks.
  const char *extensions[FEATURE_COUNT];
  uint32_t extension_count;
} FeatureRequest;

void features_request(unsigned features, FeatureRequest *out_request);

// Those that a device has, which must have Vulkan 1.1 and offer these extensions.
unsigned features_query(VkPhysicalDevice device, const VkExtensionProperties *extensions,
                        uint32_t extension_count);
