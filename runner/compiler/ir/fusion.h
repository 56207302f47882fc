// A fusion is a group of stages that one kernel computes.
#pragma once

#include "runner/compiler/ir/contraction.h"

// The most elements that one row of a reduction is spread back over, within a kernel.
enum { MAX_ROW_LENGTH = 16384 };

typedef struct {
  const char *name;  // The model's, for what it computes.
  Stage *stage;      // The body runs once for each value of this stage's axes.
  Expr *body;        // An EXPR_STORE, or an EXPR_STORES if there are several results.
  StageList fused;   // All that it computes, from the last to the first.

  // Fusions that differ only in their tensors, as a model's layers do, are *repeats* of the first.
  StageList stages;     // All that it reads and writes, in the same order for each repeat.
  size_t first_repeat;  // The position of that first one, which may be its own.
  size_t repeat_count;  // With itself, and with those whose checks only have other messages.
} Fusion;

typedef struct {
  Fusion **items;  // In the program's order.
  size_t count;
} Fusions;

// The EXPR_STOREs of a fusion's body.
static inline ExprList fusion_stores(Expr **body) {
  return (*body)->kind == EXPR_STORES ? (ExprList){(*body)->args, (*body)->arg_count}
                                      : (ExprList){body, 1};
}

// Divides a fusion's axes into its *rows*, on which its loops depend, and the rest, its *columns*.
// If it has no loop, all are rows.
void fusion_find_rows(const Fusion *fusion, AxisGroup *out_rows, AxisGroup *out_columns);

// How many elements of `axes` are stored. That is all, unless they are one axis that was trimmed.
Expr *fusion_count_stored(ExprPool *pool, const Fusion *fusion, const AxisGroup *axes);

// "matmul", "gather", "reduce" or "generic": what it does, whichever form it gets.
const char *fusion_kind(ExprPool *pool, const Fusion *fusion);
