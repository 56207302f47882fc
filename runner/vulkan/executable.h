// A plan, made ready on a device: its memory, pipelines and descriptors, and the commands that use
// them. The back end records those into one command buffer; the probe, one dispatch at a time.
#pragma once

#include "runner/vulkan/pipeline.h"
#include "runner/vulkan/residents.h"

// What a kernel leaves when one of its checks fails.
typedef struct {
  int32_t site;
  int32_t value;
} Fault;

typedef struct {
  Bindings bindings;  // Those of ARGUMENTS_BINDING and FAULTS_BINDING first, without a stage.
  VkDescriptorSet set;
  size_t fault_offset_bytes;
} Launch;

typedef struct Executable {
  const Device *device;
  const Residents *residents;
  const Plan *plan;
  Pipeline *pipelines;
  Launch *launches;  // One for each dispatch.
  Region *heaps;
  size_t device_bytes;

  Region *uploads;    // One for each input.
  Region *readbacks;  // One for each output.
  Region arguments, argument_upload;
  Region faults, fault_readback;
  size_t argument_bytes, fault_bytes;
} Executable;

// ERROR_UNSUPPORTED, with both sizes, if the device has too little memory.
MUST_CHECK Error *executable_create(Arena *arena, Residents *residents, const Plan *plan,
                                    Executable **out_executable);

Region executable_locate(const Executable *executable, const Stage *stage);

// ---- In the order of use

// Copies the inputs to where record_uploads takes them from.
void executable_stage(const Executable *executable, const Tensor *inputs);

// Fills all scratch memory and all outputs with a NaN, and readies arguments and faults.
void executable_record_reset(const Executable *executable, VkCommandBuffer commands);
void executable_record_uploads(const Executable *executable, VkCommandBuffer commands);
void executable_record_dispatch(const Executable *executable, VkCommandBuffer commands,
                                size_t index);
void executable_record_readbacks(const Executable *executable, VkCommandBuffer commands);

// The first check that failed on the device, as an error. Otherwise the outputs, in `arena`.
MUST_CHECK Error *executable_collect(const Executable *executable, Arena *arena,
                                     Tensor **out_outputs);

// A computed stage as a dense tensor, from the bytes of its home. `dtype` is the stage's own, or
// that in which it is stored.
MUST_CHECK Error *stage_unpack(Arena *arena, const Stage *stage, const uint8_t *home, DType dtype,
                               Tensor *out_tensor);
