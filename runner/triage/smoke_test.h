// Tells a target that fails on any model, as with a mistyped flag, from one that fails on this one.
#pragma once

#include "runner/triage/reducer.h"

// An error, with the target's own message, if the simplest models end as the hunt's piece did.
MUST_CHECK Error *smoke_test_target(Reducer *reducer);
