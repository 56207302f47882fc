// What a spec demands of a run's counters, to show that the intended path ran.
//
//     {"gather": 1, "matmul": {"min": 48}, "dispatches": {"max": 140}}
//
// "dispatches" counts all of one inference. "matmul", "gather", "reduce" and "generic"
// count the dispatches of that kind of kernel. In a case of steps, each counter has its greatest
// value in any one step.
#pragma once

#include "tank/formats/json.h"

typedef struct {
  const char *name;
  int64_t value;
} Counter;

// Refuses, as ERROR_INPUT, demands that are malformed or name no known counter.
MUST_CHECK Error *demands_validate(const json_t *demands);

// A demand that is not met is ERROR_COMPILE, since the compiler took another path. A counter that
// is not listed stands at 0, so call this only for a back end that counts. `demands` may be NULL.
MUST_CHECK Error *demands_check(const json_t *demands, const Counter *counters,
                                size_t counter_count);
