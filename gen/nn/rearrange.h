// Rolls, diagonals and shuffles: the same elements in another arrangement.
#pragma once

#include "gen/nn/tensors.h"

// Moves each element `shift` further along `axis`. Those that leave the end come back at the start.
const Node *graph_roll(Graph *graph, const Node *x, size_t axis, Size shift);

// For x's last two axes, which diagonal each element lies on: 0 is the main one, and 1 is above it.
const Node *graph_diagonal_offsets(Graph *graph, const Node *x);

// numpy.diagonal: the two axes go, and the diagonal comes last. A positive offset is above the main
// one.
const Node *graph_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                           int64_t offset);

// The reverse: x's last axis becomes a diagonal among zeros. The two axes are the result's.
const Node *graph_embed_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                                 int64_t offset);

// x with `source`, which has the shape that graph_diagonal gives, in place of that diagonal.
const Node *graph_overwrite_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                                     int64_t offset, const Node *source);

// [..., c * r * r, h, w] as [..., c, h * r, w * r], or the inverse.
const Node *graph_pixel_shuffle(Graph *graph, const Node *x, int64_t r, bool is_inverse);

// [batch, groups * channels, ...] as [batch, channels * groups, ...].
const Node *graph_channel_shuffle(Graph *graph, const Node *x, Size groups);

// [2, count]: the rows and columns of a triangle's elements, as torch.tril_indices and
// triu_indices.
const Node *graph_triangle_indices(Graph *graph, int64_t rows, int64_t columns, int64_t offset,
                                   bool upper);
