// Takes a case of steps down to the one call in which its fault begins. That may come before the
// step that fails, since a wrong carried tensor shows only when a later step reads it.
#pragma once

#include "runner/triage/reducer.h"

// Runs the reducer's case one step at a time, and judges each on the carried tensors that the
// target itself gave it. The first step that is wrong becomes the reducer's case, as one call with
// whole tensors, and the findings' `step`. If there is none, this either concludes, or for a case
// that passes leaves the last step as the reducer's case.
MUST_CHECK Error *steps_isolate(Reducer *reducer, json_t *findings);

// The host's outputs for each of the first `count` steps, each evaluated on those of the one
// before.
MUST_CHECK Error *steps_evaluate(Arena *arena, const Artifact *artifact, const Case *item,
                                 size_t count, Tensor ***out_outputs);
