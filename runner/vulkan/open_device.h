// The device that a target names, opened. All that is made here is destroyed with the arena that it
// is made in, which must end before the device's.
#pragma once

#include "runner/backend.h"
#include "runner/player/player.h"
#include "runner/vulkan/choose_target.h"

typedef struct {
  Device device;
  const Adapter *adapter;
  CompileTarget target;
  bool imports_host_memory;  // Weights are used where they lie, without a copy.
} OpenDevice;

MUST_CHECK Error *open_device(Arena *arena, const Target *target, OpenDevice **out_device);

MUST_CHECK Error *allocate_region(Arena *arena, const OpenDevice *device, MemoryUse use,
                                  size_t size_bytes, Region *out_region);

// The host's own `bytes`, for shaders to read. False if the device will not take them.
bool import_region(Arena *arena, const OpenDevice *device, Bytes bytes, Region *out_region);

// Opens a copy of `draft`.
MUST_CHECK Error *open_recording(Arena *arena, Recording draft, Recording **out_recording);
MUST_CHECK Error *play_recording(Recording *recording);

// Opens a copy of `draft`, plays it, and closes it.
MUST_CHECK Error *play_once(Recording draft);
