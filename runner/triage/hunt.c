#include "runner/triage/hunt.h"

#include <math.h>

#include "runner/vulkan/backend.h"
#include "tank/os/clock.h"

// A candidate must miss its tolerance by this factor, or by nearly as much as the piece does, lest
// the search drift from the fault to rounding.
#define CLEAR_RATIO 4.0

bool hunt_is_on_vulkan(const Hunt *hunt) { return hunt->target.backend == &vulkan_backend; }

Error *hunt_run(Hunt *hunt, Arena *arena, const Artifact *artifact, Result **out_results) {
  RunRequest request = {artifact, &hunt->target, .repeat = hunt_is_on_vulkan(hunt) && !hunt->is_cut,
                        .timeout_ms = hunt->request->run.timeout_ms, .keep_outputs = true};
  hunt->compilations++;
  return run_cases(arena, &request, out_results);
}

static bool fails_alike(const Hunt *hunt, const Result *result) {
  if (result->status != hunt->result.status || result->bad_input) return false;
  if (result->status != STATUS_MISMATCH) return true;
  return !(result->max_ratio < fmin(CLEAR_RATIO, hunt->result.max_ratio / 2));
}

bool hunt_try(Hunt *hunt, CandidateMaker *make, const void *context) {
  hunt->is_out_of_time |= clock_now_ms() > hunt->deadline_ms;
  if (hunt->is_out_of_time) return false;
  Arena *arena = arena_create();
  Artifact candidate;
  Result *result = NULL;
  Error *err = make(arena, context, &candidate);
  if (!err) err = hunt_run(hunt, arena, &candidate, &result);
  if (err) hunt->obstacle = arena_strdup(hunt->arena, err->message);
  bool is_kept = !err && fails_alike(hunt, result);
  error_free(err);
  if (!is_kept) {
    arena_destroy(arena);
    return false;
  }
  arena_adopt(hunt->arena, arena);
  hunt->piece = candidate;
  hunt->result = *result;
  hunt->is_cut = true;
  return true;
}
