// Imports a torch.export archive (.pt2), raw or decomposed, through the same graph as the zoo.
#pragma once

#include "gen/graph/graph.h"

typedef struct {
  Artifact artifact;  // Without a name or cases.
  const Graph *graph;
  const char **warnings;  // Dynamic sizes that had to be fixed, and the like.
  size_t warning_count;
  const Tensor *buffers;  // For each input: a carried buffer's stored value, or NULL for `data`.
  struct Pt2Source *source;
} Pt2Import;

// Each buffer or input that the program writes, and that one of the glob `patterns` names,
// is carried. The result belongs to `arena` and may point into `archive`.
MUST_CHECK Error *pt2_import(Arena *arena, Bytes archive, const char *const *patterns,
                             size_t pattern_count, Pt2Import *out_import);

// The inputs that the model was exported with, and then the carried buffers.
MUST_CHECK Error *pt2_read_samples(const Pt2Import *import, const Tensor **out_inputs);
