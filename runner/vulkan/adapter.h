// The Vulkan devices that this machine has, and the choice among them.
#pragma once

#include "runner/compiler/ir/target.h"
#include "runner/player/features.h"
#include "runner/vulkan/error.h"
#include "tank/base/arena.h"

typedef struct {
  VkPhysicalDevice handle;
  size_t index;
  const char *name;
  const char *driver;    // With its version.
  const char *kind;      // "discrete", "integrated", "virtual", "cpu" or "other".
  const char *obstacle;  // Why tank cannot use it, or NULL.

  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceFeatures features;
  VkPhysicalDeviceMemoryProperties memory;
  VkDriverId driver_id;
  uint32_t subgroup_size;
  uint32_t queue_family;
  uint32_t timestamp_bits;
  uint64_t heap_bytes;  // Of the largest device-local heap.
  bool has_budget;      // VK_EXT_memory_budget.
  uint64_t max_allocation_bytes;
  uint64_t import_alignment_bytes;             // 0 if it cannot use the host's own memory.
  unsigned more_features;                      // Of features.h.
  VkSubgroupFeatureFlags subgroup_operations;  // In compute shaders.
  MatrixShapes matrix_shapes;
  VkPhysicalDeviceFloatControlsProperties float_controls;  // All false if it has none.
  const char **extensions;                                 // That any use of it must enable.
  size_t extension_count;
} Adapter;

typedef struct {
  Adapter *items;
  size_t count;
} Adapters;

static inline bool adapter_is_cpu(const Adapter *adapter) {
  return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

// The Vulkan instance lasts as long as `arena`. With no device, the error says what to install.
MUST_CHECK Error *adapters_list(Arena *arena, Adapters *out_adapters);

// `wanted` is an index, a pattern for the device's or driver's name, or NULL for the best. A device
// that is not there is ERROR_ENVIRONMENT, and never another in its place.
MUST_CHECK Error *adapters_choose(Arena *arena, Adapters adapters, const char *wanted,
                                  const Adapter **out_adapter);

// How much more of its largest heap a discrete GPU can take now. Past that, an allocation may
// succeed and be moved to the host in silence. UINT64_MAX for any device that sets no such limit.
uint64_t adapter_spare_bytes(const Adapter *adapter);

// What advice.h says of a machine that has these.
const char *adapters_advise(Arena *arena, Adapters adapters);
