// Discrete Fourier transforms, one axis at a time, as products with a matrix of roots of unity.
#pragma once

#include "gen/nn/tensors.h"

typedef struct {
  const Node *real;
  const Node *imaginary;
} Complex;

typedef struct {
  size_t axis;
  int64_t length;  // The operand is cut or padded to fit.
  int sign;        // Of the exponent: -1 forward.
  double scale;
  bool takes_half;  // The operand is the first half of a Hermitian signal, so the result is real.
  bool gives_half;  // Only the first length / 2 + 1 results.
} Transform;

// For a real signal, `z.imaginary` is NULL.
Complex graph_fourier(Graph *graph, Complex z, Transform transform);

// Transforms frames that lie `hop` apart along the last axis, each multiplied by `window`. The
// result is [..., frequencies, frames].
Complex graph_short_time_fourier(Graph *graph, Complex z, const Node *window, int64_t hop,
                                 Transform transform);
