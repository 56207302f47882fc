// From a red result to the operation that is wrong, and to a small program that shows it.
// docs/triage.md says how each verdict is reached, and lists the keys of the findings.
#pragma once

#include "runner/triage/request.h"

// Gives the object that `tank triage --json` prints, which `arena` owns. All the work is done in
// child processes. Near the end of its budget it stops narrowing, and the findings are then not
// `complete`. Without a verdict by then, it gives ERROR_TIMEOUT. A target that fails on any model
// is an error too.
MUST_CHECK Error *triage_run(Arena *arena, const TriageRequest *request, json_t **out_findings);
