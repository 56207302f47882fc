// Buffers, each with an allocation of its own. Callers share the few large ones out.
#include "runner/vulkan/device.h"

enum {
  // Vulkan promises a type with both, so nothing ever needs flushing.
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  HOST_POINTER = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
};

static bool uses_pointers(const Device *device) {
  return device->tuning.addressing == ADDRESSING_POINTERS;
}

// Types are listed so that the first to have some properties is the plainest that does.
static uint32_t find_type(const Device *device, uint32_t allowed, VkMemoryPropertyFlags wanted) {
  const VkPhysicalDeviceMemoryProperties *memory = &device->adapter->memory;
  for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
    if (allowed >> i & 1 && (memory->memoryTypes[i].propertyFlags & wanted) == wanted) return i;
  return UINT32_MAX;
}

static uint32_t choose_type(const Device *device, uint32_t allowed, MemoryUse use) {
  if (use == MEMORY_DEVICE) return find_type(device, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  uint32_t cached = find_type(device, allowed, MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return use == MEMORY_READBACK && cached != UINT32_MAX ? cached
                                                        : find_type(device, allowed, MAPPABLE);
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
  if (uses_pointers(device)) info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VkResult result = vkCreateBuffer(device->handle, &info, NULL, &region->buffer);
  if (result != VK_SUCCESS) return result;
  DEVICE_DEFER(arena, device, vkDestroyBuffer, region->buffer);
  vkGetBufferMemoryRequirements(device->handle, region->buffer, out_needs);
  return result;
}

static VkResult bind_memory(Arena *arena, const Device *device, VkMemoryAllocateInfo info,
                            Region *region, VkDeviceMemory *out_memory) {
  VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, info.pNext,
                                     VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  if (uses_pointers(device)) info.pNext = &flags;
  if (info.memoryTypeIndex == UINT32_MAX) return VK_ERROR_FEATURE_NOT_PRESENT;
  VkResult result = vkAllocateMemory(device->handle, &info, NULL, out_memory);
  if (result != VK_SUCCESS) return result;
  DEVICE_DEFER(arena, device, vkFreeMemory, *out_memory);
  result = vkBindBufferMemory(device->handle, region->buffer, *out_memory, 0);
  if (result == VK_SUCCESS && uses_pointers(device))
    region->address = vkGetBufferDeviceAddress(
        device->handle, &(VkBufferDeviceAddressInfo){VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                                     .buffer = region->buffer});
  return result;
}

Error *region_allocate(Arena *arena, const Device *device, MemoryUse use, size_t size_bytes,
                       Region *out_region) {
  Region region = {0};
  VkMemoryRequirements needs;
  VkDeviceMemory memory;
  void *mapped = NULL;
  VkResult result = create_buffer(arena, device, size_bytes, NULL, &region, &needs);
  if (result == VK_SUCCESS) {
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                 choose_type(device, needs.memoryTypeBits, use)};
    result = bind_memory(arena, device, info, &region, &memory);
  }
  if (result == VK_SUCCESS && use != MEMORY_DEVICE)
    result = vkMapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped);
  region.mapped = mapped;
  *out_region = region;
  return error_wrap(vulkan_error(result, "allocating memory"), "%zu bytes", size_bytes);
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
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import, size_bytes,
                               find_type(device, types.memoryTypeBits & needs.memoryTypeBits, 0)};
  if (bind_memory(arena, device, info, &region, &(VkDeviceMemory){0}) != VK_SUCCESS) return false;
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
