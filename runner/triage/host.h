// A mismatch that no kernel explains: the host's evaluation of the IR says whether the golden is
// wrong, the tolerance too narrow, or the back end at fault.
#pragma once

#include "runner/triage/reducer.h"

// Concludes, unless an outside back end is further from the IR than rounding goes. For a pass, it
// concludes `healthy`.
MUST_CHECK Error *host_conclude(Reducer *reducer, json_t *findings);
