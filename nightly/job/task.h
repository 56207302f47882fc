// One model on one target: its cases' results, compared with the expectations.
#pragma once

#include "nightly/job/state.h"

// The result with the facts of the task, and its outcome against the expectations.
Trial task_make_trial(const Job *job, const Task *task, Result result);

// Runs the cases that are not to be skipped, and runs an unexpected failure again.
void task_run(const Job *job, const Artifact *artifact, Task *task);

// Gives each case, or the whole model if its cases are not known, the result of `fault`.
void task_fail(const Job *job, const Error *fault, Task *task);
