// A target in words that a shell, and then `tank run`, take back.
#pragma once

#include "runner/backend.h"
#include "tank/base/text.h"

// Appends "--name=value", after a space if need be; or nothing if `value` is NULL.
void command_line_add(Text *line, Arena *arena, const char *name, const char *value);

// "A=1 B='x y'", or "".
const char *target_describe_environment(Arena *arena, const Target *target);

// The compiler's flags as they are, and then all else that it and its runner are told.
const char *target_describe_flags(Arena *arena, const Target *target);

// The whole command that runs `ref` there.
const char *target_describe_run(Arena *arena, const Target *target, const char *ref);
