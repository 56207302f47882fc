// Completes the types of cooperative matrices, which runner/compiler/glsl/matrices.c leaves with a
// DType in place of their components' type.
#pragma once

#include "tank/base/arena.h"

Bytes matrix_types_complete(Arena *arena, Bytes spirv);
