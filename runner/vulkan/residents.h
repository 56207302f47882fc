// Weights and constants on the device. They are put there once, and serve every case.
#pragma once

#include "runner/compiler/program.h"
#include "runner/vulkan/device.h"

// Start with `Residents residents = {device, {arena}}`.
typedef struct {
  const Device *device;
  PointerMap regions;  // By the address of the host's copy, which must not be reused meanwhile.
  size_t size_bytes;
} Residents;

// How much of `stages` is not on the device yet.
size_t residents_missing_bytes(const Residents *residents, StageList stages);

MUST_CHECK Error *residents_add(Residents *residents, StageList stages);
Region residents_find(const Residents *residents, const Stage *stage);
