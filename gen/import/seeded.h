// Inputs for a model that came without any.
#pragma once

#include "tank/artifact/artifact.h"

// A tensor for each input. Floats are normal. Integers lie in their `range` rule, or else are 0 or
// 1. A dynamic size is 2 as a first dimension and 32 as any other, as far as its `size` rule
// allows.
MUST_CHECK Error *seeded_inputs(Arena *arena, const Artifact *artifact, Tensor **out_inputs);
