// Buffers, and the choice of memory for them.
#include "runner/player/device.h"

enum {
  VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
  MAPPABLE = VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,  // Vulkan promises such a type.
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  ORDINARY = MAPPABLE | LOCAL | CACHED,  // Other kinds, such as AMD's uncached one, need a feature.
};

// Which of the types have all that is `wanted`, as bits. Their heaps could hold the size.
static uint32_t types_with(const Device *device, VkMemoryPropertyFlags wanted,
                           uint64_t size_bytes) {
  uint32_t types = 0;
  for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
    VkMemoryType type = device->memory.memoryTypes[i];
    if ((type.propertyFlags & wanted) == wanted && !(type.propertyFlags & ~(uint32_t)ORDINARY) &&
        size_bytes <= device->memory.memoryHeaps[type.heapIndex].size)
      types |= 1u << i;
  }
  return types;
}

static VkResult create_buffer(const Device *device, size_t size_bytes, const void *next,
                              Region *region, VkMemoryRequirements *out_needs) {
  VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .pNext = next,
      .size = size_bytes ? size_bytes : 1,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
  };
  if (device->more_features & FEATURE_ADDRESSES)
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VK_TRY(vkCreateBuffer(device->handle, &info, NULL, &region->buffer));
  vkGetBufferMemoryRequirements(device->handle, region->buffer, out_needs);
  return VK_SUCCESS;
}

// Takes the first of `types` that has room: drivers list the plainest and fastest first.
static VkResult allocate(const Device *device, uint64_t size_bytes, const void *next,
                         uint32_t types, Region *region) {
  VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                     .pNext = next,
                                     .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               .pNext = device->more_features & FEATURE_ADDRESSES ? &flags : next,
                               .allocationSize = size_bytes};
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  for (; types && result == VK_ERROR_OUT_OF_DEVICE_MEMORY; types &= types - 1) {
    info.memoryTypeIndex = (uint32_t)__builtin_ctz(types);
    result = vkAllocateMemory(device->handle, &info, NULL, &memory);
  }
  VK_TRY(result);
  region->memory = memory;
  VK_TRY(vkBindBufferMemory(device->handle, region->buffer, memory, 0));
  VkBufferDeviceAddressInfo address = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = region->buffer};
  if (device->more_features & FEATURE_ADDRESSES)
    region->address = vkGetBufferDeviceAddress(device->handle, &address);
  return VK_SUCCESS;
}

// For each use, the best first. Weights and intermediates never spill into the host's memory, where
// their times would mislead. The host reads uncached memory very slowly, and on many Malis no
// memory is both cached and coherent.
static const VkMemoryPropertyFlags choices[][4] = {
    [MEMORY_DEVICE] = {LOCAL},
    [MEMORY_UPLOAD] = {MAPPABLE},
    [MEMORY_READBACK] = {MAPPABLE | CACHED, VISIBLE | CACHED, MAPPABLE},
};

VkResult region_create(const Device *device, MemoryUse use, size_t size_bytes, Region *out_region) {
  VkMemoryRequirements needs;
  *out_region = (Region){0};
  VK_TRY(create_buffer(device, size_bytes, NULL, out_region, &needs));
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  uint32_t untried = needs.memoryTypeBits;
  for (const VkMemoryPropertyFlags *wanted = choices[use];
       *wanted && result == VK_ERROR_OUT_OF_DEVICE_MEMORY && !out_region->memory; wanted++) {
    uint32_t types = untried & types_with(device, *wanted, needs.size);
    untried &= ~types;
    result = allocate(device, needs.size, NULL, types, out_region);
    out_region->is_incoherent = (*wanted & MAPPABLE) == VISIBLE;
  }
  if (result != VK_SUCCESS || use == MEMORY_DEVICE) return result;
  return vkMapMemory(device->handle, out_region->memory, 0, VK_WHOLE_SIZE, 0,
                     (void **)&out_region->mapped);
}

VkResult region_import(const Device *device, const void *pages, size_t size_bytes,
                       Region *out_region) {
  VkExternalMemoryHandleTypeFlagBits kind = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
  VkMemoryHostPointerPropertiesEXT types = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  VkExternalMemoryBufferCreateInfo external = {
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kind};
  VkImportMemoryHostPointerInfoEXT import = {
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = kind,
      .pHostPointer = (void *)pages};
  PFN_vkGetMemoryHostPointerPropertiesEXT find_types =
      (PFN_vkGetMemoryHostPointerPropertiesEXT)vkGetDeviceProcAddr(
          device->handle, "vkGetMemoryHostPointerPropertiesEXT");
  VkMemoryRequirements needs;
  *out_region = (Region){0};
  VK_TRY(find_types(device->handle, kind, pages, &types));
  VK_TRY(create_buffer(device, size_bytes, &external, out_region, &needs));
  if (needs.size > size_bytes) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  return allocate(device, size_bytes, &import, types.memoryTypeBits & needs.memoryTypeBits,
                  out_region);
}

void region_destroy(const Device *device, Region region) {
  vkDestroyBuffer(device->handle, region.buffer, NULL);
  vkFreeMemory(device->handle, region.memory, NULL);
}

static VkMappedMemoryRange whole_range(Region region) {
  return (VkMappedMemoryRange){.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                               .memory = region.memory,
                               .size = VK_WHOLE_SIZE};
}

VkResult region_flush(const Device *device, Region region) {
  VkMappedMemoryRange range = whole_range(region);
  return region.is_incoherent ? vkFlushMappedMemoryRanges(device->handle, 1, &range) : VK_SUCCESS;
}

VkResult region_invalidate(const Device *device, Region region) {
  VkMappedMemoryRange range = whole_range(region);
  return region.is_incoherent ? vkInvalidateMappedMemoryRanges(device->handle, 1, &range)
                              : VK_SUCCESS;
}

Region region_at(Region region, size_t offset_bytes) {
  region.offset_bytes += offset_bytes;
  region.address += offset_bytes;
  if (region.mapped) region.mapped += offset_bytes;
  return region;
}
