// Which of its device's features each target of a run put to use.
#pragma once

#include "nightly/history/query.h"

typedef struct {
  const char *name;        // A SPIR-V capability.
  int64_t run_count;       // Of the cases that ran a shader which has it.
  int64_t compiled_count;  // Of those that only compiled one.
} FeatureUse;

typedef struct {
  const char *target;
  const char *device, *driver;  // Of one of its results.
  FeatureUse *features;         // All that the device offers.
  size_t feature_count;
} Coverage;

typedef struct {
  Coverage *items;
  size_t count;
} Coverages;

// By name, the targets whose back end tells the device's features.
Coverages query_coverage(Query query, const RunSummary *run);

// The features of all its shaders, sorted, with spaces between. NULL if it has no shader.
const char *features_used(Arena *arena, const Execution *execution);
