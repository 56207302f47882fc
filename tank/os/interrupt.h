// Defers Ctrl-C and SIGTERM while files are written, so that no temporary file is left behind.
#pragma once

#include "tank/base/arena.h"

// Blocks both signals in this thread and the threads that it starts, until the arena is destroyed.
// Start no child process meanwhile.
void interrupt_hold(Arena *arena);

// Gives an error if either signal is pending, so that long work can stop early.
MUST_CHECK Error *interrupt_check(void);
