// The state of each model on each target, from the latest results.
#pragma once

#include "nightly/dashboard/parts.h"

typedef struct {
  const char *model;
  const char *target;
  Rows rows;         // The cases of its latest run. None if it has never reported.
  const Row *worst;  // Or NULL.
  // Set if a later run should have had this cell, but its shard never reported.
  const Row *missing;
} Cell;

typedef struct {
  Cell *cells;  // By model, then target.
  size_t cell_count;
  const char **targets;  // Sorted.
  size_t target_count;
} Grid;

Grid grid_read(Query query);

// "grid", for grid.html. `newest` is the key of the newest run.
void add_grid(Page *page, View *view, const Grid *grid, int64_t newest);
