// Goes through a case's steps: once on poisoned memory with the device counting invocations, then
// again for each timing sample, and once more, a dispatch at a time between timestamps, for a
// profile. To check the kernels, it goes through them a last time, and stops after each dispatch.
// Each time, the carried tensors start from the case's own.
#include "runner/vulkan/backend.h"

#include <stdlib.h>
#include <sys/param.h>

#include "runner/compiler/compile.h"
#include "runner/sequence.h"
#include "runner/totals.h"
#include "runner/vulkan/carried.h"
#include "runner/vulkan/check.h"
#include "runner/vulkan/choose_target.h"
#include "runner/vulkan/shader_report.h"
#include "tank/artifact/state.h"
#include "tank/os/clock.h"

static Error *play_inference(Arena *scratch, const VulkanExecutable *executable,
                             QueryKind query_kind, Recording **out_recording) {
  Recording draft = executable_inference(executable);
  draft.query_kind = query_kind;
  return open_recording(scratch, draft, out_recording) ?: play_recording(*out_recording);
}

// A query that the driver leaves unanswered costs a figure, and not the verdict.
static Error *read_measure(const Recording *recording, size_t dispatch, uint64_t out_values[2],
                           bool *out_is_known) {
  VkResult result = recording_measure(recording, dispatch, out_values);
  *out_is_known = result == VK_SUCCESS;
  return result == VK_NOT_READY ? NULL : vulkan_error(result, "reading queries");
}

static void count_dispatch(Arena *arena, const PlanDispatch *dispatch, uint64_t runs,
                           int64_t invocations, Execution *execution) {
  execution->dispatches += (int64_t)runs;
  kernel_counts_add(arena, &execution->kinds, (KernelCount){dispatch->kind, runs, invocations});
  kernel_counts_add(arena, &execution->forms, (KernelCount){dispatch->form, runs, invocations});
}

// What a run would count. That stays unknown if the data decide on a loop's steps.
static void count_planned(Arena *arena, const Plan *plan, Execution *execution) {
  const PlanLoop *end = plan->loops + plan->loop_count;
  for (const PlanLoop *loop = plan->loops; loop < end; loop++)
    if (loop->steps < 0) return;
  execution->dispatches = 0;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    uint64_t runs = 1;
    for (const PlanLoop *loop = plan->loops; loop < end; loop++)
      if (loop->first <= i && i < loop->end)
        runs = MIN(runs * MIN((uint64_t)loop->steps, UINT32_MAX), UINT32_MAX);
    if (runs) count_dispatch(arena, &plan->dispatches[i], runs, -1, execution);
  }
}

// A dispatch in a loop counts once for each step.
static Error *count_kernels(Arena *arena, const Recording *recording, Execution *execution) {
  const Plan *plan = recording->player->plan;
  execution->dispatches = 0;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    uint64_t runs = recording->runs[i], invocations[2];
    if (!runs) continue;
    bool is_known = false;
    Error *err = recording->query_kind == QUERY_INVOCATIONS
                     ? read_measure(recording, i, invocations, &is_known)
                     : NULL;
    if (err) return err;
    int64_t total = is_known ? (int64_t)(invocations[0] * runs) : -1;
    count_dispatch(arena, &plan->dispatches[i], runs, total, execution);
  }
  return NULL;
}

static Error *start_over(const Sequence *sequence) {
  const SequenceStep *first = sequence_enter(sequence, 0);
  return carried_load(first->executable, first->inputs);
}

// The compiler has seen neither a carried tensor's elements nor the inputs of most later steps.
static Error *check_inputs(const Sequence *sequence, size_t index, Arena *scratch) {
  const SequenceStep *step = &sequence->steps[index];
  const VulkanExecutable *executable = step->executable;
  const Artifact *artifact = sequence->artifact;
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->input_count; i++)
    if (carry_of_input(artifact, i) ? index == 0 : index > 0)
      err = compile_check_upload(scratch, &executable->device->target, artifact->inputs[i].name,
                                 &step->inputs[i]);
  return err;
}

static Error *vulkan_execute_step(Session *session, Sequence *sequence, size_t index,
                                  Arena *arena) {
  SequenceStep *step = &sequence->steps[index];
  const VulkanExecutable *executable = step->executable;
  Execution *execution = &step->execution;
  bool can_count = executable->device->adapter->features.pipelineStatisticsQuery;
  execution->output_count = executable->player.plan->output_count;
  execution->device_bytes = executable->device_bytes;
  Arena *scratch = arena_create();
  Recording *recording = NULL;
  executable_stage(executable, step->inputs);
  Error *err = check_inputs(sequence, index, scratch) ?: (index ? NULL : start_over(sequence));
  if (!err)
    err = executable_reset(executable)
              ?: play_inference(scratch, executable, can_count ? QUERY_INVOCATIONS : QUERY_NONE,
                           &recording)
              ?: session_collect(session, executable, arena, &execution->outputs)
              ?: count_kernels(arena, recording, execution);
  arena_destroy(scratch);
  return err;
}

// Gives each step a recording, which those with one executable share, and poisons their memory.
static Error *prepare_samples(const Sequence *sequence, Arena *scratch,
                              Recording **out_recordings) {
  PointerMap by_executable = {scratch};
  Error *err = NULL;
  for (size_t i = 0; !err && i < sequence->step_count; i++) {
    SequenceStep *step = sequence_enter(sequence, i);
    step->execution.samples_ms = arena_alloc(sequence->arena, sequence->repeat, sizeof(double));
    step->execution.sample_count = sequence->repeat;
    if ((out_recordings[i] = pointer_map_get(&by_executable, step->executable))) continue;
    err = open_recording(scratch, executable_inference(step->executable), &out_recordings[i])
              ?: executable_reset(step->executable);
    pointer_map_set(&by_executable, step->executable, out_recordings[i]);
  }
  return err;
}

static Error *time_step(const VulkanSession *session, const Sequence *sequence, SequenceStep *step,
                        Recording *recording, size_t sample) {
  bool is_judged = sample + 1 == sequence->repeat && step->execution.output_count;
  Arena *scratch = arena_create();
  Tensor *outputs = NULL;
  double start_ms = clock_now_ms();
  executable_stage(step->executable, step->inputs);
  Error *err = play_recording(recording)
                   ?: session_collect(session, step->executable,
                                      is_judged ? sequence->arena : scratch, &outputs);
  step->execution.samples_ms[sample] = clock_now_ms() - start_ms;
  if (is_judged) step->execution.timed_outputs = outputs;
  arena_destroy(scratch);
  return err;
}

static Error *take_samples(const VulkanSession *session, const Sequence *sequence) {
  Arena *scratch = arena_create();
  Recording **recordings = arena_alloc(scratch, sequence->step_count, sizeof(Recording *));
  Error *err = prepare_samples(sequence, scratch, recordings);
  for (size_t sample = 0; !err && sample < sequence->repeat; sample++) {
    err = start_over(sequence);
    for (size_t i = 0; !err && i < sequence->step_count; i++)
      err = time_step(session, sequence, sequence_enter(sequence, i), recordings[i], sample);
  }
  arena_destroy(scratch);
  const SequenceStep *last = &sequence->steps[sequence->step_count - 1];
  return err
             ?: carried_read(last->executable, CARRIED_CORNERS, sequence->arena,
                             last->execution.timed_outputs);
}

// A dispatch in a loop gets the time of its last step, times the number of steps.
static Error *profile_step(SequenceStep *step, Arena *scratch, Arena *arena) {
  const VulkanExecutable *executable = step->executable;
  Execution *execution = &step->execution;
  const Adapter *adapter = executable->device->adapter;
  const Plan *plan = executable->player.plan;
  if (!adapter->timestamp_bits)
    return error_new(ERROR_UNSUPPORTED, "the device has no timestamps to profile with");
  uint64_t mask = UINT64_MAX >> (64 - adapter->timestamp_bits), origin = 0, ticks[2];
  double tick_ms = adapter->properties.limits.timestampPeriod / 1e6;
  Recording *recording;
  executable_stage(executable, step->inputs);
  Error *err = play_inference(scratch, executable, QUERY_TIME, &recording);
  for (size_t i = 0; !err && i < plan->dispatch_count; i++) {
    bool is_known = false;
    if (recording->runs[i]) err = read_measure(recording, i, ticks, &is_known);
    if (!is_known) continue;
    if (!execution->profile_count) origin = ticks[0];
    *ARENA_PUSH(arena, execution->profile, execution->profile_count) =
        (KernelTime){plan->dispatches[i].name, plan->dispatches[i].kind,
                     (double)((ticks[0] - origin) & mask) * tick_ms,
                     (double)((ticks[1] - ticks[0]) & mask) * tick_ms * (double)recording->runs[i]};
  }
  return err;
}

static Error *take_profile(const Sequence *sequence) {
  Error *err = start_over(sequence);
  for (size_t i = 0; !err && i < sequence->step_count; i++) {
    Arena *scratch = arena_create();
    err = profile_step(sequence_enter(sequence, i), scratch, sequence->arena);
    arena_destroy(scratch);
  }
  return err;
}

static Error *vulkan_finish_steps(Session *session, Sequence *sequence) {
  const SequenceStep *last = &sequence->steps[sequence->step_count - 1];
  Error *err =
      carried_read(last->executable, CARRIED_CORNERS, sequence->arena, last->execution.outputs);
  if (!err && sequence->repeat) err = take_samples(session, sequence);
  if (!err && sequence->target->profile) err = take_profile(sequence);
  if (!err && sequence->target->checks_kernels) err = check_steps(session, sequence);
  return err;
}

static Error *vulkan_compile(Session *opaque, const Inference *inference, Arena *arena,
                             Executable **out_executable, Execution *execution) {
  VulkanSession *session = opaque;
  VulkanExecutable *executable = NULL;
  double start_ms = clock_now_ms();
  Error *err = session_compile(session, arena, inference, &executable);
  execution->compile_ms = session->open_ms + clock_now_ms() - start_ms;
  session->open_ms = 0;
  if (err) return err;
  execution->shaders = shaders_report(arena, &executable->player);
  execution->shader_count = executable->player.plan->shader_count;
  if (session->target->compiles_only) count_planned(arena, executable->player.plan, execution);
  *out_executable = executable;
  return NULL;
}

// With a driver's disk cache, compile_ms would tell of earlier runs, and the compiler under test
// might not run at all. The process is the back end's own, and the user's settings stand.
static void turn_off_disk_caches(void) {
  setenv("MESA_SHADER_CACHE_DISABLE", "true", false);
  setenv("__GL_SHADER_DISK_CACHE", "0", false);  // NVIDIA's.
}

static Error *vulkan_open(const Artifact *artifact, const Target *target, Session **out_session,
                          Platform *out_platform) {
  turn_off_disk_caches();
  VulkanSession *session = NULL;
  Error *err = session_open(artifact, target, &session, out_platform);
  if (!err) *out_session = session;
  return err;
}

static void vulkan_close(Session *session) { session_close(session); }

static bool uses_builtin_math(const Target *target) {
  return flags_ask_for_builtin_math(target->flags, target->flag_count);
}

const Backend vulkan_backend = {
    .name = "vulkan",
    .open = vulkan_open,
    .compile = vulkan_compile,
    .close = vulkan_close,
    .uses_builtin_math = uses_builtin_math,
    .execute_step = vulkan_execute_step,
    .finish_steps = vulkan_finish_steps,
};
