// From a user's file or folder to an artifact. The format is told by the contents, not by the name.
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

// Gives `request` a case, with the sample's tolerance, for each folder in `directory`, from its
// input_<k>.npy and golden_<k>.npy.
MUST_CHECK Error *import_find_cases(Arena *arena, const char *directory, ImportRequest *request);

// The result belongs to `arena`. Faults in the files are ERROR_INPUT or ERROR_NOT_FOUND, and a
// missing converter is ERROR_ENVIRONMENT.
MUST_CHECK Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import);
