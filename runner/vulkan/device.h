// An open Vulkan device with one queue, and buffers on it. All that is made here is destroyed with
// the arena that it is made in, which must end before the device's.
#pragma once

#include "runner/backend.h"
#include "runner/vulkan/tune.h"

typedef struct {
  const Adapter *adapter;
  Tuning tuning;
  VkDevice handle;
  VkQueue queue;
  VkCommandPool commands;
  VkFence fence;
  bool imports_host_memory;  // Weights are used where they lie, without a copy.
} Device;

MUST_CHECK Error *device_open(Arena *arena, const Target *target, Device **out_device);

// Has `destroy(device, object, NULL)` called with the arena. Every vkDestroy* function fits.
#define DEVICE_DEFER(arena, device, destroy, object) \
  device_defer(arena, device, (DeviceDestroy)(void (*)(void))(destroy), object)
typedef void (*DeviceDestroy)(VkDevice, void *, const VkAllocationCallbacks *);
void device_defer(Arena *arena, const Device *device, DeviceDestroy destroy, void *object);

// ---- Commands

// Starts a command buffer that waits for all that was submitted before it.
MUST_CHECK Error *commands_begin(Arena *arena, const Device *device, VkCommandBuffer *out_commands);

// Makes all writes so far, by shaders or transfers, visible to later ones.
void commands_barrier(VkCommandBuffer commands);

// Ends it, with its writes visible to the host.
MUST_CHECK Error *commands_end(VkCommandBuffer commands);

// Submits each as a job of its own, and waits for the last. The time limit is the parent process's.
MUST_CHECK Error *commands_run(const Device *device, const VkCommandBuffer *commands, size_t count);

// Both, for commands that run once.
MUST_CHECK Error *commands_finish(const Device *device, VkCommandBuffer commands);

// ---- Buffers

typedef enum { MEMORY_DEVICE, MEMORY_UPLOAD, MEMORY_READBACK } MemoryUse;

typedef struct {
  VkBuffer buffer;
  size_t offset_bytes;
  VkDeviceAddress address;  // With ADDRESSING_POINTERS.
  uint8_t *mapped;          // Coherent. NULL for MEMORY_DEVICE.
} Region;

MUST_CHECK Error *region_allocate(Arena *arena, const Device *device, MemoryUse use,
                                  size_t size_bytes, Region *out_region);

// The host's own `bytes`, for shaders to read. False if the device will not take them.
bool region_import(Arena *arena, const Device *device, Bytes bytes, Region *out_region);

Region region_at(Region region, size_t offset_bytes);
void commands_copy(VkCommandBuffer commands, Region from, Region to, size_t size_bytes);
