// StableHLO and MHLO, which upstream MLIR cannot read, become linalg through a converter that the
// user has: jaxlib, in $TANK_PYTHON or python3, or else iree-opt.
#pragma once

#include "tank/base/arena.h"

// Whether `ir`, text or bytecode, has operations of those dialects.
bool stablehlo_recognize(Bytes ir);

// Gives text. With no converter this is ERROR_ENVIRONMENT, and says what to install. `path` is for
// messages.
MUST_CHECK Error *stablehlo_convert(Arena *arena, const char *path, Bytes ir, Bytes *out_linalg);
