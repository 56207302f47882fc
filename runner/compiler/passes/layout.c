// A kernel's lanes run along one axis: tokens, say, while it sums over features. Where that axis is
// not innermost in memory, every load is a gather. So the stage is cut into blocks of one vector
// along it, and each block's elements are put side by side.
#include "runner/compiler/ir/lanes.h"
#include "runner/compiler/passes/passes.h"

static bool is_free_to_move(const Stage *stage) {
  return stage->kind == STAGE_COMPUTED && stage->home == stage && !stage->is_kept;
}

static void block_axis(Stage *stage, size_t axis, int64_t lanes) {
  if (stage->strides[axis] == 1) return;
  for (size_t i = axis; i < stage->shape.rank; i++) stage->strides[i] *= lanes;
  stage->blocks[axis] = lanes;
}

// A contraction's lanes run along the factor that is an intermediate, and best along the axis that
// its own readers want.
static Expr *choose_lane_axis(Arena *arena, const Fusion *fusion, int64_t lanes) {
  Contraction product;
  AxisGroup rows, columns;
  if (!contraction_find(fusion->stage, fusion->body, &product)) {
    fusion_find_rows(fusion, &rows, &columns);
    return axis_group_innermost(&rows);
  }
  AxisGroup all = axis_group_of(fusion->stage);
  Expr *chosen = NULL;
  for (size_t side = 0; side < 2; side++) {
    Expr *axis = axis_group_innermost(&product.factors[side].own);
    StageList sources = stages_loaded_by(arena, product.factors[side].value);
    if (lanes_fill(axis, lanes) && is_free_to_move(sources.items[0]) &&
        (!chosen || axis == axis_group_innermost(&all)))
      chosen = axis;
  }
  return chosen;
}

// From the last kernel to the first, since a kernel's own layout says where its lanes run. Of
// several readers, the first in the program decides.
void fusions_choose_layouts(ExprPool *pool, Fusions fusions, int64_t lanes) {
  Arena *arena = arena_create();
  PointerMap preferences = {arena};  // From a stage to the axis that is to be blocked.
  Expr *lane = expr_counter(pool, lanes);
  for (size_t i = fusions.count; i-- > 0;) {
    Stage *stage = fusions.items[i]->stage;
    Expr **preferred = pointer_map_get(&preferences, stage);
    if (preferred) block_axis(stage, (size_t)(preferred - stage->axes), lanes);

    Expr *axis = choose_lane_axis(arena, fusions.items[i], lanes);
    if (!lanes_fill(axis, lanes)) continue;
    // If no reader prefers a layout, block the axis that the writer's own lanes run along.
    for (size_t j = 0; !preferred && is_free_to_move(stage) && j < stage->shape.rank; j++)
      if (stage->axes[j] == axis) block_axis(stage, j, lanes);
    ExprList loads = lanes_find_loads(pool, arena, fusions.items[i]->body, axis, lane);
    for (Expr **load = loads.items; load < loads.items + loads.count; load++) {
      Stage *source = (*load)->stage;
      for (size_t j = 0; is_free_to_move(source) && j < source->shape.rank; j++)
        if (source->shape.dims[j] % lanes == 0 && lanes_step_through(pool, (*load)->args[j], lane))
          pointer_map_set(&preferences, source, &source->axes[j]);
    }
  }
  arena_destroy(arena);
}
