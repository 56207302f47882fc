// Takes a failing result, finds the operation that is wrong, and writes a small program that shows
// it.
#pragma once

#include "runner/triage/request.h"

// Gives the object that `tank triage --json` prints, which `arena` owns. All the work is done in
// child processes. Near the end of its budget it stops narrowing, and the findings are then not
// `complete`. Without a verdict by then, it gives ERROR_TIMEOUT. A target that fails on any model
// is an error too.
MUST_CHECK Error *triage_run(Arena *arena, const TriageRequest *request, json_t **out_findings);
