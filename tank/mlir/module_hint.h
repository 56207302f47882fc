// Hints for error messages about IR that is too old, too new, or in a dialect that tank lacks.
#pragma once

#include "tank/base/arena.h"

// A sentence to follow MLIR's `diagnostic` about `ir`, or NULL. `line` counts from 1; 0 is unknown.
const char *module_hint(Arena *arena, Bytes ir, const char *diagnostic, size_t line);
