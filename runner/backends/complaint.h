// The line of a failed tool's output that says what is wrong.
#pragma once

#include "runner/backends/tool.h"

// `line` is the command that printed `output`. Gives "" if it printed nothing.
const char *complaint_find(Arena *arena, CommandLine line, const char *output);
