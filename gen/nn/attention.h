// Scaled dot-product attention.
#pragma once

#include "gen/nn/tensors.h"

// The scores, [..., queries, keys], after each step.
typedef struct {
  const Node *scaled, *capped, *masked, *shares;
} AttentionScores;

// The leading dimensions of the query, the key and the value broadcast together.
typedef struct {
  const Node *query;  // [..., queries, dim]
  const Node *key;    // [..., keys, dim]
  const Node *value;  // [..., keys, value_dim]
  const Node *mask;  // Optional; broadcasts to [..., queries, keys]. A bool one is true where a key
                     // is visible, and a float one is added.
  double scale;
  bool mask_is_finite;  // So every query sees some key, and the guard is left out.
  bool is_causal;       // Query i sees only keys 0 to i.
  bool is_grouped;      // Each head (axis -3) of keys and values serves several heads of queries.
  double cap;           // If positive, each score becomes cap * tanh(score / cap) before the mask.
  AttentionScores *out_scores;  // Optional.
} Attention;

// A query that sees no key gives zeros.
const Node *graph_attention(Graph *graph, Attention attention);

// A mask of either kind, or NULL for none, with the keys also hidden that are not `visible`.
const Node *graph_restrict_mask(Graph *graph, const Node *mask, const Node *visible);
