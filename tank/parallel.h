// Loops over all processors. No thread outlives a call, so a process may fork between calls.
#pragma once

#include <stddef.h>

// The processors that this process may use, or TANK_THREADS.
size_t parallel_thread_count(void);

// Calls `body(context, i)` once for each i below `count`, in no fixed order, and waits for all.
void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context);
