#include "nightly/job/diagnose.h"

#include <math.h>
#include <stdlib.h>

#include "nightly/history/results.h"
#include "runner/symptom.h"
#include "runner/triage/triage.h"
#include "tank/os/clock.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

// With many failures, it is better to finish a few than to start them all.
#define LEAST_SHARE_MS 60e3

typedef struct {
  const Task *task;
  size_t index;  // Of its trial, and of the artifact's case.
  size_t rank;   // Its position among the task's new failures.
} Failure;

// What triage has found on one target so far.
typedef struct {
  json_t *causes;         // An array of the findings that were the first to have their cause.
  const Result *refused;  // A failure that triage could not work on. Others like it are skipped.
} TargetTriage;

static int by_rank(const void *a, const void *b) {
  const Failure *x = a, *y = b;
  if (x->rank != y->rank) return x->rank < y->rank ? -1 : 1;
  return (x->task > y->task) - (x->task < y->task);
}

// Lists the first failing case of each model and target before any second one, since cases of one
// model often fail for the same reason.
static Error *list_failures(Job *job, Failure **out_failures, size_t *out_count) {
  Results *results = NULL;
  Error *err = results_open(job->options->tank, &results);
  for (const Task *task = job->tasks; !err && task < job->tasks + job->task_count; task++) {
    if (task->target_state->config->target.compiles_only) continue;  // Triage has to run it.
    for (size_t i = 0, rank = 0; !err && !task->model->fault && i < task->trial_count; i++) {
      const Trial *trial = &task->trials[i];
      bool is_new = false;
      if (status_is_failure(trial->result.status) && *trial->result.case_name)
        err = results_is_new_failure(results, job->options->baseline, trial, &is_new);
      if (is_new) *ARENA_PUSH(job->arena, *out_failures, *out_count) = (Failure){task, i, rank++};
    }
  }
  results_close(results);
  if (*out_count) qsort(*out_failures, *out_count, sizeof(Failure), by_rank);
  return err;
}

// For a failure that the budget left without any findings.
static void mark_incomplete(Job *job, const Failure *failure) {
  failure->task->trials[failure->index].triage =
      json_in_arena(job->arena, json_pack("{sb}", "complete", false));
}

static Error *diagnose(Job *job, Arena *arena, const Failure *failure, double budget_ms,
                       json_t *causes) {
  Trial *trial = &failure->task->trials[failure->index];
  const TargetConfig *config = failure->task->target_state->config;
  Target target = config->target;
  target.profile = false;
  Artifact artifact;
  const char *folder;
  Error *err;
  if ((err = store_load(job->store, arena, &failure->task->model->entry, &artifact)) ||
      (err = process_make_scratch(arena, &folder)))
    return err;
  TriageRequest request = {
      .run = {&artifact, &target, &artifact.cases[failure->index], 1,
              .timeout_ms = config->timeout_ms, .override = config->override},
      .reproducer_directory = folder,
      .budget_ms = budget_ms,
      .earlier = causes,
  };
  err = triage_run(job->arena, &request, &trial->triage);
  if (error_is(err, ERROR_TIMEOUT)) mark_incomplete(job, failure);
  if (err) return err;
  if (json_is_null(json_object_get(trial->triage, "reproducer"))) return NULL;
  // The folder is temporary, so its path is useless.
  json_object_set_new(trial->triage, "reproducer", json_null());
  if ((err = trial_attach_reproducer(job->arena, trial, folder))) return err;
  if (json_is_string(json_object_get(trial->triage, "cause")))
    json_array_append(causes, trial->triage);
  return NULL;
}

void diagnose_failures(Job *job) {
  double deadline_ms = clock_now_ms() + job->config->triage_ms;
  Failure *failures = NULL;
  size_t count = 0;
  if (job->config->triage_ms > 0) job_note_fault(job, list_failures(job, &failures, &count));
  TargetTriage *by_target = arena_alloc(job->arena, job->config->target_count, sizeof *by_target);
  for (size_t i = 0; i < count; i++) {
    double left_ms = deadline_ms - clock_now_ms();
    if (left_ms <= 0) {
      progress_note(job->progress, "No time is left to triage %zu more new failures", count - i);
      for (; i < count; i++) mark_incomplete(job, &failures[i]);
      return;
    }
    const Trial *trial = &failures[i].task->trials[failures[i].index];
    TargetTriage *found = &by_target[failures[i].task->target_state - job->target_states];
    if (found->refused && results_fail_alike(found->refused, &trial->result)) continue;
    if (!found->causes) found->causes = json_in_arena(job->arena, json_array());
    progress_note(job->progress, "Triaging %s, %s, on %s", trial->model, trial->result.case_name,
                  trial->target);
    Arena *arena = arena_create();
    double share_ms = fmin(left_ms, fmax(left_ms / (double)(count - i), LEAST_SHARE_MS));
    Error *err = diagnose(job, arena, &failures[i], share_ms, found->causes);
    bool is_of_target = error_is(err, ERROR_INPUT) || error_is(err, ERROR_ENVIRONMENT);
    if (is_of_target && trial->result.status != STATUS_MISMATCH) found->refused = &trial->result;
    if (err) progress_note(job->progress, "Triage stopped: %s", err->message);
    error_free(err);
    arena_destroy(arena);
  }
}
