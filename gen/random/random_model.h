// Seeded random models, for `tank fuzz`: small graphs of any ops and dtypes, at awkward sizes.
#pragma once

#include "tank/artifact/artifact.h"

// Model `number` of `seed`, which is the same on every machine. It has one case, whose goldens are
// finite and come from the reference, and whose bounds are calibrated. That opens the IR in this
// process.
MUST_CHECK Error *random_model_make(Arena *arena, uint64_t seed, uint64_t number,
                                    Artifact *out_artifact);
