// A Vulkan layer that makes lavapipe a discrete GPU with as little as Vulkan 1.1 allows, and with
// the memory and queues that a careless program trips over. Lavapipe enforces no limit; the
// validation layer, above this one, does.
//
//     MODEST_BUFFERS   storage buffers for a shader: 8, though Vulkan allows 4
//     MODEST_WATCHDOG  the device is lost if one submission has more dispatches than this
//     MODEST_BUSY      other programs hold all of the device's own memory
//     MODEST_BUDGET    they leave this many bytes of it, though more can be allocated
//     MODEST_PHONE     it is integrated, and no memory is both cached and coherent, as on a Mali
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/layer/chain.h"

enum { MAX_OBJECTS = 4096, COMPUTE_FAMILY = 1, TIMESTAMP_BITS = 36 };

static uint32_t number_in(const char *variable, uint32_t fallback) {
  const char *text = getenv(variable);
  return text ? (uint32_t)strtoul(text, NULL, 10) : fallback;
}

// ---- Limits, features and extensions

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *out) {
  NEXT_OF_INSTANCE(vkGetPhysicalDeviceProperties)(physical, out);
  memcpy(out->deviceName, "Modest GPU", sizeof "Modest GPU");
  out->apiVersion = VK_API_VERSION_1_1;
  out->deviceType = getenv("MODEST_PHONE") ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
                                           : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  VkPhysicalDeviceLimits *limits = &out->limits;
  limits->maxTexelBufferElements = 65536;
  limits->maxStorageBufferRange = 1 << 27;
  limits->maxPushConstantsSize = 128;
  limits->maxMemoryAllocationCount = MAX_OBJECTS;
  limits->maxBoundDescriptorSets = 4;
  limits->maxPerStageDescriptorStorageBuffers = number_in("MODEST_BUFFERS", 8);
  limits->maxPerStageDescriptorSampledImages = 16;
  limits->maxPerStageResources = 128;
  limits->maxDescriptorSetStorageBuffers = 24;
  limits->maxComputeSharedMemorySize = 16384;
  limits->maxComputeWorkGroupInvocations = 128;
  for (size_t i = 0; i < 3; i++) {
    limits->maxComputeWorkGroupCount[i] = 65535;
    limits->maxComputeWorkGroupSize[i] = i < 2 ? 128 : 64;
  }
  limits->minTexelBufferOffsetAlignment = limits->minStorageBufferOffsetAlignment = 256;
  limits->nonCoherentAtomSize = 256;
}

static void get_properties_2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out) {
  NEXT_OF_INSTANCE(vkGetPhysicalDeviceProperties2)(physical, out);
  get_properties(physical, &out->properties);
  for (VkBaseOutStructure *part = out->pNext; part; part = part->pNext)
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
      ((VkPhysicalDeviceMaintenance3Properties *)part)->maxMemoryAllocationSize = 1 << 30;
}

static void get_features(VkPhysicalDevice physical, VkPhysicalDeviceFeatures *out) {
  *out = (VkPhysicalDeviceFeatures){0};
}

static void get_features_2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *out) {
  get_features(physical, &out->features);
}

// How Vulkan gives out a list.
static VkResult give(const void *items, size_t count, size_t size, uint32_t *room, void *out) {
  *room = out ? MIN(*room, (uint32_t)count) : (uint32_t)count;
  if (out) memcpy(out, items, *room * size);
  return *room < count ? VK_INCOMPLETE : VK_SUCCESS;
}

static VkResult get_extensions(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                               VkExtensionProperties *out) {
  static const VkExtensionProperties offered[] = {{"VK_KHR_portability_subset", 1},
                                                  {"VK_KHR_shader_float_controls", 4},
                                                  {"VK_EXT_memory_budget", 1}};
  return give(offered, layer ? 0 : COUNT_OF(offered), sizeof *out, count, out);
}

// ---- Queues. The first family cannot compute, and the second cannot draw.

static void get_families(VkPhysicalDevice physical, uint32_t *count, VkQueueFamilyProperties *out) {
  static const VkQueueFamilyProperties families[] = {
      {VK_QUEUE_TRANSFER_BIT, 1, 0, {1, 1, 1}},
      [COMPUTE_FAMILY] = {VK_QUEUE_COMPUTE_BIT, 1, TIMESTAMP_BITS, {1, 1, 1}}};
  give(families, COUNT_OF(families), sizeof *out, count, out);
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *out_device) {
  VkDeviceQueueCreateInfo queue = *info->pQueueCreateInfos;
  VkDeviceCreateInfo real = *info;
  queue.queueFamilyIndex = 0;
  real.pQueueCreateInfos = &queue;
  real.enabledExtensionCount = 0;
  return chain_create_device(physical, &real, allocator, out_device);
}

static void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue *out_queue) {
  NEXT(vkGetDeviceQueue)(device, 0, index, out_queue);
}

// The clock wraps round just after the first timestamp. There are no other kinds of query.
static VkResult get_timestamps(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                               size_t size, void *data, VkDeviceSize stride,
                               VkQueryResultFlags flags) {
  VkResult result =
      NEXT(vkGetQueryPoolResults)(device, pool, first, count, size, data, stride, flags);
  uint64_t *ticks = data;
  for (uint32_t i = count; i-- > 0;)
    ticks[i] = (ticks[i] - ticks[0] - 1) % (UINT64_C(1) << TIMESTAMP_BITS);
  return result;
}

// ---- A number for each command buffer (its dispatches) and each allocation (its type and size).

typedef struct {
  const void *handle;
  uint64_t amount;
  uint32_t type;
  void *mapped, *cache;  // Of an allocation that is not coherent.
} Note;

static Note *note_on(const void *handle) {
  static Note notes[MAX_OBJECTS];
  for (Note *note = notes; note < notes + MAX_OBJECTS; note++) {
    if (!note->handle) note->handle = handle;
    if (note->handle == handle) return note;
  }
  abort();
}

// ---- The watchdog

static VkResult begin_commands(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
  note_on(commands)->amount = 0;
  return NEXT(vkBeginCommandBuffer)(commands, info);
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  note_on(commands)->amount++;
  NEXT(vkCmdDispatch)(commands, x, y, z);
}

static void dispatch_part(VkCommandBuffer commands, uint32_t first_x, uint32_t first_y,
                          uint32_t first_z, uint32_t x, uint32_t y, uint32_t z) {
  note_on(commands)->amount++;
  NEXT(vkCmdDispatchBase)(commands, first_x, first_y, first_z, x, y, z);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
  uint64_t dispatches = 0;
  for (const VkSubmitInfo *batch = batches; batch < batches + count; batch++)
    for (uint32_t i = 0; i < batch->commandBufferCount; i++)
      dispatches += note_on(batch->pCommandBuffers[i])->amount;
  if (dispatches > number_in("MODEST_WATCHDOG", UINT32_MAX)) return VK_ERROR_DEVICE_LOST;
  return NEXT(vkQueueSubmit)(queue, count, batches, fence);
}

// ---- Memory

enum { OWN_HEAP, WINDOW_HEAP, HOST_HEAP, HEAP_COUNT };
enum {
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
  COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

// The first type that is visible is not coherent, and the first that is lies in a small window.
static const VkPhysicalDeviceMemoryProperties memory = {
    5,
    {{LOCAL, OWN_HEAP},
     {VISIBLE | CACHED, HOST_HEAP},
     {LOCAL | VISIBLE | COHERENT, WINDOW_HEAP},
     {VISIBLE | COHERENT | CACHED, HOST_HEAP},
     {LOCAL | VK_MEMORY_PROPERTY_PROTECTED_BIT, HOST_HEAP}},
    HEAP_COUNT,
    {[OWN_HEAP] = {2047 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
     [WINDOW_HEAP] = {64 << 10, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
     [HOST_HEAP] = {2047 << 20}}};

static uint64_t used_bytes[HEAP_COUNT];

static void get_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *out) {
  *out = memory;
  for (uint32_t i = 0; getenv("MODEST_PHONE") && i < out->memoryTypeCount; i++)
    if (out->memoryTypes[i].propertyFlags & COHERENT)
      out->memoryTypes[i].propertyFlags &= ~(uint32_t)CACHED;
}

static void get_memory_2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2 *out) {
  get_memory(physical, &out->memoryProperties);
  VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = out->pNext;
  for (uint32_t i = 0; budget && i < HEAP_COUNT; i++) {
    uint32_t size = (uint32_t)memory.memoryHeaps[i].size;
    budget->heapBudget[i] = i == OWN_HEAP ? number_in("MODEST_BUDGET", size) : size;
    budget->heapUsage[i] = used_bytes[i];
  }
}

static void get_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements *out) {
  NEXT(vkGetBufferMemoryRequirements)(device, buffer, out);
  out->memoryTypeBits = (1u << memory.memoryTypeCount) - 1;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *out_memory) {
  uint32_t heap = memory.memoryTypes[info->memoryTypeIndex].heapIndex;
  if (used_bytes[heap] + info->allocationSize > memory.memoryHeaps[heap].size ||
      (heap == OWN_HEAP && getenv("MODEST_BUSY")))
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  VkResult result = NEXT(vkAllocateMemory)(device, &real, allocator, out_memory);
  if (result != VK_SUCCESS) return result;
  *note_on(*out_memory) = (Note){*out_memory, info->allocationSize, info->memoryTypeIndex};
  used_bytes[heap] += info->allocationSize;
  return result;
}

static void release(VkDevice device, VkDeviceMemory handle,
                    const VkAllocationCallbacks *allocator) {
  const Note *note = note_on(handle);
  used_bytes[memory.memoryTypes[note->type].heapIndex] -= note->amount;
  NEXT(vkFreeMemory)(device, handle, allocator);
}

// What is not coherent is mapped as a copy, which only flushing and invalidating keep in step.
static VkResult map(VkDevice device, VkDeviceMemory handle, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **out_data) {
  Note *note = note_on(handle);
  if (memory.memoryTypes[note->type].propertyFlags & COHERENT)
    return NEXT(vkMapMemory)(device, handle, offset, size, flags, out_data);
  fputs("Modest GPU: mapping cached memory that is not coherent\n", stderr);
  *out_data = note->cache = calloc(1, note->amount);
  return NEXT(vkMapMemory)(device, handle, offset, size, flags, &note->mapped);
}

static VkResult flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
  const Note *note = note_on(ranges->memory);
  memcpy(note->mapped, note->cache, note->amount);
  return VK_SUCCESS;
}

static VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
  const Note *note = note_on(ranges->memory);
  memcpy(note->cache, note->mapped, note->amount);
  return VK_SUCCESS;
}

static Hook *layer_hooks(void) {
  static Hook hooks[] = {HOOK(vkGetPhysicalDeviceProperties, get_properties),
                         HOOK(vkGetPhysicalDeviceProperties2, get_properties_2),
                         HOOK(vkGetPhysicalDeviceFeatures, get_features),
                         HOOK(vkGetPhysicalDeviceFeatures2, get_features_2),
                         HOOK(vkEnumerateDeviceExtensionProperties, get_extensions),
                         HOOK(vkGetPhysicalDeviceQueueFamilyProperties, get_families),
                         HOOK(vkCreateDevice, create_device),
                         HOOK(vkGetDeviceQueue, get_queue),
                         HOOK(vkGetQueryPoolResults, get_timestamps),
                         HOOK(vkBeginCommandBuffer, begin_commands),
                         HOOK(vkCmdDispatch, dispatch),
                         HOOK(vkCmdDispatchBase, dispatch_part),
                         HOOK(vkQueueSubmit, submit),
                         HOOK(vkGetPhysicalDeviceMemoryProperties2, get_memory_2),
                         HOOK(vkGetPhysicalDeviceMemoryProperties, get_memory),
                         HOOK(vkGetBufferMemoryRequirements, get_needs),
                         HOOK(vkAllocateMemory, allocate),
                         HOOK(vkFreeMemory, release),
                         HOOK(vkMapMemory, map),
                         HOOK(vkFlushMappedMemoryRanges, flush),
                         HOOK(vkInvalidateMappedMemoryRanges, invalidate),
                         {0}};
  return hooks;
}
