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

// In this order. Several threads may compile at once, each in an arena of its own.
MUST_CHECK Error *pipeline_lay_out(Arena *arena, const Device *device, const Interface *interface,
                                   Pipeline *pipeline);
MUST_CHECK Error *pipeline_compile(Arena *arena, const Device *device, const char *glsl,
                                   Pipeline *pipeline);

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
