// Loops inside an expression: linalg's reductions and scf's loops over scalars.
#pragma once

#include "runner/compiler/ir/expr.h"

// for (counter = lower; counter < upper; counter++), with each carried value going from its `init`
// through its `next`. An EXPR_LOOP's arguments are these, in this order.
typedef struct {
  Expr *counter;
  Expr *lower;
  Expr *upper;
  Expr **inits;
  Expr **nexts;  // In terms of the counter and of loop_carry.
  size_t carry_count;
  bool can_stop;  // It ends early after a step that leaves the first carried value false.
} Loop;

Loop loop_of(const Expr *node);

// The one EXPR_LOOP or EXPR_REDUCE in `expr`, or NULL if it has none or several.
Expr *loop_find_only(Expr *expr);

// A counter for a loop with these bounds, which need not be constants.
Expr *loop_counter(ExprPool *pool, const Expr *lower, const Expr *upper);
Expr *loop_carry(ExprPool *pool, Expr *counter, size_t slot, Type type);
bool loop_uses_carry(Expr *expr, const Expr *counter);

// A loop with a new counter, whose `inits` and `nexts` are still to be set.
Loop loop_begin(ExprPool *pool, Expr *lower, Expr *upper, size_t carry_count);

// Replaces the carried `values` with those after the step at which the counter is `at`.
void loop_step(ExprPool *pool, const Loop *loop, Expr *at, Expr **values);

// Moves what `condition` says of the counter into the loop's bounds, and gives the rest of it.
Expr *loop_absorb_condition(ExprPool *pool, Loop *loop, Expr *condition);

// If `expr` is op(total, term), for an operator that may be applied in any order, gives the term.
Expr *loop_find_term(ExprPool *pool, Expr *expr, Expr *total, const Operator **out_op);

// Carried value `slot` after the loop, in the best form that is found for it: a sum or a maximum
// becomes an EXPR_REDUCE, and a loop that skips all but a range of its steps takes only those.
Expr *loop_result(ExprPool *pool, const Loop *loop, size_t slot);

// The same for an EXPR_LOOP, as it stands.
Expr *loop_result_of(ExprPool *pool, Expr *node, size_t slot);

// Finds a *prefix loop* in `expr`: one that takes a step more for each higher value of one of
// `axes`, and does not otherwise depend on that axis. One run of it then serves the whole axis.
typedef struct {
  Expr *node;
  Expr *axis;
} PrefixLoop;

bool loop_find_prefix(ExprPool *pool, Expr *expr, Expr *const *axes, size_t rank,
                      PrefixLoop *out_prefix);

// `term` for each value of `counter`, combined by `op`.
Expr *loop_reduce(ExprPool *pool, const Operator *op, Expr *counter, Expr *term);

// A reduction may have an *end* that comes from the data. That is at least 1, and is a multiple of
// END_MULTIPLE unless it is the counter's whole extent. What its terms load past it is undefined.
enum { END_MULTIPLE = 16 };

static inline Expr *loop_end_of(const Expr *reduction) {
  return reduction->arg_count > 2 ? reduction->args[2] : NULL;
}

// The end, or else the counter's extent.
Expr *loop_steps_of(ExprPool *pool, const Expr *reduction);

// The identity element of `op`, such as 0 for a sum. NULL if `op` cannot be used in a reduction.
Expr *loop_identity(ExprPool *pool, const Operator *op, Type type);

// `expr` for each of `count` values of `variable`. Where the copies would each run a loop with the
// same bounds, they share one loop, and with it the loads that they have in common.
void loop_unroll(ExprPool *pool, Expr *expr, Expr *variable, Expr *const *values, size_t count,
                 Expr **out_copies);
