// What the tiled forms of a matmul share: elements of the factors, and of the result.
#pragma once

#include "runner/compiler/schedule/builder.h"

// ---- Workgroups

typedef struct {
  int64_t widths[2];  // Of a workgroup's tile, along each factor.
  int64_t counts[3];  // Of tiles: along the batch, and along each factor.
} TileGrid;

TileGrid tile_grid(const Contraction *product, int64_t first_width, int64_t second_width);

// Whether it has enough tiles, and they do not reach far past the result's edges.
bool tile_grid_fills_device(const Problem *problem, TileGrid grid);

// Launches a workgroup for each tile, and gives its three numbers.
void tile_launch(Builder *builder, TileGrid grid, Expr *out_numbers[3]);

// The same, for a grid that goes along factor `first_side` first. If a factor's axis was trimmed,
// a few workgroups take its tiles in turns, so that idle ones cost nothing. tile_close ends that.
void tile_open(Builder *builder, TileGrid grid, size_t first_side, Expr *out_numbers[3]);
void tile_close(Builder *builder);

// ---- Factors

// Whether its neighbours in memory are neighbours along the sum, and not along its own axes.
bool tile_runs_along_sum(const Problem *problem, size_t side);

// How many steps of the sum one word of a factor serves, if its words lie side by side along the
// sum. That is 1 for f32, and 8 for nibbles. Otherwise 0.
int64_t tile_steps_in_word(const Problem *problem, size_t side);

// How many of a quad of neighbours along the factor's own axes lie in one word.
int64_t tile_positions_in_word(const Problem *problem, size_t side);

// The factor that has the result's innermost axis.
size_t tile_innermost_factor(const Problem *problem);

// Element `offset` of run number `number`, of runs that have `length` elements.
typedef struct {
  Expr *number;
  int64_t length, offset;
} Run;

// That element's position, kept below `extent`. If that is whole runs, they stay whole and aligned.
Expr *tile_cap_run(ExprPool *pool, Run run, int64_t extent);

// factors[side] at `position` of its own axes and `step` of the sum. Positions past the end repeat
// the last. If the sum has an end from the data, it is zero from there on.
Expr *tile_factor(Builder *builder, size_t side, Expr *batch, Expr *position, Expr *step);

// The same for a step that may lie past the product's depth, where it is zero.
Expr *tile_term(Builder *builder, size_t side, Expr *batch, Expr *position, Run step);

// ---- Sums

// Variables that start at zero, in the innermost scope.
Instruction **tile_add_sums(Builder *builder, Type type, int64_t count);

// An invocation's own tile. Its columns lie along the schedule's lane_factor.
typedef struct {
  Expr *batch;
  int64_t rows, columns;
  size_t column_side;
  Instruction **sums;  // Row by row.
  Expr *counters[2];   // Of its rows or columns along each factor.
  Expr *positions[2];  // Of those, in terms of the counters. tile_finish_all needs them.
} TileSums;

TileSums tile_begin(Builder *builder, const Schedule *schedule, Expr *batch);

// tile_finish for each sum. It takes a few rows at a time, in a loop of at most `max_rounds`.
void tile_finish_all(Builder *builder, const TileSums *tile, int64_t max_rounds);

// Applies the epilogue to a finished sum, and stores it, unless it is past the end.
void tile_finish(Builder *builder, Expr *batch, Expr *const positions[2], Instruction *sum);
