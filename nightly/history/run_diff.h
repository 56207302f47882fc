// Two runs side by side. Unlike a change, this takes no account of noise.
#pragma once

#include "nightly/history/shader_diff.h"

#define DIFF_TIME_RATIO 1.1  // Times that are closer than this count as the same.

// One series in both runs. Either side is NULL if its run has no such result.
typedef struct {
  const Row *before;
  const Row *after;
  bool result_differs;  // Its status or its outcome, or it is on one side only.
  double time_ratio;    // Of two passes; otherwise NaN.
} Pair;

typedef struct {
  const char *target;
  double time_ratio;  // The geometric mean over its pairs, or NaN.
  size_t timed_count;
  size_t changed_artifact_count;  // Of its pairs.
  Change facts;                   // Only its differences, as one of the target's pairs shows them.
  ShaderDiff shaders;
} TargetDiff;

typedef struct {
  Pair *pairs;  // Those that differ in result, time or error: by result, then the slowest first.
  size_t pair_count;
  size_t same_count;
  TargetDiff *targets;  // Those that both runs have.
  size_t target_count;
} RunDiff;

RunDiff run_diff(Query query, const RunSummary *before, const RunSummary *after);
