// Chooses the bounds of a model's dynamic sizes. ONNX gives them none, though a table of positions
// has only so many rows, and a kernel needs room. So they are the widest within which the graph can
// be built.
#pragma once

#include "gen/onnx/program.h"

// Sets the program's dimensions. There is a warning for each that had to be fixed, or tied to
// another.
MUST_CHECK Error *bounds_choose(Program *program, const char ***out_warnings, size_t *out_count);
