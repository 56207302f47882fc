// Tensors go through the host's memory one at a time, so that it never holds a second cache.
#include "runner/vulkan/carried.h"

#include <string.h>

#include "tank/artifact/state.h"

static Error *play_copy(const VulkanExecutable *executable, Copy copy) {
  return play_once((Recording){&executable->player, .after = &copy, .after_count = 1});
}

static VkResult clear_heaps(const VulkanExecutable *executable) {
  const Device *device = executable->player.device;
  VkCommandBuffer commands;
  VK_TRY(commands_begin(device, false, &commands));
  for (size_t i = 0; i < executable->player.plan->carried_heap_count; i++)
    vkCmdFillBuffer(commands, executable->heaps[i].buffer, 0, VK_WHOLE_SIZE, 0);
  return commands_finish(device, commands);
}

static bool is_all_zero_bytes(const Tensor *tensor) {
  const uint8_t *bytes = tensor->data;
  size_t size = tensor_size_bytes(tensor);
  return !size || (!*bytes && memcmp(bytes, bytes + 1, size - 1) == 0);
}

// A copy from and to the tensor's buffer.
static Copy copy_of(const VulkanExecutable *executable, const PlanTensor *tensor) {
  const Player *player = &executable->player;
  Region region = player->buffers[tensor->buffer];
  return (Copy){region, region, plan_pad(player->plan->buffers[tensor->buffer].size_bytes)};
}

static Error *upload(const VulkanExecutable *executable, const PlanTensor *place,
                     const Tensor *tensor) {
  Arena *scratch = arena_create();
  Copy copy = copy_of(executable, place);
  Error *err =
      allocate_region(scratch, executable->device, MEMORY_UPLOAD, copy.size_bytes, &copy.from);
  if (!err) {
    plan_tensor_pack(place, tensor, memset(copy.from.mapped, 0, copy.size_bytes));
    err = play_copy(executable, copy);
  }
  arena_destroy(scratch);
  return err;
}

Error *carried_load(const VulkanExecutable *executable, const Tensor *inputs) {
  const Plan *plan = executable->player.plan;
  if (!plan->carried_heap_count) return NULL;
  Error *err = vulkan_error(clear_heaps(executable), "running commands");
  for (size_t i = 0; !err && i < plan->input_count; i++)
    if (executable_carries(executable, plan->inputs[i]) && !is_all_zero_bytes(&inputs[i]))
      err = upload(executable, plan->inputs[i], &inputs[i]);
  return err;
}

// The host poisons its own side, in case the device does nothing at all.
static Error *read_back(const VulkanExecutable *executable, const PlanTensor *place,
                        CarriedExtent extent, Arena *arena, Tensor *output) {
  Arena *scratch = arena_create();
  Copy copy = copy_of(executable, place);
  DType dtype = output->dtype;
  Error *err =
      allocate_region(scratch, executable->device, MEMORY_READBACK, copy.size_bytes, &copy.to);
  if (!err) {
    host_poison(copy.to, copy.size_bytes);
    err = play_copy(executable, copy)
              ?: plan_tensor_unpack(extent == CARRIED_WHOLE ? arena : scratch, place,
                                    copy.to.mapped, place->dtype, output);
  }
  if (!err && extent == CARRIED_CORNERS) err = corner_cut(arena, output, output);
  output->dtype = dtype;
  arena_destroy(scratch);
  return err;
}

Error *carried_read(const VulkanExecutable *executable, CarriedExtent extent, Arena *arena,
                    Tensor *outputs) {
  const Plan *plan = executable->player.plan;
  Error *err = NULL;
  for (size_t i = 0; !err && i < plan->output_count; i++)
    if (executable_carries(executable, plan->outputs[i]))
      err = read_back(executable, plan->outputs[i], extent, arena, &outputs[i]);
  return err;
}
