// Runs the whole model: once to find a case that fails, and again to see whether it fails alike.
#pragma once

#include "runner/triage/reducer.h"

// Starts the reducer with the first case that fails, or else with the first.
MUST_CHECK Error *runs_choose_case(Reducer *reducer);

// Runs that case again, and gives the verdict `unstable` if its result changes.
MUST_CHECK Error *runs_repeat(Reducer *reducer, json_t *findings);

// How these outputs differ from the first run's, or NULL if they agree within the tolerance.
const char *runs_describe_difference(const Reducer *reducer, const Tensor *outputs);
