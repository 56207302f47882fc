#include "runner/compiler/ir/lanes.h"

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/rewrite.h"

ExprList lanes_find_loads(ExprPool *pool, Arena *arena, Expr *expr, Expr *axis, Expr *lane) {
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

const Expr *lanes_largest_load(Expr *expr) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, expr);
  const Expr *largest = NULL;
  for (Expr **node = nodes.items; node < nodes.items + nodes.count; node++)
    if ((*node)->kind == EXPR_LOAD &&
        (!largest || stage_count((*node)->stage) > stage_count(largest->stage)))
      largest = *node;
  arena_destroy(arena);
  return largest;
}

int64_t lanes_stride_of(ExprPool *pool, const Expr *load, const Expr *variable) {
  return load && variable ? index_scale_of(stage_position(pool, load->stage, load->args), variable)
                          : 0;
}

bool lanes_step_through(ExprPool *pool, Expr *index, Expr *lane) {
  return !expr_depends_on(index_step(pool, lane, -1, index), lane);
}

bool lanes_fill(const Expr *axis, int64_t lanes) { return axis && (axis->high + 1) % lanes == 0; }

bool lanes_load_neighbours(ExprPool *pool, Expr *expr, Expr *axis, int64_t lanes) {
  if (!lanes_fill(axis, lanes)) return false;
  Arena *arena = arena_create();
  Expr *lane = expr_counter(pool, lanes);
  ExprList loads = lanes_find_loads(pool, arena, expr, axis, lane);
  bool suits = true;
  for (size_t i = 0; i < loads.count; i++) {
    const Stage *stage = loads.items[i]->stage;
    Expr *position = stage_position(pool, stage, loads.items[i]->args);
    suits &= stage->element_bytes == 4 && index_is_within(position, stage_count(stage)) &&
             lanes_step_through(pool, position, lane);
  }
  arena_destroy(arena);
  return suits;
}
