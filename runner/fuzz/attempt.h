// One random model on the target, and what becomes of it if it fails.
#pragma once

#include "runner/fuzz/state.h"

typedef struct {
  Arena *arena;  // Holds the rest.
  uint64_t number;
  Artifact artifact;
  Target target;  // With the flags that were drawn for the model.
  Result result;
} Attempt;

// Makes and runs a model. The status `infra` is an error.
MUST_CHECK Error *attempt_run(Arena *arena, const Campaign *campaign, uint64_t seed,
                              uint64_t number, Attempt *out_attempt);

// Confirms and triages a failure, and adds it to the campaign. `*out_is_kept` is set if it became a
// new finding, which points into the attempt's arena.
MUST_CHECK Error *attempt_examine(const Attempt *attempt, Campaign *campaign, bool *out_is_kept);
