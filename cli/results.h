// Results as a person reads them, for the commands that run models.
#pragma once

#include "cli/command.h"
#include "nightly/change.h"

// A time, or "cached".
const char *text_of_compile_time(Arena *arena, const Execution *execution);

// "vulkan on llvmpipe; Mesa 22.3.6; tank 1.0.0".
void print_platform(Arena *arena, const char *title, const Platform *platform);

// Each of these prints a paragraph, or nothing if it has nothing to say.
void print_fault(Arena *arena, const char *title, const Result *result);  // With the log's end.
void print_profile(Arena *arena, const char *title, const Execution *execution);

// The first elements of each output whose port has a name.
void print_outputs(Arena *arena, const Port *ports, const Execution *execution);
