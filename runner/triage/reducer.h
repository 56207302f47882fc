// The search for the smallest piece of a model that fails as the model does. Each step makes a
// candidate and runs it on the target; one that fails alike becomes the new `piece`.
#pragma once

#include "runner/triage/piece.h"
#include "runner/triage/request.h"

enum { WHOLE_MODEL_RUNS = 3 };  // Of the whole model, to see that it always ends the same way.

typedef struct {
  Arena *arena;
  const TriageRequest *request;
  Target target;        // The request's, which checks the kernels once a fault needs that to show.
  double deadline_ms;   // On clock_now_ms. After it, no candidate runs.
  bool is_out_of_time;  // Some candidate did not run for that reason.
  size_t compilations;

  Artifact piece;               // At first the whole model, with the failing case alone.
  Result result;                // The piece's, with its outputs.
  bool is_cut;                  // The piece is no longer the whole model.
  const char *candidate_error;  // Why the last candidate that could not be made was not, or NULL.
} Reducer;

bool reducer_is_on_vulkan(const Reducer *reducer);

// Runs `artifact`'s cases on the target, and keeps their outputs. Until a piece has been cut, the
// vulkan back end also has a timed run, whose outputs are judged too.
MUST_CHECK Error *reducer_run(Reducer *reducer, Arena *arena, const Artifact *artifact,
                              Result **out_results);

typedef Error *CandidateMaker(Arena *arena, const void *context, Artifact *out_candidate);

// Whether the candidate could be made, and fails alike.
bool reducer_try(Reducer *reducer, CandidateMaker *make, const void *context);

// Narrows the piece to the fewest operations in a row, in a logarithmic number of tries.
MUST_CHECK Error *reducer_bisect(Reducer *reducer);

// Makes the piece's operations the findings' culprit, or their suspects if time ran out.
MUST_CHECK Error *reducer_describe(const Reducer *reducer, json_t *findings);

// These two need a piece that was cut. The first makes its dimensions smaller. The second turns
// most of a tensor that is still large to zeros, which changes no shader and takes no room.
MUST_CHECK Error *reducer_shrink_shapes(Reducer *reducer);
void reducer_sparsify(Reducer *reducer);
