// What the stages of a job share. job_run, in job.c, calls them in order.
#pragma once

#include "nightly/job/options.h"
#include "runner/backends/footprint.h"
#include "store/remote.h"

typedef struct {
  Entry entry;         // Only its name and labels, if it could not be made.
  const Error *fault;  // Why it cannot run.
} Model;

// A configured target, and what this job found when it opened it.
typedef struct {
  const TargetConfig *config;
  Platform platform;
  Inventory inventory;
  Target pinned;        // For the commands that reproduce its results.
  Footprint footprint;  // Of opening it, which loads a driver and its layers.
  const Error *fault;   // Why it did not open.
  size_t slot;          // Targets on one device share a slot, and run one at a time.
} TargetState;

// One model on one target.
typedef struct {
  Model *model;
  const TargetState *target_state;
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
  // Covers this program, its environment variables and the processor.
  const char *environment_digest;

  Model *models;  // By name.
  size_t model_count;
  TargetState *target_states;  // For each target.
  size_t slot_count;
  Task *tasks;  // Of this shard, by model.
  size_t task_count;

  Record *record;
  JobSummary summary;
} Job;

// Both hand `err`, which may be NULL, to the job's arena and return it. job_note_fault also lists
// it among the faults that the job reports.
const Error *job_note_fault(Job *job, Error *err);
const Error *job_keep_error(Job *job, Error *err);
