// What a job has done so far: a folder with a small record for its start, and for each task a
// record and the footprint of its tools.
//
// A stale result must never be reused. So the folder's name is a digest of the job's configuration
// and options, and a task's files are named by its artifact, platform and environment. A result is
// reused only if no file in its footprint has changed. Unless the run id is given, a job that
// started over 12 hours ago is not resumed, and neither is a pre-merge run, which may have tested
// another change.
#include "nightly/job/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tank/os/file.h"

#define RESUME_WITHIN_MS (12 * HOUR_MS)
#define KEEP_FOR_SECONDS (7 * DAY_MS / 1000)

static const char *short_digest(Arena *arena, const char *text) {
  return arena_strndup(arena, digest_of(bytes_of_string(text)).hex, 15);
}

static const char *job_key(const Job *job) {
  const Record *record = job->record;
  struct stat program = {0};
  stat("/proc/self/exe", &program);
  return short_digest(
      job->arena,
      arena_printf(job->arena, "%s %d %s\n%s\n%lld/%lld %s %lld", job->config->digest.hex,
                   job->config->mode, job->options->run_id ?: "", record->baseline ?: "",
                   (long long)record->shard, (long long)record->shard_count,
                   json_format(job->arena,
                               json_in_arena(job->arena,
                                             json_pack("[Os?]", record->labels, record->snapshot)),
                               JSON_SORT_KEYS),
                   (long long)program.st_mtime));
}

#define RECORD ".json.gz"
#define FOOTPRINT ".footprint"

static const char *task_path(const Job *job, const Task *task, const char *extension) {
  const Platform *platform = &task->target_state->platform;
  const TargetConfig *config = task->target_state->config;
  const char *key =
      arena_printf(job->arena, "%s\n%s\n%s\n%s\n%s\n%s %d", task->model->entry.digest.hex,
                   config->name, platform->device, platform->driver, platform->build,
                   job->environment_digest, !config->target.cache_directory);
  return arena_printf(job->arena, "%s/%s%s", job->journal, short_digest(job->arena, key),
                      extension);
}

// Waits until the same job is not running. Each job locks its own byte of one shared file. Children
// do not inherit this kind of lock.
static Error *lock_job(const Job *job, const char *folder, const char *key) {
  const char *path = arena_printf(job->arena, "%s.lock", folder);
  int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) return error_from_errno("%s", path);
  arena_defer_close(job->arena, fd);
  struct flock byte = {.l_type = F_WRLCK, .l_start = strtoll(key, NULL, 16), .l_len = 1};
  if (fcntl(fd, F_SETLK, &byte) == 0) return NULL;
  if (errno == EAGAIN || errno == EACCES)
    progress_note(job->progress, "The same job is running on this tank; waiting for it to end");
  return fcntl(fd, F_SETLKW, &byte) == 0 ? NULL : error_from_errno("locking %s", path);
}

static bool read_record(const Job *job, const char *path, Record *out_record) {
  Error *err = record_read(job->arena, path, out_record);
  error_free(err);
  return !err;
}

// Why a task's saved results cannot be reused with the present tools, or NULL if they can.
static const char *find_tool_change(const Job *job, const Task *task) {
  int fd = open(task_path(job, task, FOOTPRINT), O_RDONLY | O_CLOEXEC);
  Arena *arena = arena_create();
  Footprint footprint = footprint_read(arena, fd);
  const char *changed = footprint_find_change(footprint.files), *change = NULL;
  if (footprint.incomplete_reason)
    change = arena_printf(job->arena, "a tool may have changed: %s", footprint.incomplete_reason);
  else if (changed)
    change = arena_printf(job->arena, "%s has changed", changed);
  arena_destroy(arena);
  if (fd >= 0) close(fd);
  return change;
}

static bool resume(Job *job, const char *start_path) {
  Record start, part;
  if (job->options->restarts || !read_record(job, start_path, &start)) return false;
  bool may_be_another =
      job->record->baseline || timestamp_now_ms() - start.started_ms > RESUME_WITHIN_MS;
  if (may_be_another && !job->options->run_id) return false;
  size_t done = 0;
  for (Task *task = job->tasks; task < job->tasks + job->task_count; task++) {
    if (task->model->fault || task->target_state->fault) continue;
    if (!read_record(job, task_path(job, task, RECORD), &part)) continue;
    const char *change = find_tool_change(job, task);
    if (change) {
      progress_note(job->progress, "%s on %s runs again, since %s", task->model->entry.name,
                    task->target_state->config->name, change);
      continue;
    }
    task->trials = part.trials;
    task->trial_count = part.trial_count;
    done++;
  }
  job->record->run_id = start.run_id;
  job->record->started_ms = start.started_ms;
  progress_note(job->progress, "Resuming %s, with %zu of %zu done (--restart starts afresh)",
                start.run_id, done, job->task_count);
  return true;
}

Error *journal_encode(const Job *job, const Task *task, Bytes *out_encoded) {
  Record part = {
      .run_id = job->record->run_id,
      .shard_count = 1,
      .started_ms = job->record->started_ms,
      .finished_ms = timestamp_now_ms(),
      .trials = task->trials,
      .trial_count = task->trial_count,
  };
  return record_encode(job->arena, &part, out_encoded);
}

Error *journal_open(Job *job) {
  const char *folder = path_join(job->arena, job->options->tank, "nightly/unfinished");
  const char *key = job_key(job);
  job->environment_digest = arena_printf(job->arena, "%s %s", footprint_hash_environment().hex,
                                         footprint_stamp("/proc/self/exe").hex);
  job->journal = path_join(job->arena, folder, key);
  const char *start_path = path_join(job->arena, job->journal, "start.json.gz");
  Error *err = directory_make(folder) ?: lock_job(job, folder, key);
  if (!err) err = directory_prune(job->arena, folder, KEEP_FOR_SECONDS);
  if (err || resume(job, start_path)) return err;

  Bytes encoded;
  return directory_remove(job->journal)
             ?: journal_encode(job, &(Task){0}, &encoded)
             ?: file_write(start_path, encoded);
}

// Without the cache, outside tools run untraced, at their own speed.
static bool is_traced(const Target *target) {
  return !target->backend->is_external || target->cache_directory;
}

// An earlier attempt's record is removed first, so that it cannot be paired with this attempt's
// footprint.
Error *journal_begin_task(const Job *job, const Task *task) {
  if (!is_traced(&task->target_state->config->target)) return NULL;
  // Opening a driver may connect to a display server. That does not make the footprint incomplete,
  // since the driver computes in our process.
  Footprint opening = task->target_state->footprint;
  if (opening.files) opening.incomplete_reason = NULL;
  return directory_remove(task_path(job, task, RECORD))
             ?: directory_remove(task_path(job, task, FOOTPRINT))
             ?: footprint_log_open() ?: footprint_log_add(&opening);
}

// A footprint that cannot be saved only keeps the task from being resumed.
void journal_end_task(const Job *job, const Task *task) {
  if (!footprint_log_is_open()) return;
  Footprint footprint = footprint_log_read(job->arena);
  int fd = open(task_path(job, task, FOOTPRINT), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0) return;
  error_free(footprint_write(fd, &footprint));
  close(fd);
}

// An infra result is not saved, so that a resumed job tries again. An outside tool that is stopped
// at the time limit leaves no footprint.
static bool is_worth_keeping(const Task *task, const Trial *trial) {
  const Target *target = &task->target_state->config->target;
  return is_traced(target) && trial->outcome != OUTCOME_INFRA &&
         !(trial->result.status == STATUS_TIMEOUT && target->backend->is_external);
}

void journal_add(Job *job, const Task *task, Bytes encoded) {
  for (size_t i = 0; i < task->trial_count; i++)
    if (!is_worth_keeping(task, &task->trials[i])) return;
  job_note_fault(job, file_write(task_path(job, task, RECORD), encoded));
}

void journal_discard(Job *job) { job_note_fault(job, directory_remove(job->journal)); }
