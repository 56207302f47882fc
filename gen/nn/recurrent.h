// RNN, GRU and LSTM, unrolled over time.
#pragma once

#include "gen/nn/tensors.h"

enum { MAX_RECURRENT_STEPS = 1 << 14 };

typedef enum { CELL_TANH, CELL_RELU, CELL_GRU, CELL_LSTM } RecurrentCell;

// One layer in one direction. Weights and biases are as for graph_linear, with the gates one after
// another: reset, update and new for a GRU; input, forget, cell and output for an LSTM.
typedef struct {
  RecurrentCell cell;
  const Node *input_weight, *hidden_weight;
  const Node *input_bias, *hidden_bias;  // Optional.
  const Node *projection;                // Optional, for an LSTM: applied to each hidden state.
  const Node *peepholes;  // Optional, for an LSTM: the memory's factors in the input, forget and
                          // output gates, one after another.
  bool resets_first;      // A GRU resets the hidden state before its weight is applied.
  const Node *lengths;    // Optional, i64 [batch]. Past its length a sequence keeps its state,
                          // and gives zeros.
} RecurrentLayer;

typedef struct {
  const Node *hidden;
  const Node *memory;  // Only an LSTM's.
} RecurrentState;

// Advances `state` by x [batch, features], and returns the new hidden state.
const Node *graph_recurrent_step(Graph *graph, const RecurrentLayer *layer, const Node *x,
                                 RecurrentState *state);

// The same over x [time, batch, features], whose length must be static. Returns the hidden state at
// each time.
const Node *graph_recurrent(Graph *graph, const RecurrentLayer *layer, const Node *x, bool backward,
                            RecurrentState *state);
