// Serialises a back end's results from the child to the parent. Both are the same program, so
// structs are sent as raw bytes. A driver may have corrupted the child's memory, so the parent
// checks all sizes.
#pragma once

#include "runner/backend.h"
#include "tank/os/process.h"

MUST_CHECK Error *wire_send_platform(Channel *channel, const Platform *platform);
MUST_CHECK Error *wire_send_executions(Channel *channel, const Execution *executions, size_t count);

// A reply that is malformed is ERROR_CRASH. Outputs' elements stay in `reply`; all else is copied
// into `arena`.
MUST_CHECK Error *wire_read_platform(Arena *arena, Bytes reply, Platform *out_platform);
MUST_CHECK Error *wire_read_executions(Arena *arena, Bytes reply, Execution **out_executions,
                                       size_t *out_count);

// Copies all that an execution points to into `arena`.
MUST_CHECK Error *wire_copy_execution(Arena *arena, Execution *execution);
