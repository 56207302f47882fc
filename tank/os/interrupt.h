// Holds Ctrl-C and SIGTERM back, so that they leave no file behind under a temporary name.
#pragma once

#include "tank/base/arena.h"

// In this thread and those that it starts, until the arena is destroyed. Start no child meanwhile.
void interrupt_hold(Arena *arena);

// An error if one is being held back, for long work to stop at.
MUST_CHECK Error *interrupt_check(void);
