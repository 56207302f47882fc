// Arithmetic in TYPE_INT, kept as sums of scaled terms with known ranges.
//
// The point is that reshapes cancel: splitting an index by division and joining it again gives the
// index back, so a chain of views costs nothing and a contiguous access is seen to be one.
// Sums wrap as i32 does. One that might wrap has the full range, and division leaves it alone.
#pragma once

#include "runner/compiler/ir/expr.h"

// constant + scales[0] * terms[0] + ...
Expr *index_sum(ExprPool *pool, int64_t constant, Expr *const *terms, const int64_t *scales,
                size_t count);

// a * scale + b, and a * scale + offset.
Expr *index_step(ExprPool *pool, Expr *a, int64_t scale, Expr *b);
Expr *index_affine(ExprPool *pool, Expr *a, int64_t scale, int64_t offset);

// Division that rounds down, and its remainder. `divisor` is positive.
Expr *index_divide(ExprPool *pool, Expr *index, int64_t divisor);
Expr *index_modulo(ExprPool *pool, Expr *index, int64_t divisor);

// Division that rounds up.
Expr *index_divide_up(ExprPool *pool, Expr *index, int64_t divisor);

// The row-major position of `indices` in a box of `extents`, and back.
Expr *index_flatten(ExprPool *pool, Expr *const *indices, const int64_t *extents, size_t rank);
void index_unflatten(ExprPool *pool, Expr *position, const int64_t *extents, size_t rank,
                     Expr **out_indices);

bool index_is_within(const Expr *index, int64_t extent);

// The factor of `term` in `index`, or 0, and the part of `index` that is constant.
int64_t index_scale_of(const Expr *index, const Expr *term);
int64_t index_constant_of(const Expr *index);

static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }
