#include "runner/vulkan/executable.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "runner/vulkan/float_controls.h"
#include "runner/vulkan/spirv.h"
#include "tank/artifact/state.h"
#include "tank/base/text.h"
#include "tank/os/parallel.h"

// ---- Memory

static Error *count_device_bytes(Arena *arena, const Residents *residents,
                                 VulkanExecutable *executable) {
  const Plan *plan = &executable->compilation.plan;
  size_t size_bytes =
      residents->size_bytes + residents_missing_bytes(residents, &executable->compilation);
  uint64_t room_bytes = executable->device->adapter->heap_bytes;
  for (size_t i = plan->carried_heap_count; i < plan->heap_count; i++)
    size_bytes += plan->heap_bytes[i];
  executable->device_bytes = size_bytes;
  const char *limit = "the device has";
  uint64_t spare_bytes = adapter_spare_bytes(executable->device->adapter);
  if (size_bytes <= room_bytes && size_bytes - residents->size_bytes > spare_bytes) {
    limit = "beside other programs the driver's budget leaves it";
    room_bytes = residents->size_bytes + spare_bytes;
  }
  if (size_bytes <= room_bytes) return NULL;
  return error_new(ERROR_UNSUPPORTED,
                   "the model needs %s of device memory (%zu bytes), but %s %s (%" PRIu64 " bytes)",
                   text_of_size(arena, size_bytes), size_bytes, limit,
                   text_of_size(arena, room_bytes), room_bytes);
}

static Error *allocate_heaps(Arena *arena, const Residents *residents, VulkanExecutable *executable,
                             Region *buffers) {
  const Plan *plan = &executable->compilation.plan;
  Region *heaps = executable->heaps = arena_alloc(arena, plan->heap_count, sizeof *heaps);
  Error *err = NULL;
  for (size_t i = 0; i < plan->carried_heap_count; i++) heaps[i] = residents->carried_heaps[i];
  for (size_t i = plan->carried_heap_count; !err && i < plan->heap_count; i++)
    err = allocate_region(arena, executable->device, MEMORY_DEVICE, plan->heap_bytes[i], &heaps[i]);
  for (size_t i = 0; i < plan->buffer_count; i++)
    if (!plan->buffers[i].is_constant)
      buffers[i] = region_at(heaps[plan->buffers[i].heap], plan->buffers[i].offset_bytes);
  return err;
}

// Shares one buffer of the host out among the copies, as their source or their target.
static Error *add_host_side(Arena *arena, const OpenDevice *device, MemoryUse use, Copy *copies,
                            size_t count) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < count; i++) size_bytes += plan_pad(copies[i].size_bytes);
  Region next;
  Error *err = allocate_region(arena, device, use, size_bytes, &next);
  for (size_t i = 0; !err && i < count; i++) {
    *(use == MEMORY_UPLOAD ? &copies[i].from : &copies[i].to) = next;
    next = region_at(next, plan_pad(copies[i].size_bytes));
  }
  return err;
}

// A copy from and to each tensor's buffer, with room for one more.
static Copy *list_copies(Arena *arena, const Player *player, const PlanTensor **tensors,
                         size_t count) {
  Copy *copies = arena_alloc(arena, count + 1, sizeof *copies);
  for (size_t i = 0; i < count; i++) {
    size_t buffer = tensors[i]->buffer;
    const PlanBuffer *planned = &player->plan->buffers[buffer];
    copies[i] = (Copy){player->buffers[buffer], player->buffers[buffer],
                       planned->is_carried ? 0 : planned->size_bytes};
  }
  return copies;
}

static Error *prepare_copies(Arena *arena, VulkanExecutable *executable) {
  const Player *player = &executable->player;
  const Plan *plan = player->plan;
  executable->uploads = list_copies(arena, player, plan->inputs, plan->input_count);
  executable->readbacks = list_copies(arena, player, plan->outputs, plan->output_count);
  executable->readbacks[plan->output_count] =
      (Copy){player->faults, .size_bytes = player->fault_bytes};
  return add_host_side(arena, executable->device, MEMORY_UPLOAD, executable->uploads,
                       plan->input_count)
             ?: add_host_side(arena, executable->device, MEMORY_READBACK, executable->readbacks,
                              plan->output_count + 1);
}

// ---- Shaders

typedef struct {
  Arena *arena;  // Its own, since it has a thread of its own.
  const VulkanExecutable *executable;
  size_t first_dispatch;
  pthread_mutex_t *queue_lock;
} ShaderJob;

static Error *translate(const ShaderJob *job, PlanShader *shader) {
  Bytes spirv;
  Error *err = spirv_compile(job->arena, shader->glsl, &spirv);
  if (err) return err;
  spirv = float_controls_declare(job->arena, job->executable->device->adapter, spirv);
  shader->spirv = (const uint32_t *)spirv.data;
  shader->spirv_bytes = spirv.size;
  return NULL;
}

static Error *compile_shader(void *jobs, size_t shader) {
  const ShaderJob *job = (ShaderJob *)jobs + shader;
  const Player *player = &job->executable->player;
  Error *err = translate(job, &player->plan->shaders[shader]);
  if (!err) {
    VkResult result = player_compile(player, shader);
    err = vulkan_error(result, "the driver's compiler");
    if (result != VK_ERROR_DEVICE_LOST) err = error_recode(err, ERROR_COMPILE);
  }
  // The driver then generates this shader's code while other threads prepare the next.
  if (!err && job->executable->device->target.quirks & QUIRK_COMPILES_AT_FIRST_DISPATCH) {
    pthread_mutex_lock(job->queue_lock);
    err = vulkan_error(player_warm_up(player, job->first_dispatch), "running commands");
    pthread_mutex_unlock(job->queue_lock);
  }
  return error_wrap(err, "compiling shader %zu, for %s", shader,
                    player->plan->dispatches[job->first_dispatch].name);
}

static Error *compile_shaders(Arena *arena, const VulkanExecutable *executable) {
  const Plan *plan = executable->player.plan;
  pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
  ShaderJob *jobs = arena_alloc(arena, plan->shader_count, sizeof *jobs);
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    ShaderJob *job = &jobs[plan->dispatches[i].shader];
    if (job->arena) continue;
    *job = (ShaderJob){arena_create(), executable, i, &queue_lock};
    arena_adopt(arena, job->arena);
  }
  // One thread more than processors, since one of them only waits for the queue.
  return parallel_try(parallel_thread_count() + 1, plan->shader_count, compile_shader, jobs);
}

// ---- Making it

static void close_player(void *player) { player_close(player); }

static Error *open_to_run(Arena *arena, Residents *residents, VulkanExecutable *executable,
                          Region *buffers) {
  Error *err;
  if ((err = count_device_bytes(arena, residents, executable)) ||
      (err = residents_add(residents, &executable->compilation, buffers)) ||
      (err = allocate_heaps(arena, residents, executable, buffers)))
    return err;
  arena_defer(arena, close_player, &executable->player);
  return vulkan_error(player_open(&executable->player), "binding buffers")
             ?: prepare_copies(arena, executable);
}

// A driver that compiles at the first dispatch needs something bound for it. Since that dispatch
// has no workgroups, one buffer that is never touched stands in for all.
static Error *open_to_compile(Arena *arena, VulkanExecutable *executable, Region *buffers) {
  const Plan *plan = &executable->compilation.plan;
  bool must_bind = executable->device->target.quirks & QUIRK_COMPILES_AT_FIRST_DISPATCH;
  if (must_bind) {
    size_t size_bytes = 0;
    Region blank;
    for (size_t i = 0; i < plan->buffer_count; i++)
      size_bytes = MAX(size_bytes, plan_pad(plan->buffers[i].size_bytes));
    Error *err = allocate_region(arena, executable->device, MEMORY_DEVICE, size_bytes, &blank);
    if (err) return err;
    for (size_t i = 0; i < plan->buffer_count; i++) buffers[i] = blank;
  }
  arena_defer(arena, close_player, &executable->player);
  return vulkan_error((must_bind ? player_open : player_open_to_compile)(&executable->player),
                      "laying out pipelines");
}

Error *executable_create(Arena *arena, const Target *target, Residents *residents,
                         Compilation compilation, VulkanExecutable **out_executable) {
  VulkanExecutable *executable = arena_alloc(arena, 1, sizeof *executable);
  Region *buffers = arena_alloc(arena, compilation.plan.buffer_count, sizeof *buffers);
  *executable = (VulkanExecutable){residents->device,
                                   compilation,
                                   {&residents->device->device, &executable->compilation.plan,
                                    buffers, .keeps_disassembly = target->dump_directory != NULL}};
  Error *err = target->compiles_only ? open_to_compile(arena, executable, buffers)
                                     : open_to_run(arena, residents, executable, buffers);
  if (err || (err = compile_shaders(arena, executable))) return err;
  *out_executable = executable;
  return NULL;
}

// ---- Running it

Recording executable_inference(const VulkanExecutable *executable) {
  const Plan *plan = executable->player.plan;
  return (Recording){&executable->player,
                     .end = plan->dispatch_count,
                     .before = executable->uploads,
                     .before_count = plan->input_count,
                     .after = executable->readbacks,
                     .after_count = plan->output_count + 1};
}

void host_poison(Region region, size_t size_bytes) {
  static const uint32_t poison = POISON;
  for (size_t at = 0; at < size_bytes; at += sizeof poison)
    memcpy(region.mapped + at, &poison, sizeof poison);
}

// The host poisons its own side too, in case the device does nothing at all.
Error *executable_reset(const VulkanExecutable *executable) {
  const Plan *plan = executable->player.plan;
  for (size_t i = 0; i <= plan->output_count; i++)
    host_poison(executable->readbacks[i].to, executable->readbacks[i].size_bytes);
  return vulkan_error(
      player_reset(&executable->player, executable->heaps + plan->carried_heap_count,
                   plan->heap_count - plan->carried_heap_count),
      "running commands");
}

void executable_stage(const VulkanExecutable *executable, const Tensor *inputs) {
  for (size_t i = 0; i < executable->player.plan->input_count; i++)
    if (executable->uploads[i].size_bytes && tensor_size_bytes(&inputs[i]))
      memcpy(executable->uploads[i].from.mapped, inputs[i].data, tensor_size_bytes(&inputs[i]));
}

static Error *find_fault(const VulkanExecutable *executable) {
  const Plan *plan = executable->player.plan;
  const uint8_t *all = executable->readbacks[plan->output_count].to.mapped;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const PlanFault *faults =
        (const PlanFault *)(all + executable->player.launches[i].fault_offset_bytes);
    for (size_t k = 0; k < plan->dispatches[i].workgroups[2]; k++)
      if (faults[k].site) return plan_explain_fault(&plan->dispatches[i].kernels[k], faults[k]);
  }
  return NULL;
}

Error *executable_collect(const VulkanExecutable *executable, Arena *arena, Tensor **out_outputs) {
  const Plan *plan = executable->player.plan;
  *out_outputs = arena_alloc(arena, plan->output_count, sizeof(Tensor));
  Error *err = find_fault(executable);
  for (size_t i = 0; !err && i < plan->output_count; i++) {
    const PlanTensor *output = plan->outputs[i];
    if (executable_carries(executable, output))
      (*out_outputs)[i] = corner_of_zeros(&(Port){output->name, output->dtype, output->shape});
    else
      err = plan_tensor_unpack(arena, output, executable->readbacks[i].to.mapped, output->dtype,
                               &(*out_outputs)[i]);
  }
  return err;
}
