// Finds the footprint of the programs that this process starts, by tracing their system calls as
// strace does. Tracing never changes what a program does: one that tracing would break is detached,
// and then has no footprint. So nothing here fails.
#pragma once

#include "runner/backends/footprint.h"

typedef struct Tracer Tracer;

// The process must have one thread. `scratch` is as for recorder_create.
Tracer *tracer_start(Arena *arena, const char *scratch);

// Call it once, when the programs have ended. The footprint is in the tracer's arena.
Footprint tracer_finish(Tracer *tracer);
