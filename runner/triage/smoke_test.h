// Checks whether a target fails on every model, as it does with a mistyped flag or a build that is
// broken, or only on some.
#pragma once

#include "runner/run.h"

// Runs up to two trivial models as `request` says, and counts them in `*run_count`. The target
// fails the test if both give `status`.
MUST_CHECK Error *smoke_test(RunRequest request, Status status, size_t *run_count, bool *out_fails);
