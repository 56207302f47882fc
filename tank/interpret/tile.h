// The innermost loops of a matrix product: a few rows by a few columns, held in registers.
#pragma once

#include "tank/base/dtype.h"

enum { TILE_ROWS = 6, TILE_ROW_BYTES = 128 };

typedef struct {
  const void *left;   // [TILE_ROWS][depth]
  const void *right;  // [depth][a tile's columns]
  size_t depth;
  void *sums;  // [TILE_ROWS][a tile's columns]
} Tile;

// Adds left * right to the sums, one term after another, and rounds each step to `accumulator`.
// Elements are doubles if that is f64, and otherwise floats. TILE_ROW_BYTES of them are a row.
void tile_multiply(DType accumulator, const Tile *tile);
