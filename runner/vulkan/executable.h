// A compiled plan, made ready on a device: its memory, its player, and the copies to and from the
// host.
#pragma once

#include "runner/vulkan/residents.h"

typedef struct {
  const OpenDevice *device;
  Compilation compilation;
  Player player;
  Region *heaps;
  size_t device_bytes;

  // Those of carried tensors are empty, since these stay on the device (see carried.h).
  Copy *uploads;    // One for each input.
  Copy *readbacks;  // One for each output, and then one for the faults.
} VulkanExecutable;

// Also gives the plan's shaders their SPIR-V. For a target that `compiles_only`, it has pipelines
// and no memory, and must not be run.
//
// ERROR_UNSUPPORTED, with both sizes, if the device has too little memory.
MUST_CHECK Error *executable_create(Arena *arena, const Target *target, Residents *residents,
                                    Compilation compilation, VulkanExecutable **out_executable);

static inline bool executable_carries(const VulkanExecutable *executable,
                                      const PlanTensor *tensor) {
  return executable->compilation.plan.buffers[tensor->buffer].is_carried;
}

// Fills mapped memory with POISON, in whole words.
void host_poison(Region region, size_t size_bytes);

// ---- In the order of use

// A recording that is still to be opened: the uploads, all dispatches, and the readbacks.
Recording executable_inference(const VulkanExecutable *executable);

// Fills all scratch memory and all outputs with a NaN, and clears the faults. Carried tensors stay.
MUST_CHECK Error *executable_reset(const VulkanExecutable *executable);

// Copies the inputs to where the uploads take them from.
void executable_stage(const VulkanExecutable *executable, const Tensor *inputs);

// The first check that failed on the device, as an error. Otherwise the outputs, in `arena`, with
// empty corners for the carried ones.
MUST_CHECK Error *executable_collect(const VulkanExecutable *executable, Arena *arena,
                                     Tensor **out_outputs);
