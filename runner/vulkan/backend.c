// Runs an executable: once on poisoned memory with the device counting invocations, then again for
// each timing sample, and once more, a dispatch at a time between timestamps, for a profile.
// To check the kernels, it runs a last time, and stops after each dispatch.
#include "runner/vulkan/backend.h"

#include <string.h>

#include "runner/vulkan/check.h"
#include "runner/vulkan/session.h"
#include "tank/os/clock.h"

typedef enum { PASS_CHECKED, PASS_TIMED, PASS_PROFILED } PassKind;

typedef struct {
  PassKind kind;
  VkCommandBuffer commands;  // Being recorded.
  VkCommandBuffer *jobs;
  size_t job_count;
  VkQueryPool queries;  // Null if the pass asks nothing, or the device cannot answer.
  uint32_t query_count;
} Pass;

static Error *create_queries(Arena *arena, const Executable *executable, Pass *pass) {
  const Device *device = executable->device;
  bool counts = pass->kind == PASS_CHECKED && device->adapter->features.pipelineStatisticsQuery;
  if (pass->kind == PASS_PROFILED && !device->adapter->timestamp_bits)
    return error_new(ERROR_UNSUPPORTED, "the device has no timestamps to profile with");
  pass->query_count =
      (uint32_t)executable->plan->dispatch_count * (pass->kind == PASS_PROFILED ? 2 : counts);
  if (!pass->query_count) return NULL;
  VkQueryPoolCreateInfo info = {
      VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
      .queryType = counts ? VK_QUERY_TYPE_PIPELINE_STATISTICS : VK_QUERY_TYPE_TIMESTAMP,
      .queryCount = pass->query_count,
      .pipelineStatistics = counts ? VK_QUERY_PIPELINE_STATISTIC_COMPUTE_SHADER_INVOCATIONS_BIT : 0,
  };
  Error *err = vulkan_error(vkCreateQueryPool(device->handle, &info, NULL, &pass->queries),
                            "making a query pool");
  if (!err) DEVICE_DEFER(arena, device, vkDestroyQueryPool, pass->queries);
  return err;
}

static void record_dispatch(const Executable *executable, const Pass *pass, uint32_t index) {
  VkCommandBuffer commands = pass->commands;
  bool is_profiled = pass->kind == PASS_PROFILED, is_counted = pass->queries && !is_profiled;
  if (is_profiled || executable->plan->dispatches[index].must_wait) commands_barrier(commands);
  if (is_profiled)
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pass->queries, 2 * index);
  if (is_counted) vkCmdBeginQuery(commands, pass->queries, index, 0);
  executable_record_dispatch(executable, commands, index);
  if (is_counted) vkCmdEndQuery(commands, pass->queries, index);
  if (is_profiled)
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pass->queries,
                        2 * index + 1);
}

static Error *end_job(Arena *arena, Pass *pass) {
  *ARENA_PUSH(arena, pass->jobs, pass->job_count) = pass->commands;
  return commands_end(pass->commands);
}

static Error *record(Arena *arena, const Executable *executable, Pass *pass) {
  Error *err;
  if ((err = create_queries(arena, executable, pass))) return err;
  if ((err = commands_begin(arena, executable->device, &pass->commands))) return err;
  if (pass->queries) vkCmdResetQueryPool(pass->commands, pass->queries, 0, pass->query_count);
  if (pass->kind == PASS_CHECKED) executable_record_reset(executable, pass->commands);
  executable_record_uploads(executable, pass->commands);
  for (uint32_t i = 0; i < executable->plan->dispatch_count; i++) {
    if (executable->plan->dispatches[i].starts_job &&
        ((err = end_job(arena, pass)) ||
         (err = commands_begin(arena, executable->device, &pass->commands))))
      return err;
    record_dispatch(executable, pass, i);
  }
  executable_record_readbacks(executable, pass->commands);
  return end_job(arena, pass);
}

// Records a pass, runs it, and gives the answers to its queries, if it has any.
static Error *run_once(Arena *arena, const Executable *executable, PassKind kind,
                       uint64_t **out_answers) {
  Pass pass = {kind};
  Error *err = record(arena, executable, &pass);
  if (!err) err = commands_run(executable->device, pass.jobs, pass.job_count);
  if (err || !pass.queries) return err;
  *out_answers = arena_alloc(arena, pass.query_count, sizeof(uint64_t));
  return vulkan_error(
      vkGetQueryPoolResults(executable->device->handle, pass.queries, 0, pass.query_count,
                            pass.query_count * sizeof(uint64_t), *out_answers, sizeof(uint64_t),
                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "reading queries");
}

static void count_kernels(Arena *arena, const Plan *plan, const uint64_t *invocations,
                          Execution *execution) {
  execution->dispatches = (int64_t)plan->dispatch_count;
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const char *kind = plan->dispatches[i].instances[0]->kind;
    size_t at = 0;
    while (at < execution->kernel_count && strcmp(execution->kernels[at].kind, kind) != 0) at++;
    if (at == execution->kernel_count)
      *ARENA_PUSH(arena, execution->kernels, execution->kernel_count) =
          (KernelCount){kind, 0, invocations ? 0 : -1};
    execution->kernels[at].dispatches++;
    if (invocations) execution->kernels[at].invocations += (int64_t)invocations[i];
  }
}

static Error *poison_again(Arena *scratch, const Executable *executable) {
  VkCommandBuffer commands;
  Error *err = commands_begin(scratch, executable->device, &commands);
  if (err) return err;
  executable_record_reset(executable, commands);
  return commands_finish(executable->device, commands);
}

static Error *take_samples(Arena *scratch, const Executable *executable, const Tensor *inputs,
                           Execution *execution) {
  Pass pass = {PASS_TIMED};
  Error *err = record(scratch, executable, &pass);
  if (!err) err = poison_again(scratch, executable);
  for (size_t i = 0; !err && i < execution->sample_count; i++) {
    Arena *sample = arena_create();
    Tensor *outputs;
    double start_ms = clock_now_ms();
    executable_stage(executable, inputs);
    err = commands_run(executable->device, pass.jobs, pass.job_count);
    if (!err) err = executable_collect(executable, sample, &outputs);
    execution->samples_ms[i] = clock_now_ms() - start_ms;
    arena_destroy(sample);
  }
  return err;
}

static Error *take_profile(Arena *scratch, const Executable *executable, Arena *arena,
                           Execution *execution) {
  const Adapter *adapter = executable->device->adapter;
  uint64_t *ticks = NULL;
  Error *err = run_once(scratch, executable, PASS_PROFILED, &ticks);
  if (err || !ticks) return err;
  uint64_t mask = UINT64_MAX >> (64 - adapter->timestamp_bits);
  double tick_ms = adapter->properties.limits.timestampPeriod / 1e6;
  for (size_t i = 0; i < executable->plan->dispatch_count; i++) {
    const Dispatch *dispatch = &executable->plan->dispatches[i];
    *ARENA_PUSH(arena, execution->profile, execution->profile_count) =
        (KernelTime){dispatch_name(arena, dispatch), dispatch->instances[0]->kind,
                     (double)((ticks[2 * i] - ticks[0]) & mask) * tick_ms,
                     (double)((ticks[2 * i + 1] - ticks[2 * i]) & mask) * tick_ms};
  }
  return NULL;
}

static Error *run_check(VulkanSession *session, Executable *executable, const Tensor *inputs,
                        Arena *arena, Execution *execution) {
  Probe *probe = NULL;
  Error *err = probe_attach(session, executable, inputs, &probe);
  if (!err) err = check_kernels(arena, probe, execution->outputs, &execution->kernel_check);
  probe_close(probe);
  return err;
}

static Error *vulkan_run(Session *opaque, const Tensor *inputs, size_t repeat, Arena *arena,
                         Execution *out_execution) {
  VulkanSession *session = opaque;
  Execution execution = {.samples_ms = arena_alloc(arena, repeat, sizeof(double)),
                         .sample_count = repeat};
  Arena *scratch = arena_create();
  Executable *executable;
  uint64_t *invocations = NULL;
  double start_ms = clock_now_ms();
  Error *err;

  if ((err = session_compile(session, scratch, inputs, &executable))) goto done;
  execution.compile_ms = session->open_ms + clock_now_ms() - start_ms;
  session->open_ms = 0;
  executable_stage(executable, inputs);
  if ((err = run_once(scratch, executable, PASS_CHECKED, &invocations))) goto done;
  if ((err = session_collect(session, executable, arena, &execution.outputs))) goto done;
  execution.output_count = executable->plan->program->outputs.count;
  execution.device_bytes = executable->device_bytes;
  count_kernels(arena, executable->plan, invocations, &execution);
  if (repeat && (err = take_samples(scratch, executable, inputs, &execution))) goto done;
  if (repeat && (err = session_collect(session, executable, arena, &execution.timed_outputs)))
    goto done;
  if (session->target->profile && (err = take_profile(scratch, executable, arena, &execution)))
    goto done;
  if (session->target->checks_kernels &&
      (err = run_check(session, executable, inputs, arena, &execution)))
    goto done;
  *out_execution = execution;
done:
  arena_destroy(scratch);
  return err;
}

static Error *vulkan_open(const Artifact *artifact, const Target *target, Session **out_session,
                          Platform *out_platform) {
  VulkanSession *session = NULL;
  Error *err = session_open(artifact, target, &session, out_platform);
  if (!err) *out_session = session;
  return err;
}

static void vulkan_close(Session *session) { session_close(session); }

const Backend vulkan_backend = {"vulkan", vulkan_open, vulkan_run, vulkan_close};
