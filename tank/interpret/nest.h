// Iterates over the points of a loop nest in runs. A run is a batch of consecutive points, with one
// in each lane.
#pragma once

#include "tank/interpret/array.h"
#include "tank/interpret/rounding.h"

typedef struct {
  size_t count;
  int64_t sizes[MAX_LOOPS];
  bool is_parallel[MAX_LOOPS];  // Points that differ in this loop store to different elements.
} Loops;

// A parallel loop for each dimension.
Loops loops_over(const Shape *shape);

// The loops in the order in which points are numbered. Those of one step are left out.
typedef struct {
  const Loops *loops;
  size_t order[MAX_LOOPS];
  size_t depth;
  size_t result_count;  // The points of the parallel loops.
  size_t step_count;    // The points of the others.
} Nest;

// With `steps_inside`, the steps of one result have consecutive numbers. Otherwise the results at
// one step do. ERROR_INPUT if the points are too many to number.
MUST_CHECK Error *nest_create(const Loops *loops, bool steps_inside, Nest *out_nest);

// Consecutive points along the innermost loop.
typedef struct {
  int64_t indices[MAX_LOOPS];  // Of the first, in the nest's order.
  size_t first_lane;
  size_t count;
} Row;

typedef struct {
  const Nest *nest;
  size_t first;  // The number of its first point.
  size_t count;  // Of points, each of which has a lane.
  size_t row_count;
  Row *rows;  // With room for one for each lane.

  // A machine that scans walks this loop itself, and the nest has only its first step.
  size_t scan_loop;
  int64_t scan_index;
} Run;

// Makes `run` the `count` points from number `first` on.
void run_place(Run *run, size_t first, size_t count);

// Where a row starts in a tensor.
int64_t run_offset(const Run *run, const Row *row, const Layout *layout);

// Each lane's index in one loop.
void run_find_indices(const Run *run, size_t loop, Word *out_indices);

// Each lane's element, of the `data` that has this dtype and layout. Only f32, f64 and integers can
// be written.
void run_read(const Run *run, DType dtype, const void *data, const Layout *layout, Word *out_words);
void run_write(const Run *run, DType dtype, void *data, const Layout *layout, const Word *words);
