// What an import is asked to read, and what it gives back.
#pragma once

#include "tank/calibrate/calibrate.h"

enum { MAX_IMPORT_CASES = 1000 };

typedef struct {
  const char *name;
  const char *const *inputs;  // Paths of .npy files. Without any, a .pt2 has its own.
  size_t input_count;
  const char *const *goldens;
  size_t golden_count;
  ToleranceRequest tolerance;
} CaseFiles;

typedef struct {
  const char *path;
  const char *name;      // NULL: a folder's own.
  const char *function;  // NULL: the only public one.

  // The case "sample", which is left out if it has no files and there are others. A folder brings
  // its own cases, and takes only this one's tolerance.
  CaseFiles sample;
  const CaseFiles *cases;
  size_t case_count;
  Progress *progress;
} ImportRequest;

typedef struct {
  Artifact artifact;
  const char *format;     // "pt2", "linalg", "stablehlo", "shark" or "tank".
  bool has_goldens;       // In every case.
  const char **warnings;  // What is doubtful, but no reason to refuse the model.
  size_t warning_count;
} Import;
