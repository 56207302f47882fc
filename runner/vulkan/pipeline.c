#include "runner/vulkan/pipeline.h"

#include "runner/vulkan/float_controls.h"
#include "runner/vulkan/spirv.h"

static VkDescriptorType descriptor_type(const Access *access) {
  return access->kind == ACCESS_TEXELS ? VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER
                                       : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

Error *pipeline_lay_out(Arena *arena, const Device *device, const Interface *interface,
                        Pipeline *pipeline) {
  VkDescriptorSetLayoutBinding *bindings = NULL;
  size_t count = 0;
  for (uint32_t binding = 0; binding < FIRST_OPERAND_BINDING; binding++)
    *ARENA_PUSH(arena, bindings, count) = (VkDescriptorSetLayoutBinding){
        binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  for (const Access *access = interface->accesses;
       access < interface->accesses + interface->access_count; access++) {
    if (access->kind == ACCESS_POINTER) continue;
    if (!access->element)
      *ARENA_PUSH(arena, bindings, count) = (VkDescriptorSetLayoutBinding){
          access->binding, descriptor_type(access), 0, VK_SHADER_STAGE_COMPUTE_BIT};
    bindings[count - 1].descriptorCount++;
  }
  VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                         .bindingCount = (uint32_t)count, .pBindings = bindings};
  Error *err =
      vulkan_error(vkCreateDescriptorSetLayout(device->handle, &set, NULL, &pipeline->set_layout),
                   "making a set layout");
  if (err) return err;
  DEVICE_DEFER(arena, device, vkDestroyDescriptorSetLayout, pipeline->set_layout);
  VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1, .pSetLayouts = &pipeline->set_layout};
  err = vulkan_error(vkCreatePipelineLayout(device->handle, &layout, NULL, &pipeline->layout),
                     "making a pipeline layout");
  if (!err) DEVICE_DEFER(arena, device, vkDestroyPipelineLayout, pipeline->layout);
  return err;
}

Error *pipeline_compile(Arena *arena, const Device *device, const char *glsl, Pipeline *pipeline) {
  Error *err = spirv_compile(arena, glsl, &pipeline->spirv);
  if (err) return err;
  pipeline->spirv = float_controls_declare(arena, device->adapter, pipeline->spirv);

  VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                   .codeSize = pipeline->spirv.size,
                                   .pCode = (const uint32_t *)pipeline->spirv.data};
  VkComputePipelineCreateInfo info = {
      VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"},
      .layout = pipeline->layout,
  };
  VkResult result = vkCreateShaderModule(device->handle, &code, NULL, &info.stage.module);
  if (result == VK_SUCCESS) {
    result =
        vkCreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, &info, NULL, &pipeline->handle);
    vkDestroyShaderModule(device->handle, info.stage.module, NULL);
  }
  if (result == VK_SUCCESS) DEVICE_DEFER(arena, device, vkDestroyPipeline, pipeline->handle);
  err = vulkan_error(result, "the driver's compiler");
  return result == VK_ERROR_DEVICE_LOST ? err : error_recode(err, ERROR_COMPILE);
}

static Error *write_descriptor(Arena *arena, const Device *device, VkDescriptorSet set,
                               const Binding *binding) {
  const Access *access = &binding->access;
  VkDescriptorBufferInfo range = {binding->region.buffer, binding->region.offset_bytes,
                                  access->size_bytes};
  VkBufferView view = VK_NULL_HANDLE;
  if (access->kind == ACCESS_TEXELS) {
    VkBufferViewCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                   .buffer = range.buffer, .format = VK_FORMAT_R32G32B32A32_SFLOAT,
                                   .offset = range.offset, .range = range.range};
    Error *err =
        vulkan_error(vkCreateBufferView(device->handle, &info, NULL, &view), "making a texel view");
    if (err) return err;
    DEVICE_DEFER(arena, device, vkDestroyBufferView, view);
  }
  VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                NULL,
                                set,
                                access->binding,
                                access->element,
                                1,
                                descriptor_type(access),
                                .pBufferInfo = &range,
                                .pTexelBufferView = &view};
  vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
  return NULL;
}

Error *descriptors_create(Arena *arena, const Device *device, const Pipeline *pipeline,
                          Bindings bindings, VkDescriptorSet *out_set) {
  VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER},
                                  {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER}};
  for (size_t i = 0; i < bindings.count; i++)
    if (bindings.items[i].access.kind != ACCESS_POINTER)
      sizes[bindings.items[i].access.kind == ACCESS_TEXELS].descriptorCount++;
  VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                     .poolSizeCount = sizes[1].descriptorCount ? 2 : 1,
                                     .pPoolSizes = sizes};
  VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                     .descriptorSetCount = 1, .pSetLayouts = &pipeline->set_layout};
  Error *err =
      vulkan_error(vkCreateDescriptorPool(device->handle, &pool, NULL, &set.descriptorPool),
                   "making a descriptor pool");
  if (err) return err;
  DEVICE_DEFER(arena, device, vkDestroyDescriptorPool, set.descriptorPool);
  err = vulkan_error(vkAllocateDescriptorSets(device->handle, &set, out_set),
                     "making a descriptor set");
  for (size_t i = 0; !err && i < bindings.count; i++)
    if (bindings.items[i].access.kind != ACCESS_POINTER)
      err = write_descriptor(arena, device, *out_set, &bindings.items[i]);
  return err;
}
