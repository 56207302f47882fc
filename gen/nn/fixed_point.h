// Layers in integers alone, as quantized models run on phones and accelerators.
//
// A number in fixed point is an i32 that counts 2^-15s. No step here rounds a float, so every
// healthy device gives the same bits. That is what makes a model with int8 activations worth
// testing: if floats were rounded to int8, one that lay near a tie could go either way, and each
// later layer would magnify the difference until it was as large as the quantization's own error.
//
// No step needs 64 bits. Numbers must stay within +-2^14, beyond which sums wrap around.
#pragma once

#include "gen/nn/attention.h"

enum { FIXED_BITS = 15, FIXED_ONE = 1 << FIXED_BITS };

// Numbers as narrow integers, with one step for each line along some axis: levels * steps.
typedef struct {
  const Node *levels;
  const Node *steps;  // In fixed point. They lack that axis.
} Quantized;

// The graph, and the nodes that several layers share, each made when it is first needed.
typedef struct {
  Graph *graph;
  const Node *exp_table, *gelu_table;
  Scalar gelu;        // Which one the table holds.
  const Node *input;  // Of the last linear layer, and the same in int8.
  Quantized quantized_input;
} FixedPoint;

// From and to f32. Both are exact but for the rounding to a whole count.
const Node *graph_to_fixed(Graph *graph, const Node *x);
const Node *graph_from_fixed(Graph *graph, const Node *x);

const Node *fixed_multiply(Graph *graph, const Node *a, const Node *b);

// The numbers that levels stand for, whose steps belong to the lines along the last axis.
const Node *fixed_expand(Graph *graph, Quantized x);

// As graph_linear. Each row of x is rounded to int8, and multiplied by the weight's int8 into i32.
const Node *fixed_linear(FixedPoint *fixed, const Node *x, Quantized weight, const Node *bias);

// Each row of a [..., i, dim] by each of b [..., j, dim], as 16-bit integers: [..., i, j].
const Node *fixed_dot_products(Graph *graph, const Node *a, const Node *b);

// Along the last axis.
const Node *fixed_layer_norm(Graph *graph, const Node *x, const Node *weight, const Node *bias,
                             double epsilon);

// `activation` is SCALAR_RELU or a GELU, which is looked up in a table.
const Node *fixed_activation(FixedPoint *fixed, Scalar activation, const Node *x);

// Takes only the query, key and value, which have the same leading dimensions, the scale, and a
// mask of bools. A query that sees no key gives the mean of all values.
const Node *fixed_attention(FixedPoint *fixed, Attention attention);
