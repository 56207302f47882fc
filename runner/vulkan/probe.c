#include "runner/vulkan/probe.h"

#include "runner/vulkan/carried.h"
#include "tank/interpret/ir.h"

struct Probe {
  VulkanSession *session;
  Arena *arena;
  const VulkanExecutable *executable;
  const Plan *plan;
  PointerMap last_readers;  // The last dispatch that reads each tensor.
  const Tensor *arguments;
  size_t next;       // Dispatch.
  size_t next_loop;  // The first that does not start before it.
};

static void find_last_readers(Probe *probe) {
  for (size_t i = 0; i < probe->plan->dispatch_count; i++) {
    PlanDispatch *dispatch = &probe->plan->dispatches[i];
    for (const PlanKernel *kernel = dispatch->kernels;
         kernel < dispatch->kernels + dispatch->workgroups[2]; kernel++)
      for (size_t k = 0; k < kernel->reads.count; k++)
        pointer_map_set(&probe->last_readers, kernel->reads.items[k], dispatch);
  }
}

// Takes `arena`, which the probe ends.
static Error *probe_start(Arena *arena, VulkanSession *session, const VulkanExecutable *executable,
                          const Tensor *inputs, Probe **out_probe) {
  Probe *probe = arena_alloc(arena, 1, sizeof *probe);
  *probe = (Probe){session,    arena,
                   executable, executable->player.plan,
                   {arena},    artifact_arguments(arena, session->artifact, inputs)};
  find_last_readers(probe);
  executable_stage(executable, inputs);
  Error *err = executable_reset(executable) ?: carried_load(executable, inputs)
                   ?: play_once((Recording){&executable->player, .before = executable->uploads,
                                              .before_count = probe->plan->input_count});
  if (err)
    probe_close(probe);
  else
    *out_probe = probe;
  return err;
}

Error *probe_attach(VulkanSession *session, const VulkanExecutable *executable,
                    const Tensor *inputs, Probe **out_probe) {
  return probe_start(arena_create(), session, executable, inputs, out_probe);
}

static void close_session(void *session) { session_close(session); }

Error *probe_open(const Artifact *artifact, const Target *target, const Tensor *inputs,
                  Probe **out_probe) {
  VulkanSession *session;
  VulkanExecutable *executable;
  Error *err = session_open(artifact, target, &session, &(Platform){0});
  if (err) return err;
  Arena *arena = arena_create();
  arena_defer(arena, close_session, session);
  Inference inference = {inputs, .dump_directory = target->dump_directory};
  if (!(err = session_compile(session, arena, &inference, &executable)))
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

bool probe_uses_builtin_math(const Probe *probe) {
  return probe->session->residents.device->target.choices.builtin_math;
}

const Player *probe_player(const Probe *probe) { return &probe->executable->player; }

Error *probe_outputs(Probe *probe, Arena *arena, Tensor **out_outputs) {
  const VulkanExecutable *executable = probe->executable;
  Recording readbacks = {&executable->player, .after = executable->readbacks,
                         .after_count = probe->plan->output_count + 1};
  Error *err =
      play_once(readbacks) ?: session_collect(probe->session, executable, arena, out_outputs);
  return err ?: carried_read(executable, CARRIED_WHOLE, arena, *out_outputs);
}

// ---- Running a step between snapshots

static ProbeBuffer *find_buffer(const ProbeStep *step, size_t index) {
  for (size_t i = 0; i < step->buffer_count; i++)
    if (step->buffers[i].index == index) return &step->buffers[i];
  return NULL;
}

typedef struct {
  Copy *copies;
  Bytes **targets;  // Where each is to be kept.
  size_t count;
} Snapshots;

// Says which buffers the step uses. One that it writes gets the size of `after`.
static void list_buffers(const Probe *probe, Arena *arena, ProbeStep *step) {
  const Plan *plan = probe->plan;
  for (size_t i = step->first; i < step->end; i++) {
    for (size_t k = 0; k < plan->dispatches[i].access_count; k++) {
      const PlanAccess *access = &plan->dispatches[i].accesses[k];
      ProbeBuffer *buffer =
          find_buffer(step, access->buffer) ?: ARENA_PUSH(arena, step->buffers, step->buffer_count);
      buffer->index = access->buffer;
      buffer->before.size = plan_pad(plan->buffers[access->buffer].size_bytes);
      if (access->is_written) buffer->after.size = buffer->before.size;
    }
  }
}

static Error *add_snapshot(const Probe *probe, Arena *scratch, size_t buffer, Bytes *target,
                           Snapshots *snapshots) {
  Copy *copy = &snapshots->copies[snapshots->count];
  *copy = (Copy){probe->executable->player.buffers[buffer], .size_bytes = target->size};
  snapshots->targets[snapshots->count++] = target;
  return allocate_region(scratch, probe->executable->device, MEMORY_READBACK, target->size,
                         &copy->to);
}

// Weights are shown as the host has them.
static Error *run_watched(const Probe *probe, Arena *arena, Arena *scratch, ProbeStep *step) {
  Snapshots all = {arena_alloc(scratch, 2 * step->buffer_count, sizeof(Copy)),
                   arena_alloc(scratch, 2 * step->buffer_count, sizeof(Bytes *))};
  ProbeBuffer *buffers = step->buffers;
  Error *err = NULL;
  for (size_t i = 0; !err && i < step->buffer_count; i++) {
    if (probe->plan->buffers[buffers[i].index].is_constant)
      buffers[i].before = probe->executable->compilation.constants[buffers[i].index];
    else
      err = add_snapshot(probe, scratch, buffers[i].index, &buffers[i].before, &all);
  }
  size_t before_count = all.count;
  for (size_t i = 0; !err && i < step->buffer_count; i++)
    if (buffers[i].after.size)
      err = add_snapshot(probe, scratch, buffers[i].index, &buffers[i].after, &all);
  if (!err)
    err = play_once((Recording){&probe->executable->player, step->first, step->end, all.copies,
                                all.copies + before_count, before_count, all.count - before_count});
  for (size_t i = 0; !err && i < all.count; i++)
    all.targets[i]->data = arena_copy(arena, all.copies[i].to.mapped, all.copies[i].size_bytes, 1);
  return err;
}

// ---- Showing its kernels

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

static MlirValue origin_of(const Probe *probe, const PlanTensor *tensor) {
  return probe->executable->compilation.origins[tensor->id];
}

static Error *show_tensor(const Probe *probe, Arena *arena, const PlanTensor *tensor, Bytes buffer,
                          ProbeTensor *out_tensor) {
  bool is_last_read = !tensor->is_kept && pointer_map_get(&probe->last_readers, tensor) ==
                                              &probe->plan->dispatches[probe->next];
  *out_tensor = (ProbeTensor){origin_of(probe, tensor),
                              tensor->name,
                              {tensor->dtype, tensor->shape, buffer.data},
                              tensor->dtype,
                              is_last_read,
                              tensor};
  DType dtype = dtype_is_half(tensor->dtype) ? tensor->stored : tensor->dtype;
  Error *err = tensor->is_written
                   ? plan_tensor_unpack(arena, tensor, buffer.data, dtype, &out_tensor->tensor)
                   : NULL;
  return err ?: widen_indices(arena, out_tensor);
}

static Error *show_kernel(const Probe *probe, Arena *arena, const PlanKernel *kernel,
                          ProbeStep *step) {
  ProbeKernel shown = {kernel->name};
  for (size_t i = 0; i < kernel->computed.count; i++) {
    MlirValue origin = origin_of(probe, kernel->computed.items[i]);
    if (mlirValueIsNull(origin) || !mlirValueIsAOpResult(origin)) continue;
    MlirOperation op = mlirOpResultGetOwner(origin);
    if (!shown.op_count || !mlirOperationEqual(op, shown.ops[shown.op_count - 1]))
      *ARENA_PUSH(arena, shown.ops, shown.op_count) = op;
  }
  Error *err = NULL;
  for (size_t i = 0; !err && i < kernel->reads.count; i++) {
    const PlanTensor *read = kernel->reads.items[i];
    err = show_tensor(probe, arena, read, find_buffer(step, read->buffer)->before,
                      ARENA_PUSH(arena, shown.reads, shown.read_count));
  }
  for (size_t i = 0; !err && i < kernel->writes.count; i++) {
    const PlanTensor *written = kernel->writes.items[i];
    err = show_tensor(probe, arena, written, find_buffer(step, written->buffer)->after,
                      &shown.written);
    *ARENA_PUSH(arena, step->kernels, step->kernel_count) = shown;
  }
  return err;
}

Error *probe_step(Probe *probe, Arena *arena, ProbeStep *out_step) {
  const Plan *plan = probe->plan;
  while (probe->next_loop < plan->loop_count && plan->loops[probe->next_loop].first < probe->next)
    probe->next_loop++;
  bool is_loop =
      probe->next_loop < plan->loop_count && plan->loops[probe->next_loop].first == probe->next;
  *out_step =
      (ProbeStep){probe->next, is_loop ? plan->loops[probe->next_loop].end : probe->next + 1};
  list_buffers(probe, arena, out_step);
  Arena *scratch = arena_create();
  Error *err = run_watched(probe, arena, scratch, out_step);
  arena_destroy(scratch);
  const PlanDispatch *dispatch = &plan->dispatches[probe->next];
  for (size_t i = 0; !err && !is_loop && i < dispatch->workgroups[2]; i++)
    err = show_kernel(probe, arena, &dispatch->kernels[i], out_step);
  probe->next = out_step->end;
  return err;
}
