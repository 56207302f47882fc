#include "runner/compiler/ir/fusion.h"

#include "runner/compiler/ir/attention.h"

void fusion_find_rows(const Fusion *fusion, AxisGroup *out_rows, AxisGroup *out_columns) {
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

Expr *fusion_count_stored(ExprPool *pool, const Fusion *fusion, const AxisGroup *axes) {
  const Expr *condition = fusion->body->args[0];
  bool is_trimmed =
      fusion->stage->is_trimmed && axes->count == 1 && condition->args[0] == axes->axes[0];
  return is_trimmed ? condition->args[1] : expr_index(pool, axes->size);
}

static bool has_loaded_index(Expr *body) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, body);
  bool found = false;
  for (size_t i = 0; i < nodes.count; i++)
    for (size_t j = 0; nodes.items[i]->kind == EXPR_LOAD && j < nodes.items[i]->arg_count; j++)
      found |= nodes.items[i]->args[j]->has_load;
  arena_destroy(arena);
  return found;
}

const char *fusion_kind(ExprPool *pool, const Fusion *fusion) {
  if (contraction_find(fusion->stage, fusion->body, &(Contraction){0}) ||
      attention_find(pool, fusion->stage, fusion->body, &(Attention){0}))
    return "matmul";
  return has_loaded_index(fusion->body) ? "gather" : fusion->body->has_loop ? "reduce" : "generic";
}
