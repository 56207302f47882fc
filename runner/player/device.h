// An open Vulkan device with one queue, its buffers, and its command buffers.
//
// The files of player/ need only libc and Vulkan, since a reproducer carries them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runner/player/features.h"

// Returns from the function unless the call succeeds.
#define VK_TRY(call)                         \
  do {                                       \
    VkResult tried_ = (call);                \
    if (tried_ != VK_SUCCESS) return tried_; \
  } while (0)

typedef struct {
  // The caller sets these.
  VkPhysicalDevice physical;
  uint32_t queue_family;
  VkPhysicalDeviceFeatures features;
  unsigned more_features;         // Of features.h.
  const char *const *extensions;  // Besides theirs.
  uint32_t extension_count;

  VkDevice handle;
  VkPhysicalDeviceMemoryProperties memory;
  VkQueue queue;
  VkCommandPool pool;
  VkFence fence;
} Device;

// Each function that closes or destroys something also takes what was only partly made.
VkResult device_open(Device *device);
void device_close(Device *device);

// ---- Commands

// Starts a command buffer that waits for all that was submitted before it. One that `repeats` may
// be submitted again before it has ended.
VkResult commands_begin(const Device *device, bool repeats, VkCommandBuffer *out_commands);
void commands_destroy(const Device *device, VkCommandBuffer commands);

// Makes all writes so far, by shaders or transfers, visible to later ones.
void commands_barrier(VkCommandBuffer commands);

// Ends it, with its writes visible to the host.
VkResult commands_end(VkCommandBuffer commands);

// Submits it as a job of its own. With `waits`, all that was submitted has ended on return.
VkResult commands_submit(const Device *device, VkCommandBuffer commands, bool waits);

// Ends it, runs it, and destroys it.
VkResult commands_finish(const Device *device, VkCommandBuffer commands);

// ---- Buffers

typedef enum { MEMORY_DEVICE, MEMORY_UPLOAD, MEMORY_READBACK } MemoryUse;

// A place in a buffer that has an allocation of its own. Callers share the few large ones out.
typedef struct {
  VkBuffer buffer;
  VkDeviceMemory memory;
  size_t offset_bytes;
  VkDeviceAddress address;  // With FEATURE_ADDRESSES.
  uint8_t *mapped;          // NULL for MEMORY_DEVICE.
  bool is_incoherent;       // Only for MEMORY_READBACK.
} Region;

VkResult region_create(const Device *device, MemoryUse use, size_t size_bytes, Region *out_region);
void region_destroy(const Device *device, Region region);

// Whole pages of the host's own memory, for shaders to read. It needs VK_EXT_external_memory_host.
VkResult region_import(const Device *device, const void *pages, size_t size_bytes,
                       Region *out_region);

// For all of an incoherent region's allocation: the first after the host has written to it, and the
// second before the host reads what the device wrote. recording_play does both for its copies.
VkResult region_flush(const Device *device, Region region);
VkResult region_invalidate(const Device *device, Region region);

Region region_at(Region region, size_t offset_bytes);

typedef struct {
  Region from, to;
  size_t size_bytes;
} Copy;

void commands_copy(VkCommandBuffer commands, Copy copy);
