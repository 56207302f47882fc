// The folder that shows a fault to someone who has nothing but that folder.
#pragma once

#include "runner/triage/reducer.h"

// Refuses a folder that holds anything.
MUST_CHECK Error *reproducer_check_directory(const char *directory);

// Writes the hunt's piece, what the target made of it, and a report.
MUST_CHECK Error *reproducer_write(Reducer *reducer, const json_t *findings, const char *directory);
