// Adds up what the steps of a case did.
#pragma once

#include "runner/backend.h"

// Adds `more` to the count of that name. `counts` must start empty, and grow only this way.
void kernel_counts_add(Arena *arena, KernelCounts *counts, KernelCount more);

// One execution for `count` steps, of which there is at least one. Its times and counts are their
// sums, its profile has theirs one after another, and its outputs are the last step's.
Execution executions_total(Arena *arena, const Execution *steps, size_t count);
