#include "runner/vulkan/residents.h"

#include <string.h>
#include <sys/param.h>

#include "runner/compiler/plan.h"
#include "tank/base/text.h"

enum {
  STAGING_BYTES = 16 << 20,
  BLOCK_BYTES = 256 << 20,  // Drivers allow as few as 4,096 allocations, so tensors share them.
  MIN_IMPORT_BYTES = 64 << 10,
};

typedef struct {
  Region region;
  size_t size_bytes;
} Resident;

// Constants that differ only in shape may share their bytes, or the first of them.
static bool is_present(const Residents *residents, const Stage *stage) {
  const Resident *resident = pointer_map_get(&residents->regions, stage->data);
  return resident && resident->size_bytes >= stage_size_bytes(stage);
}

static size_t footprint(const Stage *stage) {
  return plan_align(padded_size(stage_size_bytes(stage)));
}

static void settle(Residents *residents, const Stage *stage, Region region) {
  Resident resident = {region, stage_size_bytes(stage)};
  pointer_map_set(&residents->regions, stage->data,
                  arena_copy(residents->regions.arena, &resident, 1, sizeof resident));
  residents->size_bytes += footprint(stage);
}

size_t residents_missing_bytes(const Residents *residents, StageList stages) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < stages.count; i++)
    size_bytes += is_present(residents, stages.items[i]) ? 0 : footprint(stages.items[i]);
  return size_bytes;
}

Region residents_find(const Residents *residents, const Stage *stage) {
  return ((const Resident *)pointer_map_get(&residents->regions, stage->data))->region;
}

// Copies go through one staging buffer, which is sent whenever it is full.
typedef struct {
  Arena *arena;
  const Device *device;
  Region staging;
  size_t capacity_bytes;
  size_t used_bytes;
  VkCommandBuffer commands;
} Uploader;

static Error *flush(Uploader *uploader) {
  if (!uploader->used_bytes) return NULL;
  uploader->used_bytes = 0;
  return commands_finish(uploader->device, uploader->commands);
}

static Error *upload(Uploader *uploader, Bytes bytes, Region target) {
  Error *err;
  for (size_t done = 0; done < bytes.size;) {
    if (!uploader->used_bytes &&
        (err = commands_begin(uploader->arena, uploader->device, &uploader->commands)))
      return err;
    size_t size = MIN(bytes.size - done, uploader->capacity_bytes - uploader->used_bytes);
    Region piece = region_at(uploader->staging, uploader->used_bytes);
    memcpy(piece.mapped, bytes.data + done, size);
    commands_copy(uploader->commands, piece, region_at(target, done), size);
    done += size;
    uploader->used_bytes += size;
    if (uploader->used_bytes == uploader->capacity_bytes && (err = flush(uploader))) return err;
  }
  return NULL;
}

static Error *upload_all(Residents *residents, StageList stages, Arena *scratch) {
  size_t left_bytes = residents_missing_bytes(residents, stages), room_bytes = 0;
  Uploader uploader = {scratch, residents->device,
                       .capacity_bytes = MIN(left_bytes, STAGING_BYTES)};
  Region block = {0};
  Error *err = left_bytes ? region_allocate(scratch, residents->device, MEMORY_UPLOAD,
                                            uploader.capacity_bytes, &uploader.staging)
                          : NULL;
  for (size_t i = 0; !err && i < stages.count; i++) {
    const Stage *stage = stages.items[i];
    if (is_present(residents, stage)) continue;
    if (footprint(stage) > room_bytes) {
      room_bytes = MAX(footprint(stage), MIN(left_bytes, BLOCK_BYTES));
      if ((err = region_allocate(residents->regions.arena, residents->device, MEMORY_DEVICE,
                                 room_bytes, &block)))
        break;
    }
    settle(residents, stage, block);
    err = upload(&uploader, (Bytes){stage->data, stage_size_bytes(stage)}, block);
    block = region_at(block, footprint(stage));
    room_bytes -= footprint(stage);
    left_bytes -= footprint(stage);
  }
  return err ? err : flush(&uploader);
}

Error *residents_add(Residents *residents, StageList stages) {
  Arena *arena = residents->regions.arena;
  const Device *device = residents->device;
  size_t imports_left = device->adapter->properties.limits.maxMemoryAllocationCount / 2;
  for (size_t i = 0; i < stages.count; i++) {
    const Stage *stage = stages.items[i];
    Bytes bytes = {stage->data, stage_size_bytes(stage)};
    Region region;
    if (footprint(stage) > device->tuning.max_allocation_bytes)
      return error_new(ERROR_UNSUPPORTED,
                       "%s needs %s in one piece, but the device allocates at most %s",
                       stage->label, text_of_size(arena, bytes.size),
                       text_of_size(arena, device->tuning.max_allocation_bytes));
    if (!is_present(residents, stage) && bytes.size >= MIN_IMPORT_BYTES && i < imports_left &&
        region_import(arena, device, bytes, &region))
      settle(residents, stage, region);
  }
  Arena *scratch = arena_create();
  Error *err = upload_all(residents, stages, scratch);
  arena_destroy(scratch);
  return error_wrap(err, "uploading weights");
}
