// Prints a kernel as a compute shader. Nothing else in tank knows GLSL.
#pragma once

#include "runner/compiler/ir/kernel.h"

// The source for a dispatch of `instance_count` instances. It names no tensor, so kernels that
// differ only in those, and in their parameters, have the same.
const char *glsl_print(Arena *arena, const Kernel *kernel, bool uses_pointers,
                       size_t instance_count);
