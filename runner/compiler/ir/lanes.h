// What the lanes of a subgroup load, if they take neighbouring values of one axis.
#pragma once

#include "runner/compiler/ir/program.h"

// Whether `axis`, which may be NULL, is a whole number of subgroups long.
bool lanes_fill(const Expr *axis, int64_t lanes);

// The loads of `expr` that differ from lane to lane, when the variable `lane` runs along `axis`.
ExprList lanes_find_loads(ExprPool *pool, Arena *arena, Expr *expr, Expr *axis, Expr *lane);

// The load in `expr` from the largest stage, or NULL.
const Expr *lanes_largest_load(Expr *expr);

// How many elements on a load goes when `variable` grows by 1, or 0 if that is no constant.
int64_t lanes_stride_of(ExprPool *pool, const Expr *load, const Expr *variable);

// Whether `index` is one more in each next lane.
bool lanes_step_through(ExprPool *pool, Expr *index, Expr *lane);

// Whether lanes that run along `axis` find all that `expr` loads for them side by side.
bool lanes_load_neighbours(ExprPool *pool, Expr *expr, Expr *axis, int64_t lanes);
