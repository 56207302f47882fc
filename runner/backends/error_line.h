// The line of a failed tool's output that says what is wrong.
#pragma once

#include "tank/base/arena.h"

// `words` are the command that printed `output`, ended by NULL. Gives "" if it printed nothing.
const char *error_line_find(Arena *arena, const char *const *words, const char *output);
