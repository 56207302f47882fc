#include "runner/vulkan/open_device.h"

#include "tank/base/text.h"

static void close_device(void *device) { device_close(device); }

static unsigned list_features(const OpenDevice *open) {
  const Choices *choices = &open->target.choices;
  unsigned wanted = FEATURE_STATISTICS;
  if (target_uses_pointers(&open->target)) wanted |= FEATURE_ADDRESSES;
  if (choices->half) wanted |= FEATURE_FLOAT16 | FEATURE_STORAGE_16 | FEATURE_STORAGE_8;
  if (choices->dot) wanted |= FEATURE_DOT;
  if (choices->matrices)
    wanted |= FEATURE_MATRICES | FEATURE_FULL_SUBGROUPS | FEATURE_MEMORY_MODEL |
              FEATURE_DEVICE_SCOPE | FEATURE_FLOAT16 | FEATURE_INT8 | FEATURE_BFLOAT16 |
              FEATURE_BFLOAT16_MATRICES;
  return wanted & open->adapter->more_features;
}

// Only what the compiler may use is enabled, so that the validation layer sees a kernel that uses
// more.
static Device describe_needs(Arena *arena, const OpenDevice *open) {
  const Adapter *adapter = open->adapter;
  const Capabilities *capabilities = &open->target.device;
  const char **extensions = NULL;
  size_t count = 0;
  for (size_t i = 0; i < adapter->extension_count; i++)
    *ARENA_PUSH(arena, extensions, count) = adapter->extensions[i];
  if (open->imports_host_memory)
    *ARENA_PUSH(arena, extensions, count) = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
  return (Device){adapter->handle,
                  adapter->queue_family,
                  {.shaderInt64 = capabilities->has_int64,
                   .shaderFloat64 = capabilities->has_float64,
                   .shaderStorageBufferArrayDynamicIndexing = capabilities->has_buffer_arrays,
                   .pipelineStatisticsQuery = adapter->features.pipelineStatisticsQuery},
                  list_features(open),
                  extensions,
                  (uint32_t)count};
}

Error *open_device(Arena *arena, const Target *target, OpenDevice **out_device) {
  OpenDevice *open = arena_alloc(arena, 1, sizeof *open);
  Adapters adapters;
  Error *err;
  if ((err = adapters_list(arena, &adapters)) ||
      (err = adapters_choose(arena, adapters, target->device, &open->adapter)) ||
      (err = target_choose(open->adapter, target->flags, target->flag_count, &open->target)))
    return err;
  open->imports_host_memory = open->target.choices.tiling == TILING_CPU &&
                              open->adapter->import_alignment_bytes &&
                              adapter_is_cpu(open->adapter);
  open->device = describe_needs(arena, open);
  arena_defer(arena, close_device, &open->device);
  err = vulkan_error(device_open(&open->device), "opening the device");
  if (!err) *out_device = open;
  // No model has been seen yet, so a device that is full or busy says nothing about one.
  return error_is(err, ERROR_CRASH) ? err : error_recode(err, ERROR_ENVIRONMENT);
}

// ---- Regions

typedef struct {
  const Device *device;
  Region region;
} OwnedRegion;

static void destroy_region(void *resource) {
  const OwnedRegion *owned = resource;
  region_destroy(owned->device, owned->region);
}

static Region *own_region(Arena *arena, const OpenDevice *device) {
  OwnedRegion *owned = arena_copy(arena, &(OwnedRegion){&device->device}, 1, sizeof *owned);
  arena_defer(arena, destroy_region, owned);
  return &owned->region;
}

Error *allocate_region(Arena *arena, const OpenDevice *device, MemoryUse use, size_t size_bytes,
                       Region *out_region) {
  size_t max_bytes = device->target.device.max_allocation_bytes;
  if (size_bytes > max_bytes)
    return error_new(ERROR_UNSUPPORTED, "a buffer needs %s, but the device allocates at most %s",
                     text_of_size(arena, size_bytes), text_of_size(arena, max_bytes));
  Region *region = own_region(arena, device);
  VkResult result = region_create(&device->device, use, size_bytes, region);
  *out_region = *region;
  if (result == VK_SUCCESS) return NULL;
  return vulkan_error(result,
                      arena_printf(arena, "allocating %s", text_of_size(arena, size_bytes)));
}

bool import_region(Arena *arena, const OpenDevice *device, Bytes bytes, Region *out_region) {
  const VkPhysicalDeviceLimits *limits = &device->adapter->properties.limits;
  size_t page_bytes = device->adapter->import_alignment_bytes;
  if (!device->imports_host_memory) return false;
  size_t lead_bytes = (uintptr_t)bytes.data % page_bytes;
  size_t size_bytes = (lead_bytes + bytes.size + page_bytes - 1) / page_bytes * page_bytes;
  if (lead_bytes % 16 || lead_bytes % limits->minStorageBufferOffsetAlignment ||
      lead_bytes % limits->minTexelBufferOffsetAlignment)
    return false;
  Region *region = own_region(arena, device);
  if (region_import(&device->device, bytes.data - lead_bytes, size_bytes, region) != VK_SUCCESS)
    return false;
  *out_region = region_at(*region, lead_bytes);
  return true;
}

// ---- Recordings

static void close_recording(void *recording) { recording_close(recording); }

Error *open_recording(Arena *arena, Recording draft, Recording **out_recording) {
  *out_recording = arena_copy(arena, &draft, 1, sizeof draft);
  arena_defer(arena, close_recording, *out_recording);
  return vulkan_error(recording_open(*out_recording), "recording commands");
}

Error *play_recording(Recording *recording) {
  return vulkan_error(recording_play(recording), "running commands");
}

Error *play_once(Recording draft) {
  Arena *arena = arena_create();
  Recording *recording;
  Error *err = open_recording(arena, draft, &recording) ?: play_recording(recording);
  arena_destroy(arena);
  return err;
}
