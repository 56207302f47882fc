#include "runner/vulkan/probe.h"

#include <string.h>

#include "runner/vulkan/session.h"
#include "tank/interpret/ir.h"

struct Probe {
  VulkanSession *session;
  Arena *arena;
  Executable *executable;
  PointerMap buffers;  // The index of each stage's buffer, or of a binding's that has no stage.
  PointerMap last_readers;  // The last dispatch that reads each stage.
  const Tensor *arguments;
  size_t next;
};

static Error *poison_and_upload(Probe *probe) {
  VkCommandBuffer commands;
  Error *err = commands_begin(probe->arena, probe->executable->device, &commands);
  if (err) return err;
  executable_record_reset(probe->executable, commands);
  executable_record_uploads(probe->executable, commands);
  return commands_finish(probe->executable->device, commands);
}

static void find_last_readers(Probe *probe) {
  const Plan *plan = probe->executable->plan;
  for (Dispatch *dispatch = plan->dispatches; dispatch < plan->dispatches + plan->dispatch_count;
       dispatch++)
    for (size_t i = 0; i < dispatch->interface.access_count; i++)
      pointer_map_set(&probe->last_readers, dispatch->interface.accesses[i].stage, dispatch);
}

// Takes `arena`, which the probe ends.
static Error *probe_start(Arena *arena, VulkanSession *session, Executable *executable,
                          const Tensor *inputs, Probe **out_probe) {
  Probe *probe = arena_alloc(arena, 1, sizeof *probe);
  *probe = (Probe){session, arena,   executable,
                   {arena}, {arena}, artifact_arguments(arena, session->artifact, inputs)};
  find_last_readers(probe);
  executable_stage(executable, inputs);
  Error *err = poison_and_upload(probe);
  if (err)
    probe_close(probe);
  else
    *out_probe = probe;
  return err;
}

Error *probe_attach(VulkanSession *session, Executable *executable, const Tensor *inputs,
                    Probe **out_probe) {
  return probe_start(arena_create(), session, executable, inputs, out_probe);
}

static void close_session(void *session) { session_close(session); }

Error *probe_open(const Artifact *artifact, const Target *target, const Tensor *inputs,
                  Probe **out_probe) {
  VulkanSession *session;
  Executable *executable;
  Error *err = session_open(artifact, target, &session, &(Platform){0});
  if (err) return err;
  Arena *arena = arena_create();
  arena_defer(arena, close_session, session);
  if (!(err = session_compile(session, arena, inputs, &executable)))
    return probe_start(arena, session, executable, inputs, out_probe);
  arena_destroy(arena);
  return err;
}

void probe_close(Probe *probe) {
  if (probe) arena_destroy(probe->arena);
}

const Artifact *probe_artifact(const Probe *probe) { return probe->session->artifact; }

const Tensor *probe_arguments(const Probe *probe) { return probe->arguments; }

Module *probe_module(const Probe *probe) { return probe->session->module; }

MlirOperation probe_function(const Probe *probe) { return probe->session->function; }

size_t probe_dispatch_count(const Probe *probe) { return probe->executable->plan->dispatch_count; }

Error *probe_outputs(Probe *probe, Arena *arena, Tensor **out_outputs) {
  VkCommandBuffer commands;
  Error *err = commands_begin(probe->arena, probe->executable->device, &commands);
  if (err) return err;
  executable_record_readbacks(probe->executable, commands);
  err = commands_finish(probe->executable->device, commands);
  return err ? err : session_collect(probe->session, probe->executable, arena, out_outputs);
}

// ---- One step

static size_t buffer_index(Probe *probe, const void *owner) {
  size_t *index = pointer_map_get(&probe->buffers, owner);
  if (index) return *index;
  index = arena_copy(probe->arena, &probe->buffers.count, 1, sizeof *index);
  pointer_map_set(&probe->buffers, owner, index);
  return *index;
}

static size_t buffer_of(Probe *probe, const Binding *binding) {
  return buffer_index(probe, binding->access.stage ? (const void *)binding->access.stage : binding);
}

// Records a copy of all of a binding's buffer to the host, where it will be after the submission.
static Error *record_snapshot(const Probe *probe, Arena *scratch, VkCommandBuffer commands,
                              const Binding *binding, Bytes *out_bytes) {
  const Stage *stage = binding->access.stage;
  size_t size_bytes = stage ? padded_size(stage_size_bytes(stage)) : binding->access.size_bytes;
  Region copy;
  Error *err =
      region_allocate(scratch, probe->executable->device, MEMORY_READBACK, size_bytes, &copy);
  if (err) return err;
  commands_copy(commands, stage ? executable_locate(probe->executable, stage) : binding->region,
                copy, size_bytes);
  *out_bytes = (Bytes){copy.mapped, size_bytes};
  return NULL;
}

// Runs the dispatch between snapshots. Weights are shown as the host has them.
static Error *run_watched(Probe *probe, Arena *scratch, Bindings bindings, ProbeBuffer *buffers) {
  VkCommandBuffer commands;
  Error *err = commands_begin(scratch, probe->executable->device, &commands);
  for (const Binding *binding = bindings.items; !err && binding < bindings.items + bindings.count;
       binding++) {
    const Stage *stage = binding->access.stage;
    Bytes *before = &buffers[buffer_of(probe, binding)].before;
    if (stage && stage->kind == STAGE_RESIDENT &&
        stage_size_bytes(stage) == padded_size(stage_size_bytes(stage)))
      *before = (Bytes){stage->data, stage_size_bytes(stage)};
    else if (!before->data)
      err = record_snapshot(probe, scratch, commands, binding, before);
  }
  if (err) return err;
  commands_barrier(commands);
  executable_record_dispatch(probe->executable, commands, probe->next);
  commands_barrier(commands);
  for (const Binding *binding = bindings.items; !err && binding < bindings.items + bindings.count;
       binding++) {
    Bytes *after = &buffers[buffer_of(probe, binding)].after;
    if (binding->access.is_written && !after->data)
      err = record_snapshot(probe, scratch, commands, binding, after);
  }
  return err ? err : commands_finish(probe->executable->device, commands);
}

// Moves snapshots out of the device's buffers, which end with the step.
static void keep_snapshots(Probe *probe, Arena *arena, Bindings bindings, ProbeBuffer *snapshots,
                           ProbeBuffer *kept) {
  for (const Binding *binding = bindings.items; binding < bindings.items + bindings.count;
       binding++) {
    size_t index = buffer_of(probe, binding);
    if (kept[index].before.data) continue;
    kept[index] = snapshots[index];
    Bytes *sides[] = {&kept[index].before, &kept[index].after};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
      if (sides[i]->size &&
          !(binding->access.stage && sides[i]->data == binding->access.stage->data))
        sides[i]->data = arena_copy(arena, sides[i]->data, sides[i]->size, 1);
  }
}

// The device holds an index in 32 bits, and the host in 64.
static Error *widen_indices(Arena *arena, ProbeTensor *shown) {
  if (mlirValueIsNull(shown->value) || shown->tensor.dtype != DTYPE_I32 ||
      ir_dtype(shown->value) != DTYPE_I64)
    return NULL;
  Tensor narrow = shown->tensor;
  int64_t *elements;
  shown->declared = shown->tensor.dtype = DTYPE_I64;
  Error *err = tensor_alloc(arena, &shown->tensor, (void **)&elements);
  for (size_t i = 0; !err && i < shape_count(&narrow.shape); i++)
    elements[i] = tensor_i64(&narrow, i);
  return err;
}

static Error *show_tensor(Probe *probe, Arena *arena, const Stage *stage, Bytes home,
                          ProbeTensor *out_tensor) {
  size_t size = stage_element_bytes(stage);
  *out_tensor =
      (ProbeTensor){stage->origin,
                    stage->label,
                    {stage->dtype, stage->shape, home.data},
                    stage->dtype,
                    !stage->is_kept && pointer_map_get(&probe->last_readers, stage) ==
                                           &probe->executable->plan->dispatches[probe->next],
                    buffer_index(probe, stage->home),
                    (size_t)stage->offset * size,
                    .stored = stage->dtype};
  memcpy(out_tensor->strides, stage->strides, sizeof stage->strides);
  memcpy(out_tensor->blocks, stage->blocks, sizeof stage->blocks);
  if (size != dtype_info(stage->dtype)->size_bytes)
    out_tensor->stored = dtype_info(stage->dtype)->is_float ? DTYPE_F32 : DTYPE_I32;
  DType dtype = dtype_is_half(stage->dtype) ? out_tensor->stored : stage->dtype;
  Error *err = stage_is_packed(stage)
                   ? NULL
                   : stage_unpack(arena, stage, home.data, dtype, &out_tensor->tensor);
  return err ? err : widen_indices(arena, out_tensor);
}

static Error *show_kernel(Probe *probe, Arena *arena, const Shader *shader,
                          const ProbeBuffer *buffers, ProbeKernel *out_kernel) {
  const Fusion *fusion = shader->fusion;
  *out_kernel = (ProbeKernel){fusion->name};
  for (size_t i = fusion->fused.count; i-- > 0;) {
    MlirValue origin = fusion->fused.items[i]->origin;
    if (!mlirValueIsNull(origin) && mlirValueIsAOpResult(origin))
      *ARENA_PUSH(arena, out_kernel->ops, out_kernel->op_count) = mlirOpResultGetOwner(origin);
  }
  Error *err =
      show_tensor(probe, arena, fusion->stage,
                  buffers[buffer_index(probe, fusion->stage->home)].after, &out_kernel->written);
  for (size_t i = 0; !err && i < shader->operand_count; i++) {
    const Stage *stage = shader->operands[i].stage;
    if (!shader->operands[i].is_written)
      err = show_tensor(probe, arena, stage, buffers[buffer_index(probe, stage)].before,
                        ARENA_PUSH(arena, out_kernel->reads, out_kernel->read_count));
  }
  return err;
}

static ProbeBinding show_binding(Probe *probe, const Binding *binding) {
  static const ProbeAccess kinds[] = {[ACCESS_STORAGE] = PROBE_STORAGE,
                                      [ACCESS_TEXELS] = PROBE_TEXELS,
                                      [ACCESS_POINTER] = PROBE_POINTER};
  const Access *access = &binding->access;
  return (ProbeBinding){kinds[access->kind],       access->binding,
                        access->element,           access->address_word * sizeof(int32_t),
                        buffer_of(probe, binding), access->offset_bytes,
                        access->size_bytes};
}

Error *probe_step(Probe *probe, Arena *arena, ProbeDispatch *out_dispatch) {
  const Executable *executable = probe->executable;
  const Dispatch *dispatch = &executable->plan->dispatches[probe->next];
  const Shader *shader = dispatch->instances[0];
  Bindings bindings = executable->launches[probe->next].bindings;
  ProbeDispatch shown = {shader->kind, .glsl = executable->plan->sources[dispatch->source],
                         .spirv = executable->pipelines[dispatch->source].spirv,
                         .needs_int64 = shader->needs_int64,
                         .needs_float64 = shader->needs_float64};
  memcpy(shown.groups, dispatch->groups, sizeof shown.groups);
  for (size_t i = 0; i < bindings.count; i++)
    *ARENA_PUSH(arena, shown.bindings, shown.binding_count) =
        show_binding(probe, &bindings.items[i]);
  shown.buffer_count = probe->buffers.count;
  shown.buffers = arena_alloc(arena, shown.buffer_count, sizeof(ProbeBuffer));

  Arena *scratch = arena_create();
  ProbeBuffer *snapshots = arena_alloc(scratch, shown.buffer_count, sizeof *snapshots);
  Error *err = run_watched(probe, scratch, bindings, snapshots);
  if (!err) keep_snapshots(probe, arena, bindings, snapshots, shown.buffers);
  arena_destroy(scratch);
  for (size_t i = 0; !err && i < dispatch->instance_count; i++)
    err = show_kernel(probe, arena, dispatch->instances[i], shown.buffers,
                      ARENA_PUSH(arena, shown.kernels, shown.kernel_count));
  probe->next++;
  if (!err) *out_dispatch = shown;
  return err;
}
