// Finds which of the device's optional features a fault needs, by switching each off in turn.
#pragma once

#include "runner/triage/reducer.h"

// Runs the whole model's failing case again for each feature that it had on, and notes the results
// in `findings`. No run starts after the reducer's deadline.
MUST_CHECK Error *features_try(Reducer *reducer, json_t *findings);
