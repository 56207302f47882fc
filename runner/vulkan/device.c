#include "runner/vulkan/device.h"

typedef struct {
  VkDevice device;
  DeviceDestroy destroy;
  void *object;
} Owned;

static void release(void *resource) {
  const Owned *owned = resource;
  owned->destroy(owned->device, owned->object, NULL);
}

void device_defer(Arena *arena, const Device *device, DeviceDestroy destroy, void *object) {
  arena_defer(arena, release,
              arena_copy(arena, &(Owned){device->handle, destroy, object}, 1, sizeof(Owned)));
}

static void destroy_device(void *handle) { vkDestroyDevice(handle, NULL); }

// Only what the tuning uses is enabled, so that the validation layer sees a kernel that uses more.
static Error *create_handle(Arena *arena, Device *device) {
  const Adapter *adapter = device->adapter;
  VkPhysicalDeviceFeatures features = {
      .shaderInt64 = device->tuning.has_int64,
      .shaderFloat64 = device->tuning.has_float64,
      .shaderStorageBufferArrayDynamicIndexing = device->tuning.has_buffer_arrays,
      .pipelineStatisticsQuery = adapter->features.pipelineStatisticsQuery,
  };
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
      .bufferDeviceAddress = true};
  VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = adapter->queue_family, .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  const char **extensions = NULL;
  size_t extension_count = 0;
  for (size_t i = 0; i < adapter->extension_count; i++)
    *ARENA_PUSH(arena, extensions, extension_count) = adapter->extensions[i];
  if (device->imports_host_memory)
    *ARENA_PUSH(arena, extensions, extension_count) = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
  VkDeviceCreateInfo info = {
      VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      tuning_uses_pointers(&device->tuning) ? &addresses : NULL,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = (uint32_t)extension_count,
      .ppEnabledExtensionNames = extensions,
      .pEnabledFeatures = &features,
  };
  Error *err = vulkan_error(vkCreateDevice(adapter->handle, &info, NULL, &device->handle),
                            "opening the device");
  if (!err) arena_defer(arena, destroy_device, device->handle);
  // No model has been seen yet, so a device that is full or busy says nothing about one.
  return error_is(err, ERROR_CRASH) ? err : error_recode(err, ERROR_ENVIRONMENT);
}

Error *device_open(Arena *arena, const Target *target, Device **out_device) {
  Device *device = arena_alloc(arena, 1, sizeof *device);
  Adapters adapters;
  Error *err;
  if ((err = adapters_list(arena, &adapters))) return err;
  if ((err = adapters_choose(arena, adapters, target->device, &device->adapter))) return err;
  if ((err = tuning_choose(device->adapter, target->flags, target->flag_count, &device->tuning)))
    return err;
  device->imports_host_memory =
      device->tuning.tiling == TILING_CPU && device->adapter->import_alignment_bytes &&
      device->adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  if ((err = create_handle(arena, device))) return err;
  vkGetDeviceQueue(device->handle, device->adapter->queue_family, 0, &device->queue);

  VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .queueFamilyIndex = device->adapter->queue_family};
  if ((err = vulkan_error(vkCreateCommandPool(device->handle, &pool, NULL, &device->commands),
                          "making a command pool")))
    return err;
  DEVICE_DEFER(arena, device, vkDestroyCommandPool, device->commands);
  VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  if ((err = vulkan_error(vkCreateFence(device->handle, &fence, NULL, &device->fence),
                          "making a fence")))
    return err;
  DEVICE_DEFER(arena, device, vkDestroyFence, device->fence);
  *out_device = device;
  return NULL;
}

typedef struct {
  const Device *device;
  VkCommandBuffer commands;
} OwnedCommands;

static void free_commands(void *resource) {
  const OwnedCommands *owned = resource;
  vkFreeCommandBuffers(owned->device->handle, owned->device->commands, 1, &owned->commands);
}

Error *commands_begin(Arena *arena, const Device *device, VkCommandBuffer *out_commands) {
  VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                      .commandPool = device->commands, .commandBufferCount = 1};
  Error *err = vulkan_error(vkAllocateCommandBuffers(device->handle, &info, out_commands),
                            "making a command buffer");
  if (err) return err;
  arena_defer(arena, free_commands,
              arena_copy(arena, &(OwnedCommands){device, *out_commands}, 1, sizeof(OwnedCommands)));
  err = vulkan_error(
      vkBeginCommandBuffer(
          *out_commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}),
      "recording commands");
  if (!err) commands_barrier(*out_commands);
  return err;
}

enum {
  WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
  WORK_WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
  WORK_READS = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT,
};

static void publish_writes(VkCommandBuffer commands, VkPipelineStageFlags stages,
                           VkAccessFlags accesses) {
  VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = WORK_WRITES,
                             .dstAccessMask = accesses};
  vkCmdPipelineBarrier(commands, WORK_STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void commands_barrier(VkCommandBuffer commands) {
  publish_writes(commands, WORK_STAGES, WORK_READS | WORK_WRITES);
}

Error *commands_end(VkCommandBuffer commands) {
  publish_writes(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return vulkan_error(vkEndCommandBuffer(commands), "recording commands");
}

// One call for each, since drivers join what one call submits into one job.
Error *commands_run(const Device *device, const VkCommandBuffer *commands, size_t count) {
  VkResult result = VK_SUCCESS;
  for (size_t i = 0; result == VK_SUCCESS && i < count; i++) {
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &commands[i]};
    result =
        vkQueueSubmit(device->queue, 1, &submit, i + 1 == count ? device->fence : VK_NULL_HANDLE);
  }
  if (result == VK_SUCCESS)
    result = vkWaitForFences(device->handle, 1, &device->fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) result = vkResetFences(device->handle, 1, &device->fence);
  if (result != VK_SUCCESS) vkQueueWaitIdle(device->queue);  // Its buffers are about to be freed.
  return vulkan_error(result, "running commands");
}

Error *commands_finish(const Device *device, VkCommandBuffer commands) {
  Error *err = commands_end(commands);
  return err ? err : commands_run(device, &commands, 1);
}
