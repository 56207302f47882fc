#include "runner/player/device.h"

VkResult device_open(Device *device) {
  FeatureRequest request;
  features_request(device->more_features, &request);
  const char *extensions[FEATURE_COUNT + device->extension_count];
  uint32_t count = 0;
  for (uint32_t i = 0; i < request.extension_count; i++)
    extensions[count++] = request.extensions[i];
  for (uint32_t i = 0; i < device->extension_count; i++)
    extensions[count++] = device->extensions[i];
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = device->queue_family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = request.chain,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = count,
                             .ppEnabledExtensionNames = extensions,
                             .pEnabledFeatures = &device->features};
  VK_TRY(vkCreateDevice(device->physical, &info, NULL, &device->handle));
  vkGetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
  vkGetDeviceQueue(device->handle, device->queue_family, 0, &device->queue);
  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .queueFamilyIndex = device->queue_family};
  VK_TRY(vkCreateCommandPool(device->handle, &pool, NULL, &device->pool));
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  return vkCreateFence(device->handle, &fence, NULL, &device->fence);
}

void device_close(Device *device) {
  if (!device->handle) return;
  vkDestroyFence(device->handle, device->fence, NULL);
  vkDestroyCommandPool(device->handle, device->pool, NULL);
  vkDestroyDevice(device->handle, NULL);
}

VkResult commands_begin(const Device *device, bool repeats, VkCommandBuffer *out_commands) {
  VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                      .commandPool = device->pool,
                                      .commandBufferCount = 1};
  VkCommandBufferBeginInfo begin = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = repeats ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0};
  VK_TRY(vkAllocateCommandBuffers(device->handle, &info, out_commands));
  VK_TRY(vkBeginCommandBuffer(*out_commands, &begin));
  commands_barrier(*out_commands);
  return VK_SUCCESS;
}

void commands_destroy(const Device *device, VkCommandBuffer commands) {
  if (commands) vkFreeCommandBuffers(device->handle, device->pool, 1, &commands);
}

enum {
  WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
  WORK_WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
  WORK_READS = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT,
};

static void publish_writes(VkCommandBuffer commands, VkPipelineStageFlags stages,
                           VkAccessFlags accesses) {
  VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = WORK_WRITES,
                             .dstAccessMask = accesses};
  vkCmdPipelineBarrier(commands, WORK_STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void commands_barrier(VkCommandBuffer commands) {
  publish_writes(commands, WORK_STAGES, WORK_READS | WORK_WRITES);
}

VkResult commands_end(VkCommandBuffer commands) {
  publish_writes(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return vkEndCommandBuffer(commands);
}

// Drivers join what one call submits into one job, so each gets a call. There is no time limit.
VkResult commands_submit(const Device *device, VkCommandBuffer commands, bool waits) {
  VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
  VkResult result =
      vkQueueSubmit(device->queue, 1, &submit, waits ? device->fence : VK_NULL_HANDLE);
  if (result == VK_SUCCESS && waits)
    result = vkWaitForFences(device->handle, 1, &device->fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS && waits) result = vkResetFences(device->handle, 1, &device->fence);
  if (result != VK_SUCCESS) vkQueueWaitIdle(device->queue);  // Its buffers are about to be freed.
  return result;
}

VkResult commands_finish(const Device *device, VkCommandBuffer commands) {
  VkResult result = commands_end(commands);
  if (result == VK_SUCCESS) result = commands_submit(device, commands, true);
  commands_destroy(device, commands);
  return result;
}

void commands_copy(VkCommandBuffer commands, Copy copy) {
  VkBufferCopy range = {copy.from.offset_bytes, copy.to.offset_bytes, copy.size_bytes};
  if (copy.size_bytes) vkCmdCopyBuffer(commands, copy.from.buffer, copy.to.buffer, 1, &range);
}
