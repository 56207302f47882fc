// Applies operators, folding what is known. Folding is how shapes are specialised: with the inputs'
// sizes known, all the arithmetic on sizes becomes constants.
#pragma once

#include "runner/compiler/ir/operator.h"

// op(args...), of `type`, simplified. Float arithmetic on constants is folded. The rest is
// never rearranged, except for small whole powers and softmax's division.
Expr *operator_apply(ExprPool *pool, const Operator *op, Type type, Expr **args);

// The same, where the type follows from the arguments.
Expr *operator_unary(ExprPool *pool, OperatorId id, Expr *a);
Expr *operator_binary(ExprPool *pool, OperatorId id, Expr *a, Expr *b);
Expr *operator_select(ExprPool *pool, Expr *condition, Expr *if_true, Expr *if_false);
Expr *operator_convert(ExprPool *pool, OperatorId id, Type type, Expr *a);

// Whether an integer or a double is known to be an f32.
bool operator_fits_float(const Expr *a);

// `index`, kept below `extent`, or from `low` to `high`, where it might not be.
Expr *index_cap(ExprPool *pool, Expr *index, int64_t extent);
Expr *index_clamp(ExprPool *pool, Expr *index, int64_t low, int64_t high);
