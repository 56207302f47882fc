// Test-case reduction: searches for the smallest piece of a model that fails as the whole model
// does. Each step makes a candidate and runs it on the target. A candidate that fails in the same
// way becomes the new `piece`.
#pragma once

#include "runner/triage/piece.h"
#include "runner/triage/request.h"

enum { WHOLE_MODEL_RUNS = 3 };  // Enough to see whether its result changes between runs.

typedef struct {
  Arena *arena;
  const TriageRequest *request;
  // A copy of the request's. `checks_kernels` is turned on if the fault shows only with that check.
  Target target;
  double deadline_ms;   // On clock_now_ms. After it, no candidate runs.
  bool is_out_of_time;  // Some candidate did not run for that reason.
  size_t compilations;

  Artifact piece;   // At first the whole model, with the failing case alone.
  Case plain_case;  // That case, before its bounds were widened for math=builtin.
  Result result;    // The piece's, with its outputs.
  bool is_cut;      // The piece is no longer the whole model.
  // Why the latest candidate that gave an error could not be made or run. NULL if none did.
  const char *candidate_error;
} Reducer;

bool reducer_is_on_vulkan(const Reducer *reducer);

// Whether the piece ran to its end, and so passed or mismatched.
bool reducer_has_outputs(const Reducer *reducer);

// Whether the piece's case is an ordinary call, with whole tensors.
bool reducer_is_one_call(const Reducer *reducer);

// Widens the bounds of a case of the whole model, if the target asks for math=builtin.
void reducer_widen(const Reducer *reducer, Arena *arena, Case *item);

// Runs `artifact`'s cases on the target, and keeps their outputs, with the carried ones made whole.
// Until a piece has been cut, the vulkan back end also has a timed run, whose outputs are judged
// too.
MUST_CHECK Error *reducer_run(Reducer *reducer, Arena *arena, const Artifact *artifact,
                              Result **out_results);

typedef Error *CandidateMaker(Arena *arena, const void *context, Artifact *out_candidate);

// Makes and runs a candidate. If it fails in the same way as `piece`, it replaces that, and this
// gives true.
bool reducer_try(Reducer *reducer, CandidateMaker *make, const void *context);

// Narrows the piece to the fewest operations in a row, in a logarithmic number of tries.
MUST_CHECK Error *reducer_bisect(Reducer *reducer);

// What is at fault in the piece, without names or sizes, so that it is the same in any model:
// "mismatch in linalg.generic(math.sqrt) f32".
MUST_CHECK Error *reducer_name_cause(const Reducer *reducer, const char **out_cause);

// Narrows the piece in a try or two, if it has the operations of `cause` and they fail here too.
MUST_CHECK Error *reducer_try_cause(Reducer *reducer, const char *cause, bool *out_has_it);

// Makes the piece's operations the findings' culprit, or their suspects if time ran out.
MUST_CHECK Error *reducer_describe(const Reducer *reducer, json_t *findings);

// These two need `is_cut`. The first makes the piece's dimensions smaller. The second zeroes most
// of each tensor that is still large, which leaves the shaders unchanged and lets the tensor
// compress well.
MUST_CHECK Error *reducer_shrink_shapes(Reducer *reducer);
void reducer_sparsify(Reducer *reducer);
