// Runs a job's tasks. Each device has a slot, which runs one task at a time in a child process. The
// slots run in parallel, while another child fetches the models that have yet to run. This process
// only hands out work and waits. It loads and hashes each model once, for all its targets.
#include "nightly/job/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "nightly/job/journal.h"
#include "nightly/job/task.h"
#include "tank/os/process.h"

// A model with tasks to do.
typedef struct {
  Model *model;
  Task *tasks;
  size_t task_count;
  size_t unfinished_count;
  Arena *arena;  // Holds the artifact, while it is loaded.
  Artifact artifact;
} QueuedModel;

typedef struct {
  size_t next_model;  // The position in the queue from which this slot looks for its next task.
  size_t next_task;
  QueuedModel *queued;  // What it is running.
  Task *task;
} DeviceSlot;

typedef struct {
  Job *job;
  QueuedModel *queue;  // The smallest first, so that devices have work while the large ones arrive.
  size_t queue_length;
  size_t arrived_count;
  DeviceSlot *slots;
  Process **children;  // For each slot, and then the fetcher.
  size_t done_count;
} Schedule;

static int smallest_first(const void *a, const void *b) {
  const Model *x = ((const QueuedModel *)a)->model, *y = ((const QueuedModel *)b)->model;
  if (x->entry.size_bytes != y->entry.size_bytes)
    return x->entry.size_bytes < y->entry.size_bytes ? -1 : 1;
  return (x > y) - (x < y);
}

static void queue_models(Schedule *schedule) {
  Job *job = schedule->job;
  for (size_t i = 0; i < job->task_count;) {
    QueuedModel queued = {job->tasks[i].model, &job->tasks[i]};
    for (; i < job->task_count && job->tasks[i].model == queued.model; i++, queued.task_count++)
      queued.unfinished_count += !job->tasks[i].trials;
    schedule->done_count += queued.task_count - queued.unfinished_count;
    if (queued.unfinished_count)
      *ARENA_PUSH(job->arena, schedule->queue, schedule->queue_length) = queued;
  }
  if (schedule->queue)
    qsort(schedule->queue, schedule->queue_length, sizeof(QueuedModel), smallest_first);
}

// ---- Fetching

// Replies once for each model: with nothing, or with an error's code and message.
static Error *fetch_all(void *context, Channel *channel) {
  const Schedule *schedule = context;
  const Job *job = schedule->job;
  Remote *remote;
  RemoteOptions options = {job->config->plain_http, job->progress};
  Error *err = remote_open(job->arena, job->config->remote, options, &remote);
  for (size_t i = 0; !err && i < schedule->queue_length; i++) {
    Model *model = schedule->queue[i].model;
    Entries one = {&model->entry, 1};
    Error *fault =
        model->fault ? NULL : remote_fetch_entries(remote, job->store, one, FETCH_MISSING);
    uint8_t code = fault ? (uint8_t)fault->code : 0;
    Bytes parts[] = {{&code, 1}, bytes_of_string(fault ? fault->message : "")};
    err = channel_send(channel, parts, fault ? COUNT_OF(parts) : 0);
    error_free(fault);
  }
  return err;
}

// Damage fails the job. Any other failure to fetch or load a model is infra.
static void fail_model(Job *job, Model *model, Error *err) {
  model->fault = err->code == ERROR_DAMAGED
                     ? job_note_fault(job, err)
                     : job_keep_error(job, error_recode(err, ERROR_ENVIRONMENT));
}

static void fail_unfetched_models(Schedule *schedule, Error *err) {
  while (schedule->arrived_count < schedule->queue_length) {
    Model *model = schedule->queue[schedule->arrived_count++].model;
    if (!model->fault && err)
      fail_model(schedule->job, model, error_new(err->code, "fetching: %s", err->message));
  }
  error_free(err);
}

static void receive_from_fetcher(Schedule *schedule, Process **fetcher) {
  Job *job = schedule->job;
  ProcessReport report;
  Error *err = process_receive(*fetcher, job->arena, &report);
  if (!report.reply.data) {
    fail_unfetched_models(schedule, err);
    process_close(*fetcher);
    *fetcher = NULL;
    return;
  }
  Model *model = schedule->queue[schedule->arrived_count++].model;
  Bytes reply = report.reply;
  if (reply.size)
    fail_model(job, model, error_new(reply.data[0], "%.*s", (int)reply.size - 1, reply.data + 1));
}

static void load_model(Job *job, QueuedModel *queued) {
  Entry *entry = &queued->model->entry;
  queued->arena = arena_create();
  Error *err = store_load(job->store, queued->arena, entry, &queued->artifact);
  if (error_is(err, ERROR_DAMAGED) && job->record->snapshot) {
    progress_note(job->progress, "%s; fetching it again", job_keep_error(job, err)->message);
    err =
        remote_fetch_entries(job->remote, job->store, (Entries){entry, 1}, FETCH_MISSING_OR_DAMAGED)
            ?: store_load(job->store, queued->arena, entry, &queued->artifact);
  }
  if (err) fail_model(job, queued->model, err);
}

// ---- Running the tasks

typedef struct {
  const Job *job;
  const DeviceSlot *slot;
} TaskContext;

static Error *run_task(void *context, Channel *channel) {
  const TaskContext *running = context;
  Task *task = running->slot->task;
  Error *err = journal_begin_task(running->job, task);
  if (err) return err;
  task_run(running->job, &running->slot->queued->artifact, task);
  journal_end_task(running->job, task);
  Bytes encoded;
  return journal_encode(running->job, task, &encoded) ?: channel_send(channel, &encoded, 1);
}

static void finish_task(Schedule *schedule, QueuedModel *queued, const Task *task) {
  Job *job = schedule->job;
  int64_t counts[OUTCOME_COUNT] = {0};
  for (size_t i = 0; i < task->trial_count; i++) counts[task->trials[i].outcome]++;
  progress_note(job->progress, "[%zu/%zu] %s on %s: %s", ++schedule->done_count, job->task_count,
                task->model->entry.name, task->target_state->config->name,
                counts_describe(job->arena, counts));
  if (--queued->unfinished_count == 0) arena_destroy(queued->arena);
}

// False if the slot has no more tasks, or the next one's model is still being fetched.
static bool find_task(Schedule *schedule, size_t index) {
  DeviceSlot *slot = &schedule->slots[index];
  for (; slot->next_model < schedule->arrived_count; slot->next_model++, slot->next_task = 0) {
    slot->queued = &schedule->queue[slot->next_model];
    while (slot->next_task < slot->queued->task_count) {
      slot->task = &slot->queued->tasks[slot->next_task++];
      if (slot->task->target_state->slot == index && !slot->task->trials) return true;
    }
  }
  return false;
}

static void start_next_task(Schedule *schedule, size_t index) {
  Job *job = schedule->job;
  DeviceSlot *slot = &schedule->slots[index];
  while (!schedule->children[index] && find_task(schedule, index)) {
    const Error *fault = slot->queued->model->fault ?: slot->task->target_state->fault;
    if (!fault && !slot->queued->arena) load_model(job, slot->queued);
    fault = fault ?: slot->queued->model->fault
                  ?: job_keep_error(job, process_start(&(ProcessOptions){.shares_output = true}, run_task,
                                                       &(TaskContext){job, slot}, &schedule->children[index]));
    if (!fault) return;
    task_fail(job, fault, slot->task);
    finish_task(schedule, slot->queued, slot->task);
  }
}

static void receive_from_slot(Schedule *schedule, size_t index) {
  Job *job = schedule->job;
  DeviceSlot *slot = &schedule->slots[index];
  Task *task = slot->task;
  ProcessReport report;
  Record part;
  Error *err = process_receive(schedule->children[index], job->arena, &report)
                   ?: record_decode(job->arena, "a task's results", report.reply, &part);
  process_close(schedule->children[index]);
  schedule->children[index] = NULL;
  if (err) {
    task_fail(job, job_keep_error(job, err), task);
  } else {
    task->trials = part.trials;
    task->trial_count = part.trial_count;
    journal_add(job, task, report.reply);
  }
  finish_task(schedule, slot->queued, task);
}

void schedule_run(Job *job) {
  size_t slot_count = job->slot_count;
  Schedule schedule = {
      .job = job,
      .slots = arena_alloc(job->arena, slot_count, sizeof(DeviceSlot)),
      .children = arena_alloc(job->arena, slot_count + 1, sizeof(Process *)),
  };
  queue_models(&schedule);
  Process **fetcher = &schedule.children[slot_count];
  ProcessOptions options = {.shares_output = true};
  Error *err = job->fetches ? process_start(&options, fetch_all, &schedule, fetcher) : NULL;
  if (!*fetcher) fail_unfetched_models(&schedule, err);

  for (;;) {
    for (size_t i = 0; i < slot_count; i++) start_next_task(&schedule, i);
    if (schedule.done_count == job->task_count) break;
    size_t ready = process_wait_any(schedule.children, slot_count + 1);
    if (ready == slot_count)
      receive_from_fetcher(&schedule, fetcher);
    else
      receive_from_slot(&schedule, ready);
  }
  process_close(*fetcher);
}
