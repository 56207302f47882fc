#include "runner/compiler/ir/axis_group.h"

#include "runner/compiler/ir/index.h"

void axis_group_add(AxisGroup *group, Expr *axis) {
  group->axes[group->count] = axis;
  group->extents[group->count++] = axis->high + 1;
  group->size *= axis->high + 1;
}

AxisGroup axis_group_of(const Stage *stage) {
  AxisGroup group = {.size = 1};
  for (int blocked = 0; blocked < 2; blocked++)
    for (size_t i = 0; i < stage->shape.rank; i++)
      if (stage->shape.dims[i] > 1 && (stage->blocks[i] > 1) == blocked)
        axis_group_add(&group, stage->axes[i]);
  return group;
}

Expr *axis_group_position(ExprPool *pool, const AxisGroup *group) {
  return index_flatten(pool, group->axes, group->extents, group->count);
}

void axis_group_bind(ExprPool *pool, const AxisGroup *group, Expr *position,
                     PointerMap *replacements) {
  Expr *indices[MAX_RANK];
  index_unflatten(pool, position, group->extents, group->count, indices);
  for (size_t i = 0; i < group->count; i++)
    pointer_map_set(replacements, group->axes[i], indices[i]);
}
