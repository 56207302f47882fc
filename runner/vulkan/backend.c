// Runs an executable: once on poisoned memory with the device counting invocations, then again for
// each timing sample, and once more, a dispatch at a time between timestamps, for a profile.
// To check the kernels, it runs a last time, and stops after each dispatch.
#include "runner/vulkan/backend.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/vulkan/check.h"
#include "runner/vulkan/choose_target.h"
#include "runner/vulkan/shader_report.h"
#include "tank/os/clock.h"

static Error *play_once(Arena *scratch, const VulkanExecutable *executable, Measure measure,
                        Recording **out_recording) {
  Recording draft = executable_inference(executable);
  draft.measure = measure;
  return open_recording(scratch, draft, out_recording) ?: play_recording(*out_recording);
}

// A query that the driver leaves unanswered costs a figure, and not the verdict.
static Error *read_measure(const Recording *recording, size_t dispatch, uint64_t out_values[2],
                           bool *out_is_known) {
  VkResult result = recording_measure(recording, dispatch, out_values);
  *out_is_known = result == VK_SUCCESS;
  return result == VK_NOT_READY ? NULL : vulkan_error(result, "reading queries");
}

static void add_count(Arena *arena, KernelCounts *counts, KernelCount more) {
  size_t at = 0;
  while (at < counts->count && strcmp(counts->items[at].name, more.name) != 0) at++;
  if (at == counts->count) {
    *ARENA_PUSH(arena, counts->items, counts->count) = more;
  } else {
    counts->items[at].dispatches += more.dispatches;
    int64_t *total = &counts->items[at].invocations;
    *total = *total < 0 || more.invocations < 0 ? -1 : *total + more.invocations;
  }
}

static void count_dispatch(Arena *arena, const PlanDispatch *dispatch, uint64_t runs,
                           int64_t invocations, Execution *execution) {
  execution->dispatches += (int64_t)runs;
  add_count(arena, &execution->kinds, (KernelCount){dispatch->kind, runs, invocations});
  add_count(arena, &execution->forms, (KernelCount){dispatch->form, runs, invocations});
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
    Error *err = recording->measure == MEASURE_INVOCATIONS
                     ? read_measure(recording, i, invocations, &is_known)
                     : NULL;
    if (err) return err;
    int64_t total = is_known ? (int64_t)(invocations[0] * runs) : -1;
    count_dispatch(arena, &plan->dispatches[i], runs, total, execution);
  }
  return NULL;
}

static Error *run_first(const VulkanSession *session, const VulkanExecutable *executable,
                        Arena *scratch, Arena *arena, Execution *execution) {
  bool can_count = executable->device->adapter->features.pipelineStatisticsQuery;
  Recording *recording;
  Error *err;
  if ((err = executable_reset(executable)) ||
      (err = play_once(scratch, executable, can_count ? MEASURE_INVOCATIONS : MEASURE_NOTHING,
                       &recording)) ||
      (err = session_collect(session, executable, arena, &execution->outputs)))
    return err;
  execution->output_count = executable->player.plan->output_count;
  execution->device_bytes = executable->device_bytes;
  return count_kernels(arena, recording, execution);
}

static Error *take_samples(const VulkanExecutable *executable, const Inference *inference,
                           Arena *scratch, double *out_samples_ms) {
  Recording *recording;
  Error *err = open_recording(scratch, executable_inference(executable), &recording)
                   ?: executable_reset(executable);
  for (size_t i = 0; !err && i < inference->repeat; i++) {
    Arena *sample = arena_create();
    Tensor *outputs;
    double start_ms = clock_now_ms();
    executable_stage(executable, inference->inputs);
    err = play_recording(recording) ?: executable_collect(executable, sample, &outputs);
    out_samples_ms[i] = clock_now_ms() - start_ms;
    arena_destroy(sample);
  }
  return err;
}

// A dispatch in a loop gets the time of its last step, times the number of steps.
static Error *take_profile(const VulkanExecutable *executable, Arena *scratch, Arena *arena,
                           Execution *execution) {
  const Adapter *adapter = executable->device->adapter;
  const Plan *plan = executable->player.plan;
  if (!adapter->timestamp_bits)
    return error_new(ERROR_UNSUPPORTED, "the device has no timestamps to profile with");
  uint64_t mask = UINT64_MAX >> (64 - adapter->timestamp_bits), origin = 0, ticks[2];
  double tick_ms = adapter->properties.limits.timestampPeriod / 1e6;
  Recording *recording;
  Error *err = play_once(scratch, executable, MEASURE_TIME, &recording);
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

static Error *run_check(VulkanSession *session, const VulkanExecutable *executable,
                        const Tensor *inputs, Arena *arena, Execution *execution) {
  Probe *probe = NULL;
  Error *err = probe_attach(session, executable, inputs, &probe)
                   ?: check_kernels(arena, probe, execution->outputs, &execution->kernel_check);
  probe_close(probe);
  return err;
}

static Error *vulkan_compile(Session *opaque, const Inference *inference, Arena *arena,
                             Executable **out_executable, Execution *execution) {
  VulkanSession *session = opaque;
  VulkanExecutable *executable = NULL;
  double start_ms = clock_now_ms();
  Error *err = session_compile(session, arena, inference->inputs, &executable);
  execution->compile_ms = session->open_ms + clock_now_ms() - start_ms;
  session->open_ms = 0;
  if (err) return err;
  execution->shaders = shaders_report(arena, &executable->player);
  execution->shader_count = executable->player.plan->shader_count;
  if (session->target->compiles_only) count_planned(arena, executable->player.plan, execution);
  *out_executable = executable;
  return NULL;
}

static Error *vulkan_execute(Session *opaque, Executable *executable, const Inference *inference,
                             Arena *arena, Execution *execution) {
  VulkanSession *session = opaque;
  Arena *scratch = arena_create();
  execution->samples_ms = arena_alloc(arena, inference->repeat, sizeof(double));
  execution->sample_count = inference->repeat;
  executable_stage(executable, inference->inputs);
  Error *err = run_first(session, executable, scratch, arena, execution);
  if (!err && inference->repeat)
    err = take_samples(executable, inference, scratch, execution->samples_ms)
              ?: session_collect(session, executable, arena, &execution->timed_outputs);
  if (!err && session->target->profile) err = take_profile(executable, scratch, arena, execution);
  if (!err && session->target->checks_kernels)
    err = run_check(session, executable, inference->inputs, arena, execution);
  arena_destroy(scratch);
  return err;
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

const Backend vulkan_backend = {"vulkan",       vulkan_open,
                                vulkan_compile, vulkan_execute,
                                vulkan_close,   .uses_builtin_math = uses_builtin_math};
