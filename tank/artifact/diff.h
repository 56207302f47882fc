// What differs between two artifacts.
#pragma once

#include "tank/artifact/artifact.h"

typedef struct {
  // "ir", "signature", "weights", "cases", "inputs", "goldens", "tolerance", "files", "name",
  // "labels", "constraints", "demands" or "provenance".
  const char *part;
  const char *item;  // Which weight, case, tensor or file. NULL for the part as a whole.
  const char *detail;
} Difference;

typedef struct {
  Difference *items;
  size_t count;
} Differences;

// Weights, cases and attachments are matched by name. The result keeps nothing of the artifacts.
MUST_CHECK Error *artifact_diff(Arena *arena, const Artifact *before, const Artifact *after,
                                Differences *out_differences);
