// Sampling an image or a volume at a grid of points, and making such a grid. Coordinates run from
// -1 to 1 across the image, and name its axes from the last to the first: x, y, z.
#pragma once

#include "gen/nn/windows.h"

typedef enum { GRID_BILINEAR, GRID_NEAREST, GRID_BICUBIC } GridMode;

// What a point outside the image reads.
typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } GridOutside;

typedef struct {
  GridMode mode;
  GridOutside outside;
  bool aligns_corners;  // -1 and 1 are the centres of the outermost pixels, not their far edges.
  DType stored;
} GridSampling;

// x [batch, channels, spatial...] at grid [batch, points..., coordinates] gives
// [batch, channels, points...].
const Node *graph_grid_sample(Graph *graph, const Node *x, const Node *grid, GridSampling options);

// Applies each matrix of `theta` to the (x, y, 1) or (x, y, z, 1) of evenly spaced `points`.
const Node *graph_affine_grid(Graph *graph, const Node *theta, Shape points, bool aligns_corners,
                              DType stored);
