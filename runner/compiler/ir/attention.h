// Finds attention by its structure: a sum over keys of weight * value, where the weight follows
// from a dot product for that key, and from reductions of those over all keys, as in a softmax.
#pragma once

#include "runner/compiler/ir/contraction.h"

typedef struct {
  Expr *sum;
  Expr *counter;  // Of the keys.
  int64_t length;
  Expr *weight, *value;
  Expr *dot;            // An EXPR_REDUCE of a product, for the key at `counter`.
  ExprList reductions;  // Over the keys, each after those that it uses.

  AxisGroup rows;     // The queries: axes on which the keys and the values do not depend.
  AxisGroup columns;  // Axes on which the weight does not depend.
  AxisGroup batch;    // The other axes.
} Attention;

// The list of reductions lives in the pool's arena.
bool attention_find(ExprPool *pool, const Stage *stage, Expr *body, Attention *out_attention);
