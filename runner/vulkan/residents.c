#include "runner/vulkan/residents.h"

#include <string.h>
#include <sys/param.h>

#include "tank/base/text.h"

enum {
  STAGING_BYTES = 16 << 20,
  BLOCK_BYTES = 256 << 20,  // Drivers allow as few as 4,096 allocations, so tensors share them.
  MIN_IMPORT_BYTES = 16 << 10,
};

typedef struct {
  Region region;
  size_t size_bytes;
} Resident;

// Constants that differ only in shape may share their bytes, or the first of them.
static bool is_missing(const Residents *residents, const Compilation *compilation, size_t buffer) {
  if (!compilation->plan.buffers[buffer].is_constant) return false;
  Bytes bytes = compilation->constants[buffer];
  const Resident *resident = pointer_map_get(&residents->regions, bytes.data);
  return !resident || resident->size_bytes < bytes.size;
}

static size_t room_for(Bytes bytes) { return plan_align(plan_pad(bytes.size)); }

static void add_resident(Residents *residents, Bytes bytes, Region region) {
  Resident resident = {region, bytes.size};
  pointer_map_set(&residents->regions, bytes.data,
                  arena_copy(residents->regions.arena, &resident, 1, sizeof resident));
  residents->size_bytes += room_for(bytes);
}

static size_t missing_constant_bytes(const Residents *residents, const Compilation *compilation) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < compilation->plan.buffer_count; i++)
    size_bytes += is_missing(residents, compilation, i) ? room_for(compilation->constants[i]) : 0;
  return size_bytes;
}

size_t residents_missing_bytes(const Residents *residents, const Compilation *compilation) {
  size_t size_bytes = missing_constant_bytes(residents, compilation);
  for (size_t i = 0; !residents->carried_heaps && i < compilation->plan.carried_heap_count; i++)
    size_bytes += compilation->plan.heap_bytes[i];
  return size_bytes;
}

static Error *add_carried_heaps(Residents *residents, const Plan *plan) {
  if (residents->carried_heaps) return NULL;
  Arena *arena = residents->regions.arena;
  residents->carried_heaps = arena_alloc(arena, plan->carried_heap_count, sizeof(Region));
  Error *err = NULL;
  for (size_t i = 0; !err && i < plan->carried_heap_count; i++) {
    err = allocate_region(arena, residents->device, MEMORY_DEVICE, plan->heap_bytes[i],
                          &residents->carried_heaps[i]);
    residents->size_bytes += plan->heap_bytes[i];
  }
  return err;
}

// Copies go through one staging buffer, which is sent whenever it is full.
typedef struct {
  const Device *device;
  Region staging;
  size_t capacity_bytes;
  size_t used_bytes;
  VkCommandBuffer commands;
} Uploader;

static VkResult flush(Uploader *uploader) {
  if (!uploader->used_bytes) return VK_SUCCESS;
  uploader->used_bytes = 0;
  return commands_finish(uploader->device, uploader->commands);
}

static VkResult upload(Uploader *uploader, Bytes bytes, Region target) {
  for (size_t done = 0; done < bytes.size;) {
    if (!uploader->used_bytes) VK_TRY(commands_begin(uploader->device, false, &uploader->commands));
    size_t size = MIN(bytes.size - done, uploader->capacity_bytes - uploader->used_bytes);
    Region piece = region_at(uploader->staging, uploader->used_bytes);
    memcpy(piece.mapped, bytes.data + done, size);
    commands_copy(uploader->commands, (Copy){piece, region_at(target, done), size});
    done += size;
    uploader->used_bytes += size;
    if (uploader->used_bytes == uploader->capacity_bytes) VK_TRY(flush(uploader));
  }
  return VK_SUCCESS;
}

static Error *upload_missing(Residents *residents, const Compilation *compilation, Arena *scratch) {
  size_t left_bytes = missing_constant_bytes(residents, compilation), room_bytes = 0;
  if (!left_bytes) return NULL;
  Uploader uploader = {&residents->device->device,
                       .capacity_bytes = MIN(left_bytes, STAGING_BYTES)};
  Region block = {0};
  Error *err = allocate_region(scratch, residents->device, MEMORY_UPLOAD, uploader.capacity_bytes,
                               &uploader.staging);
  for (size_t i = 0; !err && i < compilation->plan.buffer_count; i++) {
    Bytes bytes = compilation->constants[i];
    if (!is_missing(residents, compilation, i)) continue;
    if (room_for(bytes) > room_bytes) {
      room_bytes = MAX(room_for(bytes), MIN(left_bytes, BLOCK_BYTES));
      if ((err = allocate_region(residents->regions.arena, residents->device, MEMORY_DEVICE,
                                 room_bytes, &block)))
        break;
    }
    add_resident(residents, bytes, block);
    err = vulkan_error(upload(&uploader, bytes, block), "running commands");
    block = region_at(block, room_for(bytes));
    room_bytes -= room_for(bytes);
    left_bytes -= room_for(bytes);
  }
  return err ?: vulkan_error(flush(&uploader), "running commands");
}

static Error *import_missing(Residents *residents, const Compilation *compilation) {
  Arena *arena = residents->regions.arena;
  const OpenDevice *device = residents->device;
  size_t max_bytes = device->target.device.max_allocation_bytes;
  size_t imports_left = device->adapter->properties.limits.maxMemoryAllocationCount / 2;
  for (size_t i = 0; i < compilation->plan.buffer_count; i++) {
    Bytes bytes = compilation->constants[i];
    Region region;
    if (!is_missing(residents, compilation, i)) continue;
    if (room_for(bytes) > max_bytes)
      return error_new(ERROR_UNSUPPORTED,
                       "%s needs %s in one piece, but the device allocates at most %s",
                       compilation->plan.buffers[i].name, text_of_size(arena, bytes.size),
                       text_of_size(arena, max_bytes));
    if (bytes.size < MIN_IMPORT_BYTES || !imports_left ||
        !import_region(arena, device, bytes, &region))
      continue;
    add_resident(residents, bytes, region);
    imports_left--;
  }
  return NULL;
}

Error *residents_add(Residents *residents, const Compilation *compilation, Region *buffers) {
  Arena *scratch = arena_create();
  Error *err = import_missing(residents, compilation);
  if (!err) err = error_wrap(upload_missing(residents, compilation, scratch), "uploading weights");
  if (!err) err = add_carried_heaps(residents, &compilation->plan);
  arena_destroy(scratch);
  for (size_t i = 0; !err && i < compilation->plan.buffer_count; i++) {
    if (!compilation->plan.buffers[i].is_constant) continue;
    const Resident *resident = pointer_map_get(&residents->regions, compilation->constants[i].data);
    buffers[i] = resident->region;
  }
  return err;
}
