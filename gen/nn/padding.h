// Padding with a number, or with the tensor's own elements.
#pragma once

#include "gen/nn/tensors.h"

typedef enum {
  PAD_CONSTANT,
  PAD_REFLECT,    // c b | a b c | b a
  PAD_REPLICATE,  // a a | a b c | c c
  PAD_CIRCULAR,   // b c | a b c | a b
} PadMode;

// Takes a margin for each dimension; a negative one cuts. `fill` is for PAD_CONSTANT, and is 0 if
// absent.
const Node *graph_pad_by_mode(Graph *graph, const Node *x, const Margin *margins, PadMode mode,
                              const Node *fill);
