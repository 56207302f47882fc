// Judges builds by their time. A machine's speed drifts, so each is timed in turns with the oldest
// build that works, the baseline, and only ratios count.
#pragma once

#include "runner/bisect/request.h"
#include "runner/measure.h"

typedef struct {
  const BisectRequest *request;
  RunRequest run;  // Once the slowdown has been seen, with its case alone.
  Step *baseline;
  Measure measure;  // MEASURE_STATUS until it is chosen.
} Slowdown;

// Makes `search` follow `*slowdown`, which starts with `request` and `run` alone and must outlive
// it.
void slowdown_attach(Slowdown *slowdown, Search *search);

// Finds the oldest and the newest builds that work, chooses the case and the time that grew most
// between them, and judges the newest.
MUST_CHECK Error *slowdown_find(Search *search);
