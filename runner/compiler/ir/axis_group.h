// Some of a stage's axes, counted through in row-major order as if they were one.
#pragma once

#include "runner/compiler/ir/stage.h"

// Start with `AxisGroup group = {.size = 1}`.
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
