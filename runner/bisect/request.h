// What is to be bisected.
#pragma once

#include "runner/bisect/search.h"

typedef struct {
  // Of its cases, the first that fails on the newest build is followed, or the one that slows down
  // most. Its `target` is ignored.
  RunRequest run;
  const Build *builds;  // The oldest first.
  size_t build_count;

  // The failure to follow. Without either, it is the one that the newest build shows.
  bool has_status;
  Status status;
  const char *message;  // A pattern for any part of it.

  size_t run_count;  // How often a build that should fail may pass, before it is taken to be good.

  // Optional: a folder with a reproducer to search with first. If it has none, triage writes one.
  const char *reproducer_directory;

  double slower;  // Above 1: a build is bad if it takes this many times as long as the oldest.
  Progress *progress;
} BisectRequest;
