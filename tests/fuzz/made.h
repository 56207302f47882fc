// What must hold of an artifact that tank made from a user's file.
#pragma once

#include "gen/graph/graph.h"

// Its tensors are sound, its outline reads back and its IR verifies. Returns what a store would
// refuse it for, such as a name.
MUST_CHECK Error *made_check(Arena *arena, const Artifact *artifact);

// The same for an imported graph and its artifact, once they have a case with these inputs.
MUST_CHECK Error *made_check_graph(Arena *arena, const Graph *graph, Artifact artifact,
                                   const Tensor *inputs);
