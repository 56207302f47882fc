// A command buffer cannot branch. So each job of the plan is one command buffer, and the host goes
// round the loops: it submits their jobs again, and reads a loop's condition back before each step.
#include <stdlib.h>
#include <string.h>

#include "runner/player/player.h"

enum { MAX_QUEUED_JOBS = 256 };  // A driver keeps memory for each until it has run.

static bool includes_loop(const Recording *recording, const PlanLoop *loop) {
  return recording->first <= loop->first && loop->end <= recording->end;
}

static size_t end_of_job(const Recording *recording, size_t first) {
  size_t end = first + 1;
  while (end < recording->end && !recording->player->plan->dispatches[end].starts_job) end++;
  return end;
}

// Its place among the parts of all the recording's dispatches.
static uint32_t first_part(const Recording *recording, size_t dispatch) {
  return recording->parts_before[dispatch - recording->first];
}

static uint32_t queries_per_part(const Recording *recording) {
  return recording->query_kind == QUERY_TIME ? 2 : 1;
}

static uint32_t first_query(const Recording *recording, size_t dispatch) {
  return first_part(recording, dispatch) * queries_per_part(recording);
}

// ---- Recording

static VkResult create_queries(Recording *recording) {
  bool counts = recording->query_kind == QUERY_INVOCATIONS;
  VkQueryPoolCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
      .queryType = counts ? VK_QUERY_TYPE_PIPELINE_STATISTICS : VK_QUERY_TYPE_TIMESTAMP,
      .queryCount = first_query(recording, recording->end),
      .pipelineStatistics =
          counts ? VK_QUERY_PIPELINE_STATISTIC_COMPUTE_SHADER_INVOCATIONS_BIT : 0};
  if (recording->query_kind == QUERY_NONE || !info.queryCount) return VK_SUCCESS;
  return vkCreateQueryPool(recording->player->device->handle, &info, NULL, &recording->queries);
}

static void record_measured(const Recording *recording, VkCommandBuffer commands, size_t index,
                            uint32_t part) {
  const PlanDispatch *dispatch = &recording->player->plan->dispatches[index];
  bool times = recording->query_kind == QUERY_TIME,
       counts = recording->query_kind == QUERY_INVOCATIONS;
  VkQueryPool queries = recording->queries;
  uint32_t query = first_query(recording, index) + part * queries_per_part(recording);
  if (times || dispatch->must_wait) commands_barrier(commands);
  if (times) vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, query);
  if (counts) vkCmdBeginQuery(commands, queries, query, 0);
  player_record_dispatch(recording->player, commands, index, part);
  if (counts) vkCmdEndQuery(commands, queries, query);
  if (times)
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, query + 1);
}

// What one command buffer does. It may lack the copies, or the dispatches.
typedef struct {
  const Copy *before;
  size_t before_count;
  size_t first, end;
  const Copy *after;
  size_t after_count;
  uint32_t part;  // Of a dispatch that has several, and is then the only one.
} Job;

static VkResult record_job(const Recording *recording, Job job, VkCommandBuffer *out_commands) {
  VK_TRY(commands_begin(recording->player->device, recording->player->plan->loop_count > 0,
                        out_commands));
  VkCommandBuffer commands = *out_commands;
  if (recording->queries && job.first < job.end && !job.part)
    vkCmdResetQueryPool(commands, recording->queries, first_query(recording, job.first),
                        first_query(recording, job.end) - first_query(recording, job.first));
  for (size_t i = 0; i < job.before_count; i++) commands_copy(commands, job.before[i]);
  if (job.before_count) commands_barrier(commands);
  for (size_t i = job.first; i < job.end; i++) record_measured(recording, commands, i, job.part);
  if (job.after_count) commands_barrier(commands);
  for (size_t i = 0; i < job.after_count; i++) commands_copy(commands, job.after[i]);
  return commands_end(commands);
}

static VkResult record_test(Recording *recording, size_t loop) {
  const Player *player = recording->player;
  if (!recording->condition.buffer)
    VK_TRY(region_create(player->device, MEMORY_READBACK, sizeof(uint32_t), &recording->condition));
  Copy copy = {player->buffers[player->plan->loops[loop].condition], recording->condition,
               sizeof(uint32_t)};
  return record_job(recording, (Job){.after = &copy, .after_count = 1}, &recording->tests[loop]);
}

// Without loops, the copies go into the first and the last job, which saves two submissions.
VkResult recording_open(Recording *recording) {
  const Plan *plan = recording->player->plan;
  size_t count = recording->end - recording->first;
  uint32_t *before = recording->parts_before = calloc(count + 1, sizeof(uint32_t));
  if (!before) return VK_ERROR_OUT_OF_HOST_MEMORY;
  for (size_t i = 0; i < count; i++)
    before[i + 1] = before[i] + plan->dispatches[recording->first + i].part_count;
  recording->jobs = calloc(before[count] + 1, sizeof(VkCommandBuffer));
  recording->tests = calloc(plan->loop_count + 1, sizeof(VkCommandBuffer));
  recording->runs = calloc(count + 1, sizeof(uint64_t));
  if (!recording->jobs || !recording->tests || !recording->runs) return VK_ERROR_OUT_OF_HOST_MEMORY;
  VK_TRY(create_queries(recording));

  bool copies_apart = count == 0;
  for (size_t i = 0; i < plan->loop_count; i++) {
    if (!includes_loop(recording, &plan->loops[i])) continue;
    copies_apart = true;
    if (plan->loops[i].steps < 0) VK_TRY(record_test(recording, i));
  }
  Job copies = {.before = recording->before, .before_count = recording->before_count};
  if (copies_apart) VK_TRY(record_job(recording, copies, &recording->prologue));
  copies = (Job){.after = recording->after, .after_count = recording->after_count};
  if (copies_apart) VK_TRY(record_job(recording, copies, &recording->epilogue));

  for (size_t first = recording->first, end; first < recording->end; first = end) {
    end = end_of_job(recording, first);
    for (uint32_t part = 0, last = plan->dispatches[first].part_count - 1; part <= last; part++) {
      Job job = {recording->before, 0, first, end, recording->after, 0, part};
      if (!copies_apart && first == recording->first && part == 0)
        job.before_count = recording->before_count;
      if (!copies_apart && end == recording->end && part == last)
        job.after_count = recording->after_count;
      VK_TRY(record_job(recording, job, &recording->jobs[first_part(recording, first) + part]));
    }
  }
  return VK_SUCCESS;
}

void recording_close(Recording *recording) {
  const Device *device = recording->player->device;
  for (size_t i = 0; recording->jobs && i < first_part(recording, recording->end); i++)
    commands_destroy(device, recording->jobs[i]);
  for (size_t i = 0; recording->tests && i < recording->player->plan->loop_count; i++)
    commands_destroy(device, recording->tests[i]);
  commands_destroy(device, recording->prologue);
  commands_destroy(device, recording->epilogue);
  region_destroy(device, recording->condition);
  vkDestroyQueryPool(device->handle, recording->queries, NULL);
  free(recording->parts_before);
  free(recording->jobs);
  free(recording->tests);
  free(recording->runs);
}

// ---- Playing

typedef struct {
  Recording *recording;
  VkCommandBuffer held;  // The latest job. It is submitted once we know whether to wait for it.
  size_t queued_count;
} Playing;

static VkResult submit_held(Playing *playing, bool waits) {
  VkCommandBuffer held = playing->held;
  if (!held) return VK_SUCCESS;
  waits |= ++playing->queued_count == MAX_QUEUED_JOBS;
  playing->queued_count = waits ? 0 : playing->queued_count;
  playing->held = VK_NULL_HANDLE;
  return commands_submit(playing->recording->player->device, held, waits);
}

static VkResult enqueue(Playing *playing, VkCommandBuffer commands) {
  if (!commands) return VK_SUCCESS;
  VK_TRY(submit_held(playing, false));
  playing->held = commands;
  return VK_SUCCESS;
}

static VkResult play_range(Playing *playing, size_t first, size_t end, size_t next_loop);

static VkResult play_loop(Playing *playing, size_t index) {
  const Recording *recording = playing->recording;
  const PlanLoop *loop = &recording->player->plan->loops[index];
  for (int64_t step = 0; step != loop->steps; step++) {
    if (loop->steps < 0) {
      // A device that does nothing must not keep the loop going.
      uint32_t *holds = (uint32_t *)recording->condition.mapped;
      *holds = 0;
      VK_TRY(region_flush(recording->player->device, recording->condition));
      VK_TRY(enqueue(playing, recording->tests[index]));
      VK_TRY(submit_held(playing, true));
      VK_TRY(region_invalidate(recording->player->device, recording->condition));
      if (!*holds || *holds == POISON) break;
    }
    VK_TRY(play_range(playing, loop->first, loop->end, index + 1));
  }
  return VK_SUCCESS;
}

// Only the loops from number `next_loop` on count.
static VkResult play_range(Playing *playing, size_t first, size_t end, size_t next_loop) {
  Recording *recording = playing->recording;
  const Plan *plan = recording->player->plan;
  while (first < end) {
    while (next_loop < plan->loop_count && plan->loops[next_loop].first < first) next_loop++;
    if (next_loop < plan->loop_count && plan->loops[next_loop].first == first) {
      VK_TRY(play_loop(playing, next_loop));
      first = plan->loops[next_loop].end;
      continue;
    }
    for (uint32_t i = first_part(recording, first); i < first_part(recording, first + 1); i++)
      VK_TRY(enqueue(playing, recording->jobs[i]));
    for (size_t job_end = end_of_job(recording, first); first < job_end; first++)
      recording->runs[first - recording->first]++;
  }
  return VK_SUCCESS;
}

// Calls `sync` for each allocation that the copies write to. Those that share one stand together.
static VkResult sync_targets(const Recording *recording, VkResult (*sync)(const Device *, Region)) {
  const Copy *lists[] = {recording->before, recording->after};
  size_t counts[] = {recording->before_count, recording->after_count};
  for (size_t k = 0; k < 2; k++)
    for (size_t i = 0; i < counts[k]; i++)
      if (!i || lists[k][i].to.memory != lists[k][i - 1].to.memory)
        VK_TRY(sync(recording->player->device, lists[k][i].to));
  return VK_SUCCESS;
}

VkResult recording_play(Recording *recording) {
  Playing playing = {.recording = recording};
  memset(recording->runs, 0, (recording->end - recording->first) * sizeof(uint64_t));
  VK_TRY(sync_targets(recording, region_flush));  // The host may have poisoned them.
  VK_TRY(enqueue(&playing, recording->prologue));
  VK_TRY(play_range(&playing, recording->first, recording->end, 0));
  VK_TRY(enqueue(&playing, recording->epilogue));
  VK_TRY(submit_held(&playing, true));
  return sync_targets(recording, region_invalidate);
}

VkResult recording_measure(const Recording *recording, size_t dispatch, uint64_t out_values[2]) {
  uint32_t first = first_query(recording, dispatch);
  uint32_t count = first_query(recording, dispatch + 1) - first;
  uint64_t values[count];
  VK_TRY(vkGetQueryPoolResults(recording->player->device->handle, recording->queries, first, count,
                               sizeof values, values, sizeof *values, VK_QUERY_RESULT_64_BIT));
  out_values[0] = values[0];
  out_values[1] = values[count - 1];
  for (uint32_t i = 1; recording->query_kind == QUERY_INVOCATIONS && i < count; i++)
    out_values[0] += values[i];
  return VK_SUCCESS;
}
