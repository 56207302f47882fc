// The compiler's IRs as text, for --dump and for the tests. docs/vulkan-compiler.md shows how to
// read it.
#pragma once

#include "runner/compiler/ir/fusion.h"
#include "runner/compiler/ir/kernel.h"

const char *program_print(Arena *arena, const Program *program);
const char *fusions_print(Arena *arena, Fusions fusions);
const char *kernel_print(Arena *arena, const Kernel *kernel);

// "f32", "i64" or "bool".
const char *type_name(Type type);
