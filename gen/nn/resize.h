// Resizing, one axis at a time. Positions and weights are computed on the host, and rounded as a
// framework rounds them, so that a position between two elements takes the same one.
#pragma once

#include "gen/nn/tensors.h"

typedef enum {
  SAMPLE_NEAREST,        // The element under the start of each result,
  SAMPLE_NEAREST_EXACT,  // or under its centre.
  SAMPLE_LINEAR,
  SAMPLE_CUBIC,
} SampleFilter;

typedef struct {
  SampleFilter filter;
  bool is_antialiased;
  bool aligns_corners;  // The centres of the first and last elements stay in place.
  bool is_bytes;        // The elements are u8, and are filtered in fixed point. The result is i32.
  bool rounds_centre;   // SAMPLE_NEAREST_EXACT rounds a centre's position before it adds the half.
  DType precision;      // Of the arithmetic on positions.
  DType weight_dtype;
} Sampling;

// Gives `axis`, which must be static, `size` elements. `factor` is the scale that the model asked
// for, or 0 to take the ratio of the sizes.
const Node *graph_resize(Graph *graph, const Node *x, size_t axis, int64_t size, double factor,
                         Sampling sampling);

typedef struct {
  SampleFilter filter;    // With SAMPLE_NEAREST, each position is a whole number.
  double slope;           // Of a cubic, at 1.
  double stretch;         // The filter is this much wider, to antialias. At least 1.
  bool excludes_outside;  // Otherwise a tap outside the input reads its nearest end.
} Interpolation;

// The same, where the caller says at which position of the input each of `count` results lies.
const Node *graph_interpolate(Graph *graph, const Node *x, size_t axis, const double *positions,
                              int64_t count, Interpolation interpolation);

// A position or a size as an integer: rounded toward 0, and kept within the range of an i32.
int64_t resize_truncate(double x);
