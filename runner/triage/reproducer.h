// Writes a reproducer: a self-contained folder that demonstrates a fault.
#pragma once

#include "runner/triage/reducer.h"

// Refuses a folder that holds anything.
MUST_CHECK Error *reproducer_check_directory(const char *directory);

// Writes the reducer's piece, the target's outputs for it, and a report.
MUST_CHECK Error *reproducer_write(Reducer *reducer, const json_t *findings, const char *directory);
