#include "nightly/job/promote.h"

void promote_models(Job *job) {
  if (!job->summary.published || job->options->shard_count) return;
  Entries judged = {0};
  const Task *task = job->tasks, *end = job->tasks + job->task_count;
  while (task < end) {
    const Model *model = task->model;
    bool is_judged = !model->fault, has_run = false;
    for (; task < end && task->model == model; task++) {
      for (size_t i = 0; i < task->trial_count; i++) {
        if (outcome_info(task->trials[i].outcome)->fails_job) return;
        is_judged &= task->trials[i].outcome != OUTCOME_INFRA;
        has_run |= task->trials[i].outcome != OUTCOME_SKIPPED &&
                   !task->target_state->config->target.compiles_only;
      }
    }
    if (is_judged && has_run) *ARENA_PUSH(job->arena, judged.items, judged.count) = model->entry;
  }
  if (judged.count == 0) return;
  Digest snapshot;
  Error *err = remote_push(job->remote, job->store, judged, job->config->tag, &snapshot);
  if (!err) job->summary.promoted_count = judged.count;
  job_note_fault(job, error_wrap(err, "moving the tag %s", job->config->tag));
}
