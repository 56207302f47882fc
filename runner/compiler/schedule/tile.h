// What the tiled forms of a matmul share: elements of the factors, and of the result.
#pragma once

#include "runner/compiler/schedule/builder.h"

// factors[side] at `position` of its own axes and `step` of the sum. Positions past the end repeat
// the last.
Expr *tile_factor(Builder *builder, size_t side, Expr *batch, Expr *position, Expr *step);

// Variables that start at zero, in the innermost scope.
Instruction **tile_add_sums(Builder *builder, const char *name, int64_t count);

// Applies the epilogue to a finished sum, and stores it, unless it is past the end.
void tile_finish(Builder *builder, Expr *batch, Expr *const positions[2], Instruction *sum);
