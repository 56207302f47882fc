// Windows that slide over the last axes of a tensor, as convolution and pooling use them.
#pragma once

#include "gen/nn/tensors.h"

enum { MAX_SPATIAL = 3 };

// Each number is within the range of an i32.
typedef struct {
  int64_t size;  // In taps: the elements that one window reads.
  int64_t step;
  int64_t dilation;
  int64_t low, high;  // The padding before and after.
} SlidingAxis;

typedef struct {
  size_t count;  // Of spatial axes.
  SlidingAxis axes[MAX_SPATIAL];
  bool rounds_up;  // A last window may reach past the padding: ceil_mode.
} Sliding;

// How many positions a window spans, from its first tap to its last.
int64_t sliding_reach(const SlidingAxis *axis);

// [..., spatial...] as [..., windows..., taps...], padded with `fill`.
const Node *graph_slide(Graph *graph, const Node *x, const Sliding *sliding, double fill);

// im2col: [..., channels, height, width] as [..., channels * taps, windows].
const Node *graph_to_columns(Graph *graph, const Node *x, const Sliding *sliding);

// col2im: adds each element back where graph_to_columns takes it from, in images of `image`.
const Node *graph_from_columns(Graph *graph, const Node *x, const Sliding *sliding, Shape image);
