// Runs a job's tasks, on several devices at once.
#pragma once

#include "nightly/job/state.h"

// Gives every task its trials.
void schedule_run(Job *job);
