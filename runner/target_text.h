// Writes a target as the shell words that select it in `tank run`.
#pragma once

#include "runner/backend.h"
#include "tank/base/text.h"

// Appends "--name=value", after a space if need be; or nothing if `value` is NULL.
void command_line_add(Text *line, Arena *arena, const char *name, const char *value);

// "A=1 B='x y'", or "".
const char *target_describe_environment(Arena *arena, const Target *target);

// The compiler's flags, followed by the options for run flags, tools and commands.
const char *target_describe_flags(Arena *arena, const Target *target);

// The whole command "tank <words>", with the target's variables before it and its options after.
const char *target_describe_command(Arena *arena, const Target *target, const char *words);

// The whole `tank run` command that runs `ref` on the target.
const char *target_describe_run(Arena *arena, const Target *target, const char *ref);
