// What is to be triaged, and how long that may take.
#pragma once

#include "runner/run.h"
#include "tank/base/progress.h"

typedef struct {
  // Of its cases, the first that fails is triaged. `repeat` and `keep_outputs` are ignored.
  RunRequest run;
  const char *reproducer_directory;  // NULL: write none. It is written only for a wrong kernel.
  double budget_ms;                  // For all the work. 0: no limit.
  // Optional: an array of the findings for other failures on this target. If this one has the
  // `cause` of any of them, triage stops there, and writes no reproducer.
  const json_t *earlier;
  Progress *progress;
} TriageRequest;
