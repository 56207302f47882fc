// How a back end's findings cross from the child to the parent. Both are the same program, so
// structs travel as they are; but a driver may have scribbled on them, so the parent checks sizes.
#pragma once

#include "runner/backend.h"
#include "tank/os/process.h"

MUST_CHECK Error *wire_send_platform(Channel *channel, const Platform *platform);
MUST_CHECK Error *wire_send_execution(Channel *channel, const Execution *execution);

// A reply that does not hold together is ERROR_CRASH. Outputs' elements stay in `reply`; all else
// is copied into `arena`.
MUST_CHECK Error *wire_read_platform(Arena *arena, Bytes reply, Platform *out_platform);
MUST_CHECK Error *wire_read_execution(Arena *arena, Bytes reply, Execution *out_execution);
