// Weights and constants on the device. They are put there once, and serve every case. So does
// the memory of the carried tensors.
#pragma once

#include "runner/compiler/compile.h"
#include "runner/vulkan/open_device.h"

// Start with `Residents residents = {device, {arena}}`.
typedef struct {
  const OpenDevice *device;
  PointerMap regions;     // By the address of the host's copy, which must not be reused meanwhile.
  Region *carried_heaps;  // NULL until a plan has needed them.
  size_t size_bytes;
} Residents;

// How much of a plan's constants and carried heaps is not on the device yet.
size_t residents_missing_bytes(const Residents *residents, const Compilation *compilation);

// Puts that there, and sets the element of `buffers` for each constant.
MUST_CHECK Error *residents_add(Residents *residents, const Compilation *compilation,
                                Region *buffers);
