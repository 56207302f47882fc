// Imports a torch.export archive (.pt2), raw or decomposed, through the same graph as the zoo.
#pragma once

#include "gen/graph/graph.h"

typedef struct {
  Artifact artifact;  // Without a name or cases.
  const Graph *graph;
  const char **warnings;  // Dynamic sizes that had to be fixed.
  size_t warning_count;
  struct Pt2Source *source;
} Pt2Import;

// The result belongs to `arena` and may point into `archive`.
MUST_CHECK Error *pt2_import(Arena *arena, Bytes archive, Pt2Import *out_import);

// The inputs that the model was exported with.
MUST_CHECK Error *pt2_read_samples(const Pt2Import *import, const Tensor **out_inputs);
