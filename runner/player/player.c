// Pipelines, descriptors and arguments: all that a dispatch needs before it can be recorded.
#include "runner/player/player.h"

#include <stdlib.h>
#include <string.h>

static size_t argument_bytes_of(const PlanDispatch *dispatch) {
  return plan_pad(dispatch->argument_count * sizeof(int32_t));
}

static size_t fault_bytes_of(const PlanDispatch *dispatch) {
  return dispatch->workgroups[2] * sizeof(PlanFault);
}

static Region region_of(const Player *player, const PlanAccess *access) {
  return region_at(player->buffers[access->buffer], access->offset_bytes);
}

static VkDescriptorType descriptor_type(AccessKind kind) {
  return kind == ACCESS_TEXELS ? VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER
                               : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

// ---- Arguments

static void write_arguments(const Player *player, const PlanDispatch *dispatch, uint8_t *to) {
  if (dispatch->argument_count)
    memcpy(to, dispatch->arguments, dispatch->argument_count * sizeof(int32_t));
  for (size_t i = 0; i < dispatch->access_count; i++) {
    const PlanAccess *access = &dispatch->accesses[i];
    VkDeviceAddress address = region_of(player, access).address;
    if (access->kind == ACCESS_POINTER)
      memcpy(to + access->address_word * sizeof(int32_t), &address, sizeof address);
  }
}

static VkResult upload_arguments(const Player *player, Region staging) {
  VkCommandBuffer commands;
  for (size_t i = 0; i < player->plan->dispatch_count; i++)
    write_arguments(player, &player->plan->dispatches[i],
                    staging.mapped + player->launches[i].argument_offset_bytes);
  VK_TRY(commands_begin(player->device, false, &commands));
  commands_copy(commands, (Copy){staging, player->arguments, player->argument_bytes});
  return commands_finish(player->device, commands);
}

static VkResult place_arguments(Player *player) {
  const Device *device = player->device;
  for (size_t i = 0; i < player->plan->dispatch_count; i++) {
    player->launches[i].argument_offset_bytes = player->argument_bytes;
    player->launches[i].fault_offset_bytes = player->fault_bytes;
    player->argument_bytes += plan_align(argument_bytes_of(&player->plan->dispatches[i]));
    player->fault_bytes += plan_align(fault_bytes_of(&player->plan->dispatches[i]));
  }
  VK_TRY(region_create(device, MEMORY_DEVICE, player->argument_bytes + PLAN_ALIGNMENT,
                       &player->arguments));
  VK_TRY(
      region_create(device, MEMORY_DEVICE, player->fault_bytes + PLAN_ALIGNMENT, &player->faults));
  Region staging;
  VkResult result = region_create(device, MEMORY_UPLOAD, player->argument_bytes, &staging);
  if (result == VK_SUCCESS) result = upload_arguments(player, staging);
  region_destroy(device, staging);
  return result;
}

// ---- Descriptors

static VkResult lay_out(const Device *device, const PlanDispatch *dispatch, Pipeline *pipeline) {
  VkDescriptorSetLayoutBinding bindings[FIRST_OPERAND_BINDING + dispatch->access_count];
  uint32_t count = 0;
  for (; count < FIRST_OPERAND_BINDING; count++)
    bindings[count] = (VkDescriptorSetLayoutBinding){count, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  for (size_t i = 0; i < dispatch->access_count; i++) {
    const PlanAccess *access = &dispatch->accesses[i];
    if (access->kind == ACCESS_POINTER) continue;
    if (!access->element)
      bindings[count++] = (VkDescriptorSetLayoutBinding){
          access->binding, descriptor_type(access->kind), 0, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    bindings[count - 1].descriptorCount++;
  }
  VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = count,
      .pBindings = bindings};
  VK_TRY(vkCreateDescriptorSetLayout(device->handle, &set, NULL, &pipeline->set_layout));
  VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1,
                                       .pSetLayouts = &pipeline->set_layout};
  return vkCreatePipelineLayout(device->handle, &layout, NULL, &pipeline->layout);
}

static VkResult create_pool(Player *player) {
  const Plan *plan = player->plan;
  uint32_t sets = (uint32_t)plan->dispatch_count + 1;
  VkDescriptorPoolSize sizes[] = {{descriptor_type(ACCESS_STORAGE), FIRST_OPERAND_BINDING * sets},
                                  {descriptor_type(ACCESS_TEXELS), 1}};
  for (size_t i = 0; i < plan->dispatch_count; i++)
    for (size_t k = 0; k < plan->dispatches[i].access_count; k++)
      if (plan->dispatches[i].accesses[k].kind != ACCESS_POINTER)
        sizes[plan->dispatches[i].accesses[k].kind].descriptorCount++;
  player->views = calloc(sizes[ACCESS_TEXELS].descriptorCount, sizeof(VkBufferView));
  if (!player->views) return VK_ERROR_OUT_OF_HOST_MEMORY;
  VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                     .maxSets = sets,
                                     .poolSizeCount = 2,
                                     .pPoolSizes = sizes};
  return vkCreateDescriptorPool(player->device->handle, &pool, NULL, &player->pool);
}

static VkResult write_descriptor(Player *player, VkDescriptorSet set, PlanAccess access,
                                 Region region) {
  VkDescriptorBufferInfo range = {region.buffer, region.offset_bytes, access.size_bytes};
  VkBufferViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                 .buffer = range.buffer,
                                 .format = VK_FORMAT_R32G32B32A32_SINT,
                                 .offset = range.offset,
                                 .range = range.range};
  VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                .dstSet = set,
                                .dstBinding = access.binding,
                                .dstArrayElement = access.element,
                                .descriptorCount = 1,
                                .descriptorType = descriptor_type(access.kind),
                                .pBufferInfo = &range,
                                .pTexelBufferView = &player->views[player->view_count]};
  if (access.kind == ACCESS_TEXELS) {
    VK_TRY(vkCreateBufferView(player->device->handle, &view, NULL,
                              &player->views[player->view_count]));
    player->view_count++;
  }
  vkUpdateDescriptorSets(player->device->handle, 1, &write, 0, NULL);
  return VK_SUCCESS;
}

static VkResult bind_buffers(Player *player, const PlanDispatch *dispatch, Launch *launch) {
  const Pipeline *pipeline = &player->pipelines[dispatch->shader];
  VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                     .descriptorPool = player->pool,
                                     .descriptorSetCount = 1,
                                     .pSetLayouts = &pipeline->set_layout};
  VK_TRY(vkAllocateDescriptorSets(player->device->handle, &set, &launch->set));
  PlanAccess arguments = {.binding = ARGUMENTS_BINDING, .size_bytes = argument_bytes_of(dispatch)};
  PlanAccess faults = {.binding = FAULTS_BINDING, .size_bytes = fault_bytes_of(dispatch)};
  VK_TRY(write_descriptor(player, launch->set, arguments,
                          region_at(player->arguments, launch->argument_offset_bytes)));
  VK_TRY(write_descriptor(player, launch->set, faults,
                          region_at(player->faults, launch->fault_offset_bytes)));
  for (size_t i = 0; i < dispatch->access_count; i++) {
    const PlanAccess *access = &dispatch->accesses[i];
    if (access->kind != ACCESS_POINTER)
      VK_TRY(write_descriptor(player, launch->set, *access, region_of(player, access)));
  }
  return VK_SUCCESS;
}

// ---- The player

VkResult player_open_to_compile(Player *player) {
  const Plan *plan = player->plan;
  player->pipelines = calloc(plan->shader_count + 1, sizeof(Pipeline));
  player->launches = calloc(plan->dispatch_count + 1, sizeof(Launch));
  if (!player->pipelines || !player->launches) return VK_ERROR_OUT_OF_HOST_MEMORY;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    Pipeline *pipeline = &player->pipelines[plan->dispatches[i].shader];
    if (!pipeline->layout) VK_TRY(lay_out(player->device, &plan->dispatches[i], pipeline));
  }
  return VK_SUCCESS;
}

VkResult player_open(Player *player) {
  const Plan *plan = player->plan;
  VK_TRY(player_open_to_compile(player));
  VK_TRY(place_arguments(player));
  VK_TRY(create_pool(player));
  for (size_t i = 0; i < plan->dispatch_count; i++)
    VK_TRY(bind_buffers(player, &plan->dispatches[i], &player->launches[i]));
  return VK_SUCCESS;
}

void player_close(Player *player) {
  VkDevice device = player->device->handle;
  vkDestroyDescriptorPool(device, player->pool, NULL);
  for (size_t i = 0; player->pipelines && i < player->plan->shader_count; i++) {
    vkDestroyPipeline(device, player->pipelines[i].handle, NULL);
    vkDestroyPipelineLayout(device, player->pipelines[i].layout, NULL);
    vkDestroyDescriptorSetLayout(device, player->pipelines[i].set_layout, NULL);
  }
  for (size_t i = 0; i < player->view_count; i++)
    vkDestroyBufferView(device, player->views[i], NULL);
  region_destroy(player->device, player->arguments);
  region_destroy(player->device, player->faults);
  free(player->views);
  free(player->launches);
  free(player->pipelines);
}

static VkPipelineCreateFlags pipeline_flags(const Player *player, size_t shader) {
  VkPipelineCreateFlags flags = 0;
  if (player->device->more_features & FEATURE_STATISTICS) {
    flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    if (player->keeps_disassembly)
      flags |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
  }
  for (size_t i = 0; i < player->plan->dispatch_count; i++)
    if (player->plan->dispatches[i].shader == shader && player->plan->dispatches[i].part_count > 1)
      flags |= VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
  return flags;
}

VkResult player_compile(const Player *player, size_t shader) {
  VkDevice device = player->device->handle;
  Pipeline *pipeline = &player->pipelines[shader];
  VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                   .codeSize = player->plan->shaders[shader].spirv_bytes,
                                   .pCode = player->plan->shaders[shader].spirv};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = pipeline_flags(player, shader),
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = "main"},
      .layout = pipeline->layout};
  if (player->plan->shaders[shader].needs_full_subgroups)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
  VK_TRY(vkCreateShaderModule(device, &code, NULL, &info.stage.module));
  VkResult result =
      vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline->handle);
  vkDestroyShaderModule(device, info.stage.module, NULL);
  return result;
}

static void record_bindings(const Player *player, VkCommandBuffer commands, size_t dispatch) {
  const Pipeline *pipeline = &player->pipelines[player->plan->dispatches[dispatch].shader];
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
                          &player->launches[dispatch].set, 0, NULL);
}

void player_record_dispatch(const Player *player, VkCommandBuffer commands, size_t dispatch,
                            uint32_t part) {
  const uint32_t *size = player->plan->dispatches[dispatch].workgroups;
  uint32_t count = player->plan->dispatches[dispatch].part_count;
  uint32_t first = size[0] * part / count, end = size[0] * (part + 1) / count;
  record_bindings(player, commands, dispatch);
  if (count == 1)
    vkCmdDispatch(commands, size[0], size[1], size[2]);
  else
    vkCmdDispatchBase(commands, first, 0, 0, end - first, size[1], size[2]);
}

VkResult player_warm_up(const Player *player, size_t dispatch) {
  VkCommandBuffer commands;
  VK_TRY(commands_begin(player->device, false, &commands));
  record_bindings(player, commands, dispatch);
  vkCmdDispatch(commands, 0, 1, 1);
  return commands_finish(player->device, commands);
}

VkResult player_reset(const Player *player, const Region *scratch, size_t scratch_count) {
  VkCommandBuffer commands;
  VK_TRY(commands_begin(player->device, false, &commands));
  for (size_t i = 0; i < scratch_count; i++)
    vkCmdFillBuffer(commands, scratch[i].buffer, 0, VK_WHOLE_SIZE, POISON);
  vkCmdFillBuffer(commands, player->faults.buffer, 0, VK_WHOLE_SIZE, 0);
  return commands_finish(player->device, commands);
}
