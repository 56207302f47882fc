// Results as a person reads them, for the commands that run models.
#pragma once

#include "cli/command.h"
#include "nightly/change.h"

// "vulkan on llvmpipe; Mesa 22.3.6; tank 1.0.0".
void print_platform(Arena *arena, const char *title, const Platform *platform);

// Each of these prints a paragraph, or nothing if it has nothing to say.
void print_fault(Arena *arena, const char *title, const Result *result);  // With the log's end.
// This passes over a port that has no name.
void print_outputs(Arena *arena, const Port *ports, const Execution *execution);
void print_profile(Arena *arena, const char *title, const Execution *execution);
