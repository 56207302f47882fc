// What a condition says about the values of one integer variable.
#pragma once

#include "runner/compiler/ir/expr.h"

// lower <= variable < upper. A side that is open is NULL. Neither depends on the variable.
typedef struct {
  Expr *lower;
  Expr *upper;
} Range;

// The range in which one comparison holds. False if that is not known exactly.
bool range_of_comparison(ExprPool *pool, Expr *comparison, Expr *variable, Range *out_range);

// A run of values of a known length, outside which a condition never holds.
typedef struct {
  Expr *start;
  int64_t length;
} Window;

// The shortest that is found. At worst it is all values of the variable, which start at 0.
Window range_find_window(ExprPool *pool, Expr *condition, Expr *variable);
