// Rotary position embeddings.
#pragma once

#include "gen/nn/tensors.h"

// Turns pairs of elements along x's last axis, each by an angle whose `cos` and `sin` broadcast to
// half that axis. Partners lie half the axis apart, or with `is_interleaved` side by side.
const Node *graph_rotate_pairs(Graph *graph, const Node *x, const Node *cos, const Node *sin,
                               bool is_interleaved);
