// From a user's file or folder to an artifact. The format is told by the contents, not by the name.
#pragma once

#include "tank/artifact.h"
#include "tank/progress.h"

typedef struct {
  const char *path;
  const char *name;           // NULL: a folder's own.
  const char *function;       // NULL: the only public one.
  const char *const *inputs;  // Paths of .npy files.
  size_t input_count;
  const char *const *goldens;
  size_t golden_count;
  double atol;  // Negative for each output's default.
  double rtol;
  Progress *progress;
} ImportRequest;

typedef struct {
  Artifact artifact;
  const char *format;  // "pt2", "linalg", "stablehlo", "shark" or "tank".
  bool has_goldens;
  const char **warnings;  // What is doubtful, but no reason to refuse the model.
  size_t warning_count;
} Import;

// The result belongs to `arena`. Faults in the files are ERROR_INPUT or ERROR_NOT_FOUND, and a
// missing converter is ERROR_ENVIRONMENT.
MUST_CHECK Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import);
