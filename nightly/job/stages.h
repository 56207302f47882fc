// A job as its stages see it. job.c calls them in the order in which they stand here.
#pragma once

#include "nightly/job/job.h"
#include "runner/backends/footprint.h"
#include "store/remote.h"

typedef struct {
  Entry entry;         // Only its name and labels, if it could not be made.
  const Error *fault;  // Why it cannot run.
} Model;

// A target, as it is tonight.
typedef struct {
  const TargetConfig *config;
  Platform platform;
  Footprint footprint;  // Of opening it, which loads a driver and its layers.
  const Error *fault;   // Why it did not open.
  size_t lane;          // Targets on one device share a lane, and take turns.
} Station;

// One model on one target.
typedef struct {
  Model *model;
  const Station *station;
  Trial *trials;  // NULL until it is done.
  size_t trial_count;
} Task;

typedef struct {
  Arena *arena;
  const JobOptions *options;
  const Config *config;
  Progress *progress;
  Store *store;
  Remote *remote;
  bool fetches;  // The models are to come from the remote.
  const char *journal;
  const char *surroundings;  // Stands for this program, its variables and its processor.

  Model *models;  // By name.
  size_t model_count;
  Station *stations;  // For each target.
  size_t lane_count;
  Task *tasks;  // Of this shard, by model.
  size_t task_count;

  Record *record;
  JobSummary summary;
} Job;

// Hands `err` to the job's arena. The first also lists it among the job's faults. NULL is passed.
const Error *job_note_fault(Job *job, Error *err);
const Error *job_keep_error(Job *job, Error *err);

// ---- models.c

// Makes the selected models, or finds them unchanged, and publishes them under today's date.
MUST_CHECK Error *models_produce(Job *job);

// Pins the tag, and selects among what it has.
MUST_CHECK Error *models_select(Job *job);

// Marks in `out_chosen` the models that `selectors` match. One that matches none is an error.
MUST_CHECK Error *models_match(Arena *arena, const Model *models, size_t count, Strings selectors,
                               bool **out_chosen);

// ---- plan.c

// Opens each target, and lists this shard's tasks.
MUST_CHECK Error *plan_make(Job *job);

// Whether the expectations skip the work of every shard, as far as one of them can tell.
bool plan_skips_all(const Job *job);

// ---- journal.c

// Waits for the same job, if it is running. If it was killed, takes over its run id and the tasks
// that it finished on the same artifact, with the same tools and driver.
MUST_CHECK Error *journal_open(Job *job);

// A record of just the task's trials, which is how they cross from a child and are kept.
MUST_CHECK Error *journal_encode(const Job *job, const Task *task, Bytes *out_encoded);

// In the task's own process, before and after its work: keeps the footprint of its tools.
MUST_CHECK Error *journal_begin_task(const Job *job, const Task *task);
void journal_end_task(const Job *job, const Task *task);

void journal_add(Job *job, const Task *task, Bytes encoded);
void journal_discard(Job *job);

// ---- schedule.c

// Gives every task its trials.
void schedule_run(Job *job);

// ---- task.c

// Runs the cases that are not to be skipped, and runs an unexpected failure again.
void task_run(const Job *job, const Artifact *artifact, Task *task);

// Gives each case, or the whole model if its cases are not known, the result of `fault`.
void task_fail(const Job *job, const Error *fault, Task *task);

// ---- diagnose.c

// Gives new failures their findings and reproducers, within the configured time.
void diagnose_failures(Job *job);

// ---- promote.c

// Moves the configured tag, unless something failed, to the models that every target judged.
void models_promote(Job *job);

// ---- deliver.c

// Removes an earlier job's report files, which would pass for this one's if it never ended. It is
// called before all the rest.
void deliver_clear_reports(Job *job);

// Stores the record, sends it, writes the reports and calls the webhook. False if the record is
// nowhere safe.
bool deliver_results(Job *job);
