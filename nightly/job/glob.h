// Globs that match only one name. A list of such globs can be looked up in a hash map, in place of
// trying each against each name.
#pragma once

#include <stdbool.h>

#include "tank/base/text.h"

// The glob that matches only `name`.
const char *glob_of_name(Arena *arena, const char *name);

// Appends `length` bytes of `text`, with a backslash before each that is special in a glob.
void glob_append_literal(Text *glob, const char *text, size_t length);

// The one name that `glob` matches, or NULL if it may match others.
const char *glob_only_name(Arena *arena, const char *glob);
