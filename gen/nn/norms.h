// Normalisation layers. `axes` is a mask, as for graph_reduce. Channels lie along axis 1, and
// weights and biases are optional.
#pragma once

#include "gen/nn/tensors.h"

typedef struct {
  const Node *mean;
  const Node *variance;
} Moments;

// The mean and the biased variance over `axes`, which they lack.
Moments graph_moments(Graph *graph, const Node *x, unsigned axes);

// 1 / sqrt(variance + epsilon).
const Node *graph_inverse_deviation(Graph *graph, const Node *variance, double epsilon);

// In these two, the weight and the bias broadcast against x.
const Node *graph_layer_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                             const Node *bias, double epsilon);
const Node *graph_rms_norm(Graph *graph, const Node *x, unsigned axes, const Node *weight,
                           double epsilon);

// x * weight + bias, with one of each for each channel.
const Node *graph_scale_channels(Graph *graph, const Node *x, const Node *weight, const Node *bias);

// Normalises each group of channels of each sample, and gives their moments as [batch, groups].
// This and the next two leave the weight and the bias to graph_scale_channels.
const Node *graph_group_norm(Graph *graph, const Node *x, Size groups, double epsilon,
                             Moments *out_moments);

// Normalises by running statistics, which have an element for each channel.
const Node *graph_batch_norm(Graph *graph, const Node *x, Moments running, double epsilon);

// Normalises by x's own `moments` over `axes`: batch norm in training, and instance norm.
const Node *graph_standardize(Graph *graph, const Node *x, unsigned axes, Moments moments,
                              double epsilon, DType stored);
