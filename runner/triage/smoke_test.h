// Checks whether a target fails on every model, as it does with a mistyped flag, or only on this
// one.
#pragma once

#include "runner/triage/reducer.h"

// Runs two trivial models. If both fail with the same status as the reducer's piece, it gives an
// error with the target's own message.
MUST_CHECK Error *smoke_test_target(Reducer *reducer);
