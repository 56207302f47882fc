// Explains a mismatch when no wrong kernel was found. It evaluates the IR on the host, to tell
// whether the golden is wrong, the tolerance is too narrow, or the back end is at fault.
#pragma once

#include "runner/triage/reducer.h"

// Sets the verdict, which is `healthy` for a pass. It sets none if an external back end differs
// from the host by more than rounding explains, since bisection must then find the operation.
MUST_CHECK Error *host_conclude(Reducer *reducer, json_t *findings);
