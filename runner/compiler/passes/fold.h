// What the passes that find sorts, scatters and scans share. Each looks for a *fold*: a stage's
// only loop, which carries one value and changes it in the steps where some condition holds.
#pragma once

#include "runner/compiler/ir/contraction.h"
#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"

typedef struct {
  Expr *result;  // The part of the stage's body that it gives.
  Expr *counter, *lower, *upper;
  Expr *init, *carry;
  Expr *condition;
  Expr *next;  // The carried value after a step in which the condition holds.

  // If the steps may be taken in any order, `next` is op(carry, term). Otherwise these are NULL.
  const Operator *op;
  Expr *term;
} Fold;

bool fold_find(ExprPool *pool, Stage *stage, Fold *out_fold);

// The steps of a fold that goes from 0 to a constant. Otherwise 0.
int64_t fold_steps(const Fold *fold);

// The carried value after one step from `carry`, with the counter at `at`.
Expr *fold_step(ExprPool *pool, const Fold *fold, Expr *carry, Expr *at);

// The axes of `stage` on which `expr` depends, other than `except`. Each of their values picks one
// *line* to be sorted or scanned, and helper stages have all lines along their first axis.
AxisGroup fold_find_lines(const Stage *stage, const Expr *expr, const Expr *except);

// `expr` in line number `line`, with `at` in place of `counter`.
Expr *fold_in_line(ExprPool *pool, Expr *expr, const AxisGroup *lines, Expr *line, Expr *counter,
                   Expr *at);

// A computed stage that will have memory of its own. It is still to be given a body, and added.
Stage *fold_begin_helper(ExprPool *pool, const char *label, Type type, Shape shape);
