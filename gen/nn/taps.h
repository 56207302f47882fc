// Tables that resample one axis: each position of the result is a weighted sum of a few of the
// input's, which are its taps. Resizing and adaptive pooling fill them in.
#pragma once

#include "gen/nn/tensors.h"

typedef struct {
  int64_t from;   // The length of the axis,
  int64_t to;     // and that of the result's.
  int64_t width;  // Taps for each result.
  int64_t *positions;
  double *weights;
  bool is_ragged;  // Taps of weight 0 only fill a row, so even an infinity there is ignored.
} Taps;

// Set `from` and `to` first. After a fault `to` is 0, so there are no results to fill in.
void taps_allocate(Graph *graph, Taps *taps, int64_t width);

// A position outside the input moves to its nearest end.
void taps_set(Taps *taps, int64_t result, int64_t tap, int64_t position, double weight);

// The elements at the taps, which stand in a new axis after `axis`.
const Node *taps_take(Graph *graph, const Taps *taps, const Node *x, size_t axis);

// Their weighted sum.
const Node *taps_apply(Graph *graph, const Taps *taps, const Node *x, size_t axis);

// The same for bytes, in fixed point. The result is i32, from 0 to 255. It changes the weights.
const Node *taps_apply_to_bytes(Graph *graph, Taps *taps, const Node *x, size_t axis);
