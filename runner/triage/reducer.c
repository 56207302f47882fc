#include "runner/triage/reducer.h"

#include <math.h>

#include "runner/vulkan/backend.h"
#include "runner/widen.h"
#include "tank/os/clock.h"

// A candidate must exceed its tolerance by this factor, or by half as much as the current piece
// does. Otherwise the search could drift from the real fault to mere rounding error.
#define CLEAR_RATIO 4.0

bool reducer_is_on_vulkan(const Reducer *reducer) {
  return reducer->target.backend == &vulkan_backend;
}

bool reducer_has_outputs(const Reducer *reducer) {
  return reducer->result.status == STATUS_PASS || reducer->result.status == STATUS_MISMATCH;
}

bool reducer_is_one_call(const Reducer *reducer) {
  const Artifact *piece = &reducer->piece;
  bool is_whole = !piece->cases->step_count;
  for (const Carry *carry = piece->carries; is_whole && carry < piece->carries + piece->carry_count;
       carry++)
    is_whole = port_accepts(&piece->inputs[carry->input], &piece->cases->inputs[carry->input]) &&
               port_accepts(&piece->outputs[carry->output], &piece->cases->goldens[carry->output]);
  return is_whole;
}

void reducer_widen(const Reducer *reducer, Arena *arena, Case *item) {
  const RunRequest *request = &reducer->request->run;
  if (!widen_is_needed(request->target, &request->override)) return;
  const char *warning = widen_case(arena, request->artifact, request->timeout_ms, item);
  if (warning) progress_note(reducer->request->progress, "tank: warning: %s", warning);
}

Error *reducer_run(Reducer *reducer, Arena *arena, const Artifact *artifact, Result **out_results) {
  RunRequest request = {artifact, &reducer->target,
                        .repeat = reducer_is_on_vulkan(reducer) && !reducer->is_cut,
                        .timeout_ms = reducer->request->run.timeout_ms, .keep_outputs = true};
  // The whole model's bounds have been widened, once for all its runs.
  request.has_final_bounds = artifact->ir.data == reducer->request->run.artifact->ir.data;
  reducer->compilations++;
  return run_cases(arena, &request, out_results);
}

static bool fails_the_same_way(const Reducer *reducer, const Result *result) {
  if (result->status != reducer->result.status || result->bad_input) return false;
  if (result->status != STATUS_MISMATCH) return true;
  return !(result->max_ratio < fmin(CLEAR_RATIO, reducer->result.max_ratio / 2));
}

bool reducer_try(Reducer *reducer, CandidateMaker *make, const void *context) {
  reducer->is_out_of_time |= clock_now_ms() > reducer->deadline_ms;
  if (reducer->is_out_of_time) return false;
  Arena *arena = arena_create();
  Artifact candidate;
  Result *result = NULL;
  Error *err = make(arena, context, &candidate);
  if (!err) err = reducer_run(reducer, arena, &candidate, &result);
  if (err) reducer->candidate_error = arena_strdup(reducer->arena, err->message);
  bool is_kept = !err && fails_the_same_way(reducer, result);
  error_free(err);
  if (!is_kept) {
    arena_destroy(arena);
    return false;
  }
  arena_adopt(reducer->arena, arena);
  reducer->piece = candidate;
  reducer->result = *result;
  reducer->is_cut = true;
  return true;
}
