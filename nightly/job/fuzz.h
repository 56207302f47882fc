// Runs `tank fuzz` on each of a job's targets, and records its findings as trials.
//
// A shard's trials have the model "fuzz/<shard>", which no stored model can be called. Each finding
// is a case that is named after its cause.
#pragma once

#include "nightly/job/state.h"

// Adds the trials to the job's record. It does nothing unless the configuration has `fuzz`.
void fuzz_targets(Job *job);
