// Runs an artifact's cases on a target, and judges them.
//
// The back end works in a child process; the verdict is reached in the parent, which the back end
// cannot corrupt. After a crash, a hang or a lost device, the cases that are left get a new child.
#pragma once

#include "runner/verdict.h"

#define RUN_DEFAULT_TIMEOUT_MS 600e3
enum { RUN_MAX_REPEAT = 100000 };

// Gives one result for each case, in order and in `arena`. Inputs that break the artifact's
// constraints are ERROR_INPUT, and then nothing runs. All else that goes wrong is a result.
MUST_CHECK Error *run_cases(Arena *arena, const RunRequest *request, Result **out_results);

// Opens the target's device in a child, to learn what it is. `timeout_ms` is as in RunRequest.
MUST_CHECK Error *run_identify(Arena *arena, const Target *target, double timeout_ms,
                               Platform *out_platform);
