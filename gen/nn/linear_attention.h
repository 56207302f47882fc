// Linear attention, as in DeltaNet. Each head keeps a matrix. A token adds the product of its key
// and its value to that, and then reads it with its query. It is unrolled over the tokens.
#pragma once

#include "gen/nn/tensors.h"

typedef struct {
  const Node *query;  // [batch, time, heads, queries of a head, key_dim]
  const Node *key;    // [batch, time, heads, key_dim]
  const Node *value;  // [batch, time, heads, value_dim]
  const Node *state;  // [batch, heads, key_dim, value_dim]

  // These two are optional, and broadcast as the key does.
  const Node *log_decay;  // The state shrinks by this before each token.
  const Node *rate;       // The delta rule: what is added is this part of what the state lacks.
} LinearAttention;

typedef struct {
  const Node *output;  // [batch, time, heads, queries of a head, value_dim]
  const Node *states;  // After each token: [batch, time, heads, key_dim, value_dim].
  const Node *last_state;
} LinearAttentionResult;

// The time must be static.
LinearAttentionResult graph_linear_attention(Graph *graph, LinearAttention attention);
