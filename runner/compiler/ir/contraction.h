// Finds a matrix product by its structure, whichever ops and views it was written with.
#pragma once

#include "runner/compiler/ir/program.h"

// Some of a stage's axes, counted through as one.
typedef struct {
  Expr *axes[MAX_RANK];
  int64_t extents[MAX_RANK];
  size_t count;
  int64_t size;
} AxisGroup;

void axis_group_add(AxisGroup *group, Expr *axis);

// The axes of `stage` that are longer than 1, from the outermost in memory to the innermost.
AxisGroup axis_group_of(const Stage *stage);

static inline Expr *axis_group_innermost(const AxisGroup *group) {
  return group->count ? group->axes[group->count - 1] : NULL;
}

// The number of the element that the group's axes stand at.
Expr *axis_group_position(ExprPool *pool, const AxisGroup *group);

// Has `replacements` put the group's element number `position` in place of its axes.
void axis_group_bind(ExprPool *pool, const AxisGroup *group, Expr *position,
                     PointerMap *replacements);

typedef struct {
  Expr *value;
  AxisGroup own;  // The axes that only this factor depends on.
} Factor;

// A body whose only loop is the sum, over `counter`, of factors[0] * factors[1].
typedef struct {
  Expr *sum;
  Expr *counter;
  int64_t depth;
  Factor factors[2];
  AxisGroup batch;  // The other axes.
} Contraction;

// A matmul with no more rows than this, or no more columns, is *thin*.
enum { MAX_THIN_SIDE = 8 };

bool contraction_find(const Stage *stage, Expr *body, Contraction *out_contraction);
