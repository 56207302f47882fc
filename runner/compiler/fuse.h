// Decides which stages get memory. Each of those is a kernel, and the rest are computed inside
// them.
#pragma once

#include "runner/compiler/program.h"

// The most elements that one row of a reduction is spread back over, within a kernel.
enum { MAX_ROW_LENGTH = 16384 };

typedef struct {
  const char *name;  // The model's, for what it computes.
  Stage *stage;      // What it writes.
  Expr *body;        // The stage's body, with `fused` inlined.
  StageList fused;   // From the last to the first, beginning with `stage`.

  // See twins.h.
  StageList stages;   // All that it reads and writes, in the same order as its twins'.
  size_t twin;        // The position of the first that is like it, which may be its own.
  size_t twin_count;  // With itself.
} Fusion;

typedef struct {
  Fusion **items;  // Each after those that it reads from.
  size_t count;
} Fusions;

// No kernel reads more than `max_operands` stages, unless one op of the IR does.
Fusions program_fuse(Program *program, size_t max_operands);
