// Judges builds by whether they show one failure, which may be flaky.
#pragma once

#include "runner/bisect/request.h"

// The failure that a search follows.
typedef struct {
  const BisectRequest *request;
  RunRequest run;  // Once the failure has been seen, with its case alone.

  const Result *first;  // As it was first seen, or NULL.
  // Whether it looked different from run to run, as a race does. If so, any failure counts whose
  // status has been seen.
  bool varies;
  bool has_status[STATUS_COUNT];
  bool is_total;  // The newest builds fail on any model, and that is what is followed.

  // Over the bad builds.
  size_t run_count;
  size_t failure_count;
} Failure;

// Makes `search` follow `*failure`, which starts with `request` and `run` alone and must outlive
// it.
void failure_attach(Failure *failure, Search *search);

// Finds the newest build that works, and the failure on it. If it has none, no build is marked bad.
MUST_CHECK Error *failure_find(Search *search);
