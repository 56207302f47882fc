// The layers of an encoder or a DLRM, in the model's own numbers: floats of its dtype, or for an
// int8 model the fixed point of gen/nn/fixed_point.h.
#pragma once

#include "gen/models/model.h"
#include "gen/nn/fixed_point.h"

typedef struct {
  Model *model;
  bool is_fixed;
  FixedPoint fixed;
} Layers;

// Reads PRECISION_KEYS.
MUST_CHECK Error *layers_read_precision(Model *model);

Layers layers_of(Model *model);

// From and to floats of the model's dtype.
const Node *layers_from_floats(const Layers *layers, const Node *x);
const Node *layers_to_floats(const Layers *layers, const Node *x);

// Weights in the current scope.
const Node *layers_vector(const Layers *layers, const char *name, int64_t size,
                          Distribution distribution);
Matrix layers_matrix(const Layers *layers, const char *name, int64_t rows, int64_t columns,
                     Distribution distribution);

// The rows that `ids` name, and the first `count` rows.
const Node *layers_rows(const Layers *layers, Matrix table, const Node *ids);
const Node *layers_first_rows(const Layers *layers, Matrix table, Size count);

const Node *layers_linear(Layers *layers, const Node *x, Matrix weight, const Node *bias);
const Node *layers_multiply(const Layers *layers, const Node *a, const Node *b);
const Node *layers_activation(Layers *layers, Scalar activation, const Node *x);
const Node *layers_attention(Layers *layers, Attention attention);

// Each row of a [batch, i, dim] by each of b [batch, j, dim].
const Node *layers_dot_products(const Layers *layers, const Node *a, const Node *b);

// a [batch, i, dim] by b [batch, dim, j].
const Node *layers_matmul(const Layers *layers, const Node *a, const Node *b);

// Along the last axis.
const Node *layers_norm(const Layers *layers, const Node *x, const Node *weight, const Node *bias,
                        double epsilon);
