// Buffers, each with an allocation of its own. Callers share the few large ones out.
#include "runner/vulkan/device.h"
#include "tank/base/text.h"

enum {
  // Vulkan promises a type with both, so nothing ever needs flushing.
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  ORDINARY = MAPPABLE | LOCAL | CACHED,  // Other kinds, such as AMD's uncached one, need a feature.
  HOST_POINTER = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
};

// Which of the types have all that is `wanted`, as bits. Their heaps could hold the size.
static uint32_t types_with(const Device *device, VkMemoryPropertyFlags wanted,
                           uint64_t size_bytes) {
  const VkPhysicalDeviceMemoryProperties *memory = &device->adapter->memory;
  uint32_t types = 0;
  for (uint32_t i = 0; i < memory->memoryTypeCount; i++) {
    VkMemoryType type = memory->memoryTypes[i];
    if ((type.propertyFlags & wanted) == wanted && !(type.propertyFlags & ~(uint32_t)ORDINARY) &&
        size_bytes <= memory->memoryHeaps[type.heapIndex].size)
      types |= 1u << i;
  }
  return types;
}

static VkResult create_buffer(Arena *arena, const Device *device, size_t size_bytes,
                              const void *next, Region *region, VkMemoryRequirements *out_needs) {
  VkBufferCreateInfo info = {
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      next,
      .size = size_bytes ? size_bytes : 1,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
  };
  if (tuning_uses_pointers(&device->tuning))
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VkResult result = vkCreateBuffer(device->handle, &info, NULL, &region->buffer);
  if (result != VK_SUCCESS) return result;
  DEVICE_DEFER(arena, device, vkDestroyBuffer, region->buffer);
  vkGetBufferMemoryRequirements(device->handle, region->buffer, out_needs);
  return result;
}

// Takes the first of `types` that has room: drivers list the plainest and fastest first.
static VkResult allocate(const Device *device, VkMemoryAllocateInfo info, uint32_t types,
                         VkDeviceMemory *out_memory) {
  VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, info.pNext,
                                     VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  if (tuning_uses_pointers(&device->tuning)) info.pNext = &flags;
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (; types && result == VK_ERROR_OUT_OF_DEVICE_MEMORY; types &= types - 1) {
    info.memoryTypeIndex = (uint32_t)__builtin_ctz(types);
    result = vkAllocateMemory(device->handle, &info, NULL, out_memory);
  }
  return result;
}

// Weights and intermediates never spill into the host's memory, where their times would mislead.
static VkResult allocate_for(const Device *device, MemoryUse use, VkMemoryRequirements needs,
                             VkDeviceMemory *out_memory) {
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
  uint32_t types = needs.memoryTypeBits &
                   types_with(device, use == MEMORY_DEVICE ? LOCAL : MAPPABLE, needs.size);
  uint32_t preferred = use == MEMORY_READBACK ? types & types_with(device, CACHED, needs.size) : 0;
  VkResult result = allocate(device, info, preferred, out_memory);
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY
             ? allocate(device, info, types & ~preferred, out_memory)
             : result;
}

static VkResult bind_memory(Arena *arena, const Device *device, VkDeviceMemory memory,
                            Region *region) {
  DEVICE_DEFER(arena, device, vkFreeMemory, memory);
  VkResult result = vkBindBufferMemory(device->handle, region->buffer, memory, 0);
  if (result == VK_SUCCESS && tuning_uses_pointers(&device->tuning))
    region->address = vkGetBufferDeviceAddress(
        device->handle, &(VkBufferDeviceAddressInfo){VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                                     .buffer = region->buffer});
  return result;
}

Error *region_allocate(Arena *arena, const Device *device, MemoryUse use, size_t size_bytes,
                       Region *out_region) {
  if (size_bytes > device->tuning.max_allocation_bytes)
    return error_new(ERROR_UNSUPPORTED, "a buffer needs %s, but the device allocates at most %s",
                     text_of_size(arena, size_bytes),
                     text_of_size(arena, device->tuning.max_allocation_bytes));
  Region region = {0};
  VkMemoryRequirements needs;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  void *mapped = NULL;
  VkResult result = create_buffer(arena, device, size_bytes, NULL, &region, &needs);
  if (result == VK_SUCCESS) result = allocate_for(device, use, needs, &memory);
  if (result == VK_SUCCESS) result = bind_memory(arena, device, memory, &region);
  if (result == VK_SUCCESS && use != MEMORY_DEVICE)
    result = vkMapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped);
  if (result != VK_SUCCESS)
    return vulkan_error(result,
                        arena_printf(arena, "allocating %s", text_of_size(arena, size_bytes)));
  region.mapped = mapped;
  *out_region = region;
  return NULL;
}

bool region_import(Arena *arena, const Device *device, Bytes bytes, Region *out_region) {
  const VkPhysicalDeviceLimits *limits = &device->adapter->properties.limits;
  size_t page_bytes = device->adapter->import_alignment_bytes;
  if (!device->imports_host_memory) return false;
  size_t lead_bytes = (uintptr_t)bytes.data % page_bytes;
  size_t size_bytes = (lead_bytes + bytes.size + page_bytes - 1) / page_bytes * page_bytes;
  if (lead_bytes % 16 || lead_bytes % limits->minStorageBufferOffsetAlignment ||
      lead_bytes % limits->minTexelBufferOffsetAlignment)
    return false;

  void *pages = (void *)(bytes.data - lead_bytes);
  VkMemoryHostPointerPropertiesEXT types = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  PFN_vkGetMemoryHostPointerPropertiesEXT find_types =
      (PFN_vkGetMemoryHostPointerPropertiesEXT)vkGetDeviceProcAddr(
          device->handle, "vkGetMemoryHostPointerPropertiesEXT");
  VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                               .handleTypes = HOST_POINTER};
  Region region = {0};
  VkMemoryRequirements needs;
  if (find_types(device->handle, (VkExternalMemoryHandleTypeFlagBits)HOST_POINTER, pages, &types) !=
          VK_SUCCESS ||
      create_buffer(arena, device, size_bytes, &external, &region, &needs) != VK_SUCCESS ||
      needs.size > size_bytes)
    return false;

  VkImportMemoryHostPointerInfoEXT import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                             NULL, (VkExternalMemoryHandleTypeFlagBits)HOST_POINTER,
                                             pages};
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import, size_bytes};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  if (allocate(device, info, types.memoryTypeBits & needs.memoryTypeBits, &memory) != VK_SUCCESS ||
      bind_memory(arena, device, memory, &region) != VK_SUCCESS)
    return false;
  *out_region = region_at(region, lead_bytes);
  return true;
}

Region region_at(Region region, size_t offset_bytes) {
  region.offset_bytes += offset_bytes;
  region.address += offset_bytes;
  if (region.mapped) region.mapped += offset_bytes;
  return region;
}

void commands_copy(VkCommandBuffer commands, Region from, Region to, size_t size_bytes) {
  if (size_bytes)
    vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1,
                    &(VkBufferCopy){from.offset_bytes, to.offset_bytes, size_bytes});
}
