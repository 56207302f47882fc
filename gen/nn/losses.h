// The negative log-likelihood, and how any loss is reduced to one number.
#pragma once

#include "gen/nn/tensors.h"

typedef enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM } Reduction;

// With `weights`, a mean divides by their sum instead of the count.
const Node *graph_reduce_losses(Graph *graph, const Node *losses, const Node *weights,
                                Reduction reduction);

typedef struct {
  const Node *target;   // Integer classes, or a probability for each class.
  const Node *weights;  // Optional: one for each class.
  Size ignored;         // A target class that counts for nothing.
  double smoothing;     // The part of the target that is shared out among all classes.
  Reduction reduction;
} NllLoss;

// x holds log-probabilities, as [classes] or [batch, classes, ...].
const Node *graph_nll_loss(Graph *graph, const Node *x, NllLoss loss);
