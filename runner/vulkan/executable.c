#include "runner/vulkan/executable.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "tank/base/text.h"
#include "tank/os/parallel.h"

// A NaN as f32 and as either half of an f64, and no value of a bool or a narrow integer.
static const uint32_t poison = 0x7ff8dead;

Region executable_locate(const Executable *executable, const Stage *stage) {
  if (stage->kind == STAGE_RESIDENT) return residents_find(executable->residents, stage);
  const Place *place = pointer_map_get(&executable->plan->places, stage);
  return region_at(executable->heaps[place->heap], place->offset_bytes);
}

// ---- Making it

static size_t arguments_size(const Dispatch *dispatch) {
  return padded_size(dispatch->interface.argument_count * sizeof(int32_t));
}

static size_t faults_size(const Dispatch *dispatch) {
  return dispatch->instance_count * sizeof(Fault);
}

// One host buffer, shared out among `stages`.
static Error *allocate_ports(Arena *arena, const Device *device, MemoryUse use, StageList stages,
                             Region **out_regions) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < stages.count; i++)
    size_bytes += padded_size(stage_size_bytes(stages.items[i]));
  Region next;
  Error *err = region_allocate(arena, device, use, size_bytes, &next);
  *out_regions = arena_alloc(arena, stages.count, sizeof(Region));
  for (size_t i = 0; !err && i < stages.count; i++) {
    (*out_regions)[i] = next;
    next = region_at(next, padded_size(stage_size_bytes(stages.items[i])));
  }
  return err;
}

static Error *allocate(Arena *arena, Executable *executable) {
  const Device *device = executable->device;
  const Plan *plan = executable->plan;
  executable->argument_bytes = executable->fault_bytes = PLAN_ALIGNMENT;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    executable->argument_bytes += plan_align(arguments_size(&plan->dispatches[i]));
    executable->fault_bytes += plan_align(faults_size(&plan->dispatches[i]));
  }
  executable->heaps = arena_alloc(arena, plan->heap_count, sizeof(Region));
  Error *err = NULL;
  for (size_t i = 0; !err && i < plan->heap_count; i++)
    err = region_allocate(arena, device, MEMORY_DEVICE, plan->heap_bytes[i], &executable->heaps[i]);
  if (!err)
    err = allocate_ports(arena, device, MEMORY_UPLOAD, plan->program->inputs, &executable->uploads);
  if (!err)
    err = allocate_ports(arena, device, MEMORY_READBACK, plan->program->outputs,
                         &executable->readbacks);
  if (!err)
    err = region_allocate(arena, device, MEMORY_DEVICE, executable->argument_bytes,
                          &executable->arguments);
  if (!err)
    err = region_allocate(arena, device, MEMORY_UPLOAD, executable->argument_bytes,
                          &executable->argument_upload);
  if (!err)
    err =
        region_allocate(arena, device, MEMORY_DEVICE, executable->fault_bytes, &executable->faults);
  if (!err)
    err = region_allocate(arena, device, MEMORY_READBACK, executable->fault_bytes,
                          &executable->fault_readback);
  return err;
}

// Lists what a dispatch binds, and writes its arguments.
static Bindings bind(Arena *arena, const Executable *executable, const Dispatch *dispatch,
                     size_t argument_offset, size_t fault_offset) {
  const Interface *interface = &dispatch->interface;
  Bindings bindings = {0};
  *ARENA_PUSH(arena, bindings.items, bindings.count) =
      (Binding){{ACCESS_STORAGE, ARGUMENTS_BINDING, .size_bytes = arguments_size(dispatch)},
                region_at(executable->arguments, argument_offset)};
  *ARENA_PUSH(arena, bindings.items, bindings.count) = (Binding){
      {ACCESS_STORAGE, FAULTS_BINDING, .size_bytes = faults_size(dispatch), .is_written = true},
      region_at(executable->faults, fault_offset)};
  uint8_t *arguments = executable->argument_upload.mapped + argument_offset;
  memcpy(arguments, interface->arguments, interface->argument_count * sizeof(int32_t));
  for (const Access *access = interface->accesses;
       access < interface->accesses + interface->access_count; access++) {
    Region region = region_at(executable_locate(executable, access->stage), access->offset_bytes);
    *ARENA_PUSH(arena, bindings.items, bindings.count) = (Binding){*access, region};
    if (access->kind == ACCESS_POINTER)
      memcpy(arguments + access->address_word * sizeof(int32_t), &region.address,
             sizeof region.address);
  }
  return bindings;
}

static Error *prepare_launches(Arena *arena, Executable *executable) {
  const Plan *plan = executable->plan;
  executable->launches = arena_alloc(arena, plan->dispatch_count, sizeof(Launch));
  executable->pipelines = arena_alloc(arena, plan->source_count, sizeof(Pipeline));
  size_t argument_offset = 0, fault_offset = 0;
  Error *err = NULL;
  for (size_t i = 0; !err && i < plan->dispatch_count; i++) {
    const Dispatch *dispatch = &plan->dispatches[i];
    Launch *launch = &executable->launches[i];
    *launch = (Launch){bind(arena, executable, dispatch, argument_offset, fault_offset),
                       .fault_offset_bytes = fault_offset};
    Pipeline *pipeline = &executable->pipelines[dispatch->source];
    if (!pipeline->layout)
      err = pipeline_lay_out(arena, executable->device, &dispatch->interface, pipeline);
    if (!err)
      err = descriptors_create(arena, executable->device, pipeline, launch->bindings, &launch->set);
    argument_offset += plan_align(arguments_size(dispatch));
    fault_offset += plan_align(faults_size(dispatch));
  }
  return err;
}

static void record_binds(const Executable *executable, VkCommandBuffer commands, size_t index) {
  const Pipeline *pipeline = &executable->pipelines[executable->plan->dispatches[index].source];
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
                          &executable->launches[index].set, 0, NULL);
}

// lavapipe generates a pipeline's code at its first dispatch, one at a time. A dispatch of no
// workgroups has it do so now, while other threads prepare the next.
static Error *finish_compiling(const Executable *executable, size_t index) {
  Arena *arena = arena_create();
  VkCommandBuffer commands;
  Error *err = commands_begin(arena, executable->device, &commands);
  if (!err) {
    record_binds(executable, commands, index);
    vkCmdDispatch(commands, 0, 1, 1);
    err = commands_finish(executable->device, commands);
  }
  arena_destroy(arena);
  return err;
}

typedef struct {
  Arena *arena;  // Its own, since it has a thread of its own.
  const Executable *executable;
  size_t first_dispatch;
  pthread_mutex_t *queue_lock;
} Compilation;

static Error *compile_one(void *compilations, size_t source) {
  Compilation *own = (Compilation *)compilations + source;
  const Executable *executable = own->executable;
  const Device *device = executable->device;
  Error *err = pipeline_compile(own->arena, device, executable->plan->sources[source],
                                &executable->pipelines[source]);
  if (!err && device->adapter->driver_id == VK_DRIVER_ID_MESA_LLVMPIPE) {
    pthread_mutex_lock(own->queue_lock);
    err = finish_compiling(executable, own->first_dispatch);
    pthread_mutex_unlock(own->queue_lock);
  }
  return error_wrap(err, "compiling shader %zu, for %s", source,
                    dispatch_name(own->arena, &executable->plan->dispatches[own->first_dispatch]));
}

static Error *compile_all(Arena *arena, const Executable *executable) {
  const Plan *plan = executable->plan;
  pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
  Compilation *compilations = arena_alloc(arena, plan->source_count, sizeof *compilations);
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    Compilation *own = &compilations[plan->dispatches[i].source];
    if (own->arena) continue;
    *own = (Compilation){arena_create(), executable, i, &queue_lock};
    arena_adopt(arena, own->arena);
  }
  // One thread more than processors, since one of them only waits for the queue.
  return parallel_try(parallel_thread_count() + 1, plan->source_count, compile_one, compilations);
}

Error *executable_create(Arena *arena, Residents *residents, const Plan *plan,
                         Executable **out_executable) {
  Executable *executable = arena_alloc(arena, 1, sizeof *executable);
  const Device *device = residents->device;
  *executable = (Executable){device, residents, plan};
  executable->device_bytes =
      residents->size_bytes + residents_missing_bytes(residents, plan->residents);
  for (size_t i = 0; i < plan->heap_count; i++) executable->device_bytes += plan->heap_bytes[i];
  if (executable->device_bytes > device->adapter->heap_bytes)
    return error_new(
        ERROR_UNSUPPORTED,
        "the model needs %s of device memory (%zu bytes), but the device has %s (%" PRIu64
        " bytes)",
        text_of_size(arena, executable->device_bytes), executable->device_bytes,
        text_of_size(arena, device->adapter->heap_bytes), device->adapter->heap_bytes);
  Error *err;
  if ((err = residents_add(residents, plan->residents))) return err;
  if ((err = allocate(arena, executable))) return err;
  if ((err = prepare_launches(arena, executable))) return err;
  if ((err = compile_all(arena, executable))) return err;
  *out_executable = executable;
  return NULL;
}

// ---- Running it

void executable_stage(const Executable *executable, const Tensor *inputs) {
  for (size_t i = 0; i < executable->plan->program->inputs.count; i++)
    if (tensor_size_bytes(&inputs[i]))
      memcpy(executable->uploads[i].mapped, inputs[i].data, tensor_size_bytes(&inputs[i]));
}

void executable_record_reset(const Executable *executable, VkCommandBuffer commands) {
  for (size_t i = 0; i < executable->plan->heap_count; i++)
    vkCmdFillBuffer(commands, executable->heaps[i].buffer, 0, VK_WHOLE_SIZE, poison);
  vkCmdFillBuffer(commands, executable->faults.buffer, 0, VK_WHOLE_SIZE, 0);
  commands_copy(commands, executable->argument_upload, executable->arguments,
                executable->argument_bytes);
  commands_barrier(commands);

  // The host poisons its own side, in case the device does nothing at all.
  const StageList *outputs = &executable->plan->program->outputs;
  for (size_t i = 0; i < outputs->count; i++)
    for (size_t at = 0; at < stage_size_bytes(outputs->items[i]); at += sizeof poison)
      memcpy(executable->readbacks[i].mapped + at, &poison, sizeof poison);
  memset(executable->fault_readback.mapped, 0xff, executable->fault_bytes);
}

void executable_record_uploads(const Executable *executable, VkCommandBuffer commands) {
  const StageList *inputs = &executable->plan->program->inputs;
  for (size_t i = 0; i < inputs->count; i++)
    commands_copy(commands, executable->uploads[i], executable_locate(executable, inputs->items[i]),
                  stage_size_bytes(inputs->items[i]));
  commands_barrier(commands);
}

void executable_record_dispatch(const Executable *executable, VkCommandBuffer commands,
                                size_t index) {
  const Dispatch *dispatch = &executable->plan->dispatches[index];
  record_binds(executable, commands, index);
  vkCmdDispatch(commands, dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]);
}

void executable_record_readbacks(const Executable *executable, VkCommandBuffer commands) {
  const StageList *outputs = &executable->plan->program->outputs;
  commands_barrier(commands);
  for (size_t i = 0; i < outputs->count; i++)
    commands_copy(commands, executable_locate(executable, outputs->items[i]),
                  executable->readbacks[i], stage_size_bytes(outputs->items[i]));
  commands_copy(commands, executable->faults, executable->fault_readback, executable->fault_bytes);
}

// ---- Results

static Error *explain_fault(const Shader *shader, Fault fault) {
  const char *kernel = shader->fusion->name;
  if ((uint32_t)fault.site > shader->site_count)
    return error_new(ERROR_CRASH, "%s: the device left its fault word damaged (%#x)", kernel,
                     (unsigned)fault.site);
  const FaultSite *site = &shader->sites[fault.site - 1];
  if (site->extent < 0) return error_new(site->code, "%s: %s", kernel, site->text);
  bool is_saturated = fault.value == INT32_MAX || fault.value == INT32_MIN;
  return error_new(site->code,
                   "%s: index %" PRId32 "%s is out of range for %s, which has size %" PRId64,
                   kernel, fault.value, is_saturated ? " or beyond" : "", site->text, site->extent);
}

// For each index of each axis, its part of an element's place in the stage's home.
static void find_places(Arena *arena, const Stage *stage, size_t *out_places[MAX_RANK]) {
  for (size_t axis = 0; axis < stage->shape.rank; axis++) {
    out_places[axis] = arena_alloc(arena, (size_t)stage->shape.dims[axis], sizeof(size_t));
    for (int64_t i = 0; i < stage->shape.dims[axis]; i++)
      out_places[axis][i] =
          (size_t)(i / stage->blocks[axis] * stage->strides[axis] + i % stage->blocks[axis]);
  }
}

// Copies the stored elements into row-major order.
static void gather_elements(const Stage *stage, const uint8_t *home, uint8_t *to) {
  size_t count = shape_count(&stage->shape), size = stage_element_bytes(stage);
  const uint8_t *from = home + (size_t)stage->offset * size;
  if (!count || !stage->shape.rank || stage_is_row_major(stage)) {
    memcpy(to, from, count * size);
    return;
  }
  Arena *arena = arena_create();
  size_t *places[MAX_RANK], last = stage->shape.rank - 1, length = (size_t)stage->shape.dims[last];
  find_places(arena, stage, places);
  for (size_t row = 0; row < count / length; row++) {
    size_t start = 0;
    for (size_t axis = last, rest = row; axis-- > 0; rest /= (size_t)stage->shape.dims[axis])
      start += places[axis][rest % (size_t)stage->shape.dims[axis]];
    for (size_t i = 0; i < length; i++, to += size)
      for (size_t word = 0; word < size; word += sizeof(uint32_t))
        memcpy(to + word, from + (start + places[last][i]) * size + word, sizeof(uint32_t));
  }
  arena_destroy(arena);
}

Error *stage_unpack(Arena *arena, const Stage *stage, const uint8_t *home, DType dtype,
                    Tensor *out_tensor) {
  Tensor tensor = {dtype, stage->shape};
  size_t count = shape_count(&stage->shape), size = stage_element_bytes(stage);
  void *data;
  Error *err = arena_alloc_large(arena, count * size, &data);
  if (err) return err;
  tensor.data = data;
  gather_elements(stage, home, data);
  // Narrowing in place is safe, since each element is read before anything is written over it.
  for (size_t i = 0; size != dtype_info(dtype)->size_bytes && i < count; i++) {
    bool is_float = dtype_info(stage->dtype)->is_float;
    double value = dtype_load_f64(is_float ? DTYPE_F32 : DTYPE_I32, data, i);
    dtype_store_f64(stage->dtype, data, i, value);
    // Narrowing would turn poison into a value that might be right.
    if (!is_float && dtype_load_f64(stage->dtype, data, i) != value)
      return error_new(ERROR_CRASH, "%s%s was not written, or holds %.0f, which is no %s",
                       stage->label, shape_describe_index(arena, &stage->shape, i), value,
                       dtype_info(stage->dtype)->name);
  }
  *out_tensor = tensor;
  return NULL;
}

Error *executable_collect(const Executable *executable, Arena *arena, Tensor **out_outputs) {
  const Plan *plan = executable->plan;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const Fault *faults = (const Fault *)(executable->fault_readback.mapped +
                                          executable->launches[i].fault_offset_bytes);
    for (size_t j = 0; j < plan->dispatches[i].instance_count; j++)
      if (faults[j].site) return explain_fault(plan->dispatches[i].instances[j], faults[j]);
  }
  const StageList *outputs = &plan->program->outputs;
  *out_outputs = arena_alloc(arena, outputs->count, sizeof(Tensor));
  Error *err = NULL;
  for (size_t i = 0; !err && i < outputs->count; i++)
    err = stage_unpack(arena, outputs->items[i], executable->readbacks[i].mapped,
                       outputs->items[i]->dtype, &(*out_outputs)[i]);
  return err;
}
