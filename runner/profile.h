// Kernel times, summed by name or laid out on a time line.
#pragma once

#include "runner/backend.h"

typedef struct {
  const char *name;
  const char *kind;
  size_t dispatches;
  double total_ms;
} KernelTotal;

// One for each name in the execution's profile, the slowest first.
KernelTotal *profile_totals(Arena *arena, const Execution *execution, size_t *out_count);

// Appends a track called `title` to `events`, a trace in the Trace Event format's array form, which
// Perfetto opens.
void profile_trace(json_t *events, const char *title, const Execution *execution);
