// Imports a torch.export archive (.pt2), raw or decomposed, through the same graph as the zoo.
#pragma once

#include "tank/artifact.h"
#include "tank/progress.h"

typedef struct {
  const char *name;
  const Tensor *inputs;  // In place of the archive's sample inputs, if there are any.
  size_t input_count;
  const Tensor *goldens;  // Checked against the reference. With none, the reference makes them.
  size_t golden_count;
  double atol;  // Negative for each output's default.
  double rtol;
  Progress *progress;
} Pt2Options;

typedef struct {
  Artifact artifact;      // With one case.
  const char **warnings;  // Goldens that differ from the reference.
  size_t warning_count;
} Pt2Import;

// The result belongs to `arena` and may point into `archive`.
MUST_CHECK Error *pt2_import(Arena *arena, Bytes archive, const Pt2Options *options,
                             Pt2Import *out_import);
