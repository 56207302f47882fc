// Makes a target that still means the same build later and in another shell, for a printed command.
#pragma once

#include "runner/backend.h"

// A copy of `target` with absolute paths and no symbolic links in its tools, commands and
// variables. It also sets the variables of inventory.h that it inherits now, and names IREE's
// folder.
Target target_pin(Arena *arena, const Target *target);
