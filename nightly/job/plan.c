#include "nightly/job/plan.h"

#include <string.h>

#include "nightly/job/models.h"
#include "nightly/job/shard.h"
#include "runner/backends/pin.h"
#include "runner/backends/tracer.h"
#include "runner/device_choice.h"

// Identical GPUs have the same name, and differ only in their indices. Unless both targets give an
// index, they are assumed to share a device.
static bool share_a_device(const TargetState *a, const TargetState *b) {
  if (a->fault || b->fault) return false;
  if (a->platform.is_cpu || b->platform.is_cpu) return a->platform.is_cpu == b->platform.is_cpu;
  long first = device_index(a->config->target.device),
       second = device_index(b->config->target.device);
  if (first >= 0 && second >= 0 && first != second) return false;
  return strcasecmp(a->platform.device, b->platform.device) == 0;
}

// Refuses a CPU that was chosen by index, since lavapipe takes a GPU's index when its driver fails
// to load.
static Error *identify(Arena *arena, const TargetConfig *config, Platform *platform) {
  Error *err = run_identify(arena, &config->target, config->timeout_ms, platform);
  if (err || !platform->is_cpu || device_index(config->target.device) < 0) return err;
  return error_new(ERROR_ENVIRONMENT,
                   "device %s is %s, which is no GPU; if that is meant, choose it by name",
                   config->target.device, platform->device);
}

// A failure to take the inventory does not stop the job. Its results then record no binaries.
static void describe_target(const Job *job, TargetState *target_state) {
  const TargetConfig *config = target_state->config;
  target_state->pinned = target_pin(job->arena, &config->target);
  if (target_state->fault) return;
  Error *err =
      inventory_take(job->arena, &config->target, config->timeout_ms, &target_state->inventory);
  if (err)
    progress_note(job->progress, "The binaries of %s are not recorded: %s", config->name,
                  err->message);
  error_free(err);
}

static void open_targets(Job *job) {
  size_t count = job->slot_count = job->config->target_count;
  job->summary.platforms = arena_alloc(job->arena, count, sizeof(Platform));
  for (size_t i = 0; i < count; i++) {
    TargetState *target_state = &job->target_states[i];
    const TargetConfig *config = target_state->config;
    Tracer *tracer = tracer_start(job->arena, NULL);
    Error *err = identify(job->arena, config, &target_state->platform);
    target_state->footprint = tracer_finish(tracer);
    err = error_wrap(err, "opening %s", config->name);
    target_state->fault =
        error_is(err, ERROR_INPUT) ? job_note_fault(job, err) : job_keep_error(job, err);
    job->summary.platforms[i] = target_state->platform;
    describe_target(job, target_state);

    target_state->slot = i;
    for (size_t k = 0; k < i; k++) {
      if (!share_a_device(target_state, &job->target_states[k])) continue;
      size_t joined = job->target_states[k].slot;
      for (size_t other = 0; other < i; other++)
        if (job->target_states[other].slot == joined) job->target_states[other].slot = i;
    }
  }
}

Error *plan_make(Job *job) {
  Arena *arena = job->arena;
  const Config *config = job->config;
  Record *record = job->record;
  bool **runs = arena_alloc(arena, config->target_count, sizeof *runs);
  int64_t *costs = arena_alloc(arena, job->model_count, sizeof *costs);
  Estimates estimates = shard_index_estimates(arena, config);
  job->target_states = arena_alloc(arena, config->target_count, sizeof *job->target_states);
  for (size_t k = 0; k < config->target_count; k++) {
    const TargetConfig *target = job->target_states[k].config = &config->targets[k];
    Error *err = models_match(arena, job->models, job->model_count, target->models, &runs[k]);
    if (err) return error_prefix(err, "target %s", target->name);
    for (size_t i = 0; i < job->model_count; i++)
      if (runs[k][i]) costs[i] += shard_estimate_ms(&estimates, &job->models[i].entry);
  }

  const int64_t *shards = shard_split(arena, costs, job->model_count, record->shard_count);
  for (size_t i = 0; i < job->model_count; i++) {
    Model *model = &job->models[i];
    if (costs[i] == 0) return error_new(ERROR_INPUT, "no target runs %s", model->entry.name);
    for (size_t k = 0; k < config->target_count; k++) {
      if (!runs[k][i]) continue;
      if (record->shard_count > 1)
        *ARENA_PUSH(arena, record->assignments, record->assignment_count) =
            (Assignment){model->entry.name, config->targets[k].name, shards[i]};
      if (shards[i] == record->shard)
        *ARENA_PUSH(arena, job->tasks, job->task_count) = (Task){model, &job->target_states[k]};
    }
  }
  open_targets(job);
  return NULL;
}

// The cases and platforms of other shards are not known here, so an entry that depends on them
// makes the answer false.
bool plan_skips_all(const Job *job) {
  Expectations known = job->config->expectations;
  for (const Expectation *entry = known.items; entry < known.items + known.count; entry++)
    if (entry->case_name && !entry->is_skipped) return false;
  for (size_t i = 0; i < job->record->assignment_count; i++) {
    const Assignment *work = &job->record->assignments[i];
    const TargetConfig *config = job->config->targets;
    while (strcmp(config->name, work->target) != 0) config++;
    Trial trial = {work->model, work->target, .backend = config->target.backend->name};
    trial.result.platform = job->summary.platforms[config - job->config->targets];
    const Expectation *entry = expectations_find(known, &trial);
    if (!entry || !entry->is_skipped) return false;
  }
  return true;
}
