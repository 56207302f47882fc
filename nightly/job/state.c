#include "nightly/job/state.h"

static void release_error(void *err) { error_free(err); }

const Error *job_keep_error(Job *job, Error *err) {
  if (err) arena_defer(job->arena, release_error, err);
  return err;
}

const Error *job_note_fault(Job *job, Error *err) {
  if (err) *ARENA_PUSH(job->arena, job->summary.faults, job->summary.fault_count) = err;
  return job_keep_error(job, err);
}
