// A pipeline for each of a plan's distinct shaders, and descriptor sets for its dispatches.
#pragma once

#include "runner/compiler/plan.h"
#include "runner/vulkan/device.h"

typedef struct {
  Bytes spirv;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline handle;
} Pipeline;

// One for each of plan->sources, compiled side by side.
MUST_CHECK Error *pipelines_create(Arena *arena, const Device *device, const Plan *plan,
                                   Pipeline **out_pipelines);

// A range of memory, and how a dispatch reaches it.
typedef struct {
  Access access;
  Region region;
} Binding;

typedef struct {
  Binding *items;
  size_t count;
} Bindings;

MUST_CHECK Error *descriptors_create(Arena *arena, const Device *device, const Pipeline *pipeline,
                                     Bindings bindings, VkDescriptorSet *out_set);
