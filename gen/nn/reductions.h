// Statistics and norms over some axes of a tensor. `axes` is a mask, as for graph_reduce, and the
// result lacks those axes.
#pragma once

#include "gen/nn/tensors.h"

// graph_reduce along the last axis, if there is one.
const Node *graph_reduce_last(Graph *graph, Scalar combine, const Node *x);

// `reduced` with a dimension of 1 for each of the `axes` that it lost.
const Node *graph_keep_axes(Graph *graph, const Node *reduced, unsigned axes);

// `reduced` repeated along `axes` to have the shape of `like`.
const Node *graph_unreduce(Graph *graph, const Node *reduced, const Node *like, unsigned axes);

// The least of `positions` among the elements that are `extreme`, which came from reducing `axes`.
const Node *graph_locate(Graph *graph, const Node *x, const Node *extreme, unsigned axes,
                         const Node *positions);

const Node *graph_mean(Graph *graph, const Node *x, unsigned axes);

// The sum of the squared distances from `mean`, over the count less `correction`.
const Node *graph_variance(Graph *graph, const Node *x, const Node *mean, unsigned axes,
                           double correction);

const Node *graph_log_sum_exp(Graph *graph, const Node *x, unsigned axes);

// The p-norm. An `order` of 0 counts the elements that are not 0, and an infinite one gives the
// greatest or least magnitude.
const Node *graph_vector_norm(Graph *graph, const Node *x, double order, unsigned axes);

// The greatest sum of magnitudes, in a column for the order 1 and in a row for infinity. A negative
// order gives the least.
const Node *graph_matrix_norm(Graph *graph, const Node *x, double order, size_t rows,
                              size_t columns);

// ---- Scans, which keep the axis

// For `running`, a graph_scan of x by max or min: the latest position of each running extreme.
const Node *graph_locate_running(Graph *graph, const Node *x, const Node *running, size_t axis);

// The running graph_log_sum_exp. The axis must have a static size.
const Node *graph_log_cumsum_exp(Graph *graph, const Node *x, size_t axis);
