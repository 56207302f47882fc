// What must hold of an artifact that tank made from a user's file.
#pragma once

#include "tank/artifact/artifact.h"

// Its tensors are sound, its outline reads back and its IR verifies. Returns what a store would
// refuse it for, such as a name.
MUST_CHECK Error *made_check(Arena *arena, const Artifact *artifact);
