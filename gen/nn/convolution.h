// Convolution over one to three spatial axes, plain or transposed.
#pragma once

#include "gen/nn/windows.h"

typedef struct {
  const Node *weight;  // [filters, channels / groups, taps...]. If transposed, it is
                       // [channels, filters / groups, taps...].
  const Node *bias;    // Optional: [filters].
  Sliding sliding;     // Its sizes are the weight's taps.
  Size groups;
  bool is_transposed;
  int64_t output_padding[MAX_SPATIAL];  // If transposed, added to the end of each axis.
} Convolution;

// x is [batch, channels, spatial...]. For f16 and bf16, the result is in f32, and for i8
// in i32.
const Node *graph_convolution(Graph *graph, const Node *x, Convolution convolution);
