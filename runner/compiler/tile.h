// What the two schedules for contractions share: elements of the factors, and of the result.
#pragma once

#include "runner/compiler/glsl.h"

// factors[side] at `position` of its own axes and `step` of the sum. Positions past the end repeat
// the last.
Expr *tile_factor(Glsl *glsl, const Contraction *product, size_t side, Expr *batch, Expr *position,
                  Expr *step);

// Applies the epilogue to the finished sum called `sum`, and stores it, unless it is past the end.
void tile_finish(Glsl *glsl, const Contraction *product, Expr *batch, Expr *const positions[2],
                 const char *sum);
