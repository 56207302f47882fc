// Widens the bounds of a run with math=builtin, by as much as Vulkan's allowances for the driver's
// functions explain. The host measures that: no device has a part in it.
#pragma once

#include "runner/backend.h"

// Whether a run on `target` needs that. It does not if the user gave both numbers.
bool widen_is_needed(const Target *target, const ToleranceOverride *override);

// Gives a case that has goldens new tolerances, in `arena`. The IR is opened in a child process. If
// that fails, the case stays as it is and the result says why; otherwise the result is NULL.
const char *widen_case(Arena *arena, const Artifact *artifact, double timeout_ms, Case *item);
