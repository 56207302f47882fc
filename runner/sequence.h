// Takes a back end through the steps of one case, in the child. A case of one call has one step.
// All that the steps need is compiled before the first one runs. tank/artifact/state.h defines
// carried tensors and their corners.
#pragma once

#include "runner/backend.h"

#define NO_STEP SIZE_MAX

typedef struct {
  const Tensor *inputs;    // In each step, the carried ones are those of the first, made whole.
  Executable *executable;  // Steps whose inputs have the same shapes share one.
  Execution execution;
} SequenceStep;

typedef struct Sequence {
  // The caller sets these.
  Arena *arena;
  const Artifact *artifact;
  const Target *target;
  Session *session;
  const Case *item;
  size_t repeat;
  size_t new_tokens;              // See RunRequest.
  volatile size_t *current_step;  // Kept up to date, so that the parent knows which step crashed.

  SequenceStep *steps;
  size_t step_count;  // It shrinks if a generated token ends the text.
} Sequence;

// Fills in each step's execution. Only the last has the carried outputs, as corners, and while
// tokens are generated it alone has any outputs.
MUST_CHECK Error *sequence_run(Sequence *sequence);

// A step that is about to be worked on.
static inline SequenceStep *sequence_enter(const Sequence *sequence, size_t step) {
  *sequence->current_step = step;
  return &sequence->steps[step];
}
