// Loops over all processors. No thread outlives a call, so a process may fork between calls.
#pragma once

#include "tank/base/error.h"

// The processors that this process may use, or TANK_THREADS.
size_t parallel_thread_count(void);

// Calls `body(context, i)` once for each i below `count`, in no fixed order, and waits for all.
void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context);

// The same for a body that can fail, on up to `thread_count` threads: work that waits for a disk or
// a network wants more of them than there are processors. After an error no new call starts, and
// the error of the lowest index is returned.
MUST_CHECK Error *parallel_try(size_t thread_count, size_t count,
                               Error *(*body)(void *context, size_t index), void *context);
