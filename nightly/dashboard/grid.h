// The state of each model on each target, from the latest results.
#pragma once

#include "nightly/dashboard/page.h"

typedef struct {
  const char *model;
  const char *target;
  Rows rows;           // The cases of its latest run. None if it has never reported.
  const Row *worst;    // Or NULL.
  const Row *missing;  // Its place in a later run whose shard never reported, or NULL.
} Cell;

typedef struct {
  Cell *cells;  // By model, then target.
  size_t cell_count;
  const char **targets;  // Sorted.
  size_t target_count;
} Grid;

Grid grid_read(Query query);

// `newest` is the key of the newest run.
void emit_grid(Page *page, const Grid *grid, int64_t newest);
