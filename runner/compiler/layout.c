#include "runner/compiler/layout.h"

#include "runner/compiler/index.h"

void layout_find_rows(const Fusion *fusion, AxisGroup *out_rows, AxisGroup *out_columns) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, fusion->body);
  AxisGroup all = axis_group_of(fusion->stage), rows = {.size = 1}, columns = {.size = 1};
  for (size_t i = 0; i < all.count; i++) {
    bool is_row = !fusion->body->has_loop;
    for (size_t j = 0; j < nodes.count; j++)
      is_row |= expr_is_loop(nodes.items[j]) && expr_depends_on(nodes.items[j], all.axes[i]);
    axis_group_add(is_row ? &rows : &columns, all.axes[i]);
  }
  arena_destroy(arena);
  bool is_too_long = columns.size > MAX_ROW_LENGTH;
  *out_rows = is_too_long ? all : rows;
  *out_columns = is_too_long ? (AxisGroup){.size = 1} : columns;
}

// The loads that differ from lane to lane, when `lane` runs along `axis`.
static ExprList find_lane_loads(ExprPool *pool, Arena *arena, Expr *expr, Expr *axis, Expr *lane) {
  int64_t lanes = lane->high + 1;
  Expr *vector = expr_counter(pool, (axis->high + 1) / lanes);
  ExprList nodes = expr_nodes(
               arena, expr_substitute(pool, expr, &axis,
                                      (Expr *[]){index_step(pool, vector, lanes, lane)}, 1)),
           loads = {0};
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->kind == EXPR_LOAD && expr_depends_on(nodes.items[i], lane))
      *ARENA_PUSH(arena, loads.items, loads.count) = nodes.items[i];
  return loads;
}

static bool steps_with(ExprPool *pool, Expr *index, Expr *lane) {
  return !expr_depends_on(index_step(pool, lane, -1, index), lane);
}

static bool fills_vectors(const Expr *axis, int64_t lanes) {
  return axis && (axis->high + 1) % lanes == 0;
}

bool layout_suits_lanes(ExprPool *pool, Expr *expr, Expr *axis, int64_t lanes) {
  if (!fills_vectors(axis, lanes)) return false;
  Arena *arena = arena_create();
  Expr *lane = expr_counter(pool, lanes);
  ExprList loads = find_lane_loads(pool, arena, expr, axis, lane);
  bool suits = true;
  for (size_t i = 0; i < loads.count; i++) {
    const Stage *stage = loads.items[i]->stage;
    Expr *position = stage_position(pool, stage, loads.items[i]->args);
    suits &= type_of_dtype(stage->dtype) == TYPE_FLOAT && stage_element_bytes(stage) == 4 &&
             index_is_within(position, stage_count(stage)) && steps_with(pool, position, lane);
  }
  arena_destroy(arena);
  return suits;
}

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
    layout_find_rows(fusion, &rows, &columns);
    return axis_group_innermost(&rows);
  }
  AxisGroup all = axis_group_of(fusion->stage);
  Expr *chosen = NULL;
  for (size_t side = 0; side < 2; side++) {
    Expr *axis = axis_group_innermost(&product.factors[side].own);
    StageList sources = stages_loaded_by(arena, product.factors[side].value);
    if (fills_vectors(axis, lanes) && is_free_to_move(sources.items[0]) &&
        (!chosen || axis == axis_group_innermost(&all)))
      chosen = axis;
  }
  return chosen;
}

// From the last kernel to the first, since a kernel's own layout says where its lanes run. Of
// several readers, the first in the program decides.
void fusions_choose_layouts(ExprPool *pool, Fusions fusions, int64_t lanes) {
  Arena *arena = arena_create();
  PointerMap wishes = {arena};  // From a stage to the axis that is to be blocked.
  Expr *lane = expr_counter(pool, lanes);
  for (size_t i = fusions.count; i-- > 0;) {
    Stage *stage = fusions.items[i]->stage;
    Expr **wish = pointer_map_get(&wishes, stage);
    if (wish) block_axis(stage, (size_t)(wish - stage->axes), lanes);

    Expr *axis = choose_lane_axis(arena, fusions.items[i], lanes);
    if (!fills_vectors(axis, lanes)) continue;
    // Where no reader minds, the writer has its way.
    for (size_t j = 0; !wish && is_free_to_move(stage) && j < stage->shape.rank; j++)
      if (stage->axes[j] == axis) block_axis(stage, j, lanes);
    ExprList loads = find_lane_loads(pool, arena, fusions.items[i]->body, axis, lane);
    for (Expr **load = loads.items; load < loads.items + loads.count; load++) {
      Stage *source = (*load)->stage;
      for (size_t j = 0; is_free_to_move(source) && j < source->shape.rank; j++)
        if (source->shape.dims[j] % lanes == 0 && steps_with(pool, (*load)->args[j], lane))
          pointer_map_set(&wishes, source, &source->axes[j]);
    }
  }
  arena_destroy(arena);
}
