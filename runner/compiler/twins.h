// Finds kernels that differ only in the stages that they read and write, as a model's layers do.
// One shader is written for them all, and the driver's time to compile it is shared among them.
#pragma once

#include "runner/compiler/fuse.h"

// Sets each fusion's `stages`, `twin` and `twin_count`. Layouts must be final.
void fusions_find_twins(Arena *arena, Fusions fusions);
