// Seeded random graphs: odd shapes, broadcasts, empty tensors and every dtype that a GPU has.
#pragma once

#include "tank/artifact/artifact.h"

// "graph-<seed>", with one case whose goldens come from the reference. Each output's tolerance
// bounds the rounding error that a sound implementation can gather on the way to it.
MUST_CHECK Error *random_graph_make(Arena *arena, uint64_t seed, Artifact *out_artifact);
