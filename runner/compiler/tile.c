#include "runner/compiler/tile.h"

#include "runner/compiler/index.h"
#include "runner/compiler/operator.h"

static void bind_side(Glsl *glsl, const AxisGroup *axes, Expr *position, PointerMap *replacements) {
  axis_group_bind(glsl->pool, axes, index_cap(glsl->pool, position, axes->size), replacements);
}

Expr *tile_factor(Glsl *glsl, const Contraction *product, size_t side, Expr *batch, Expr *position,
                  Expr *step) {
  PointerMap replacements = {glsl->arena};
  axis_group_bind(glsl->pool, &product->batch, batch, &replacements);
  bind_side(glsl, &product->factors[side].own, position, &replacements);
  pointer_map_set(&replacements, product->counter, step);
  return expr_rewrite(glsl->pool, product->factors[side].value, &replacements);
}

void tile_finish(Glsl *glsl, const Contraction *product, Expr *batch, Expr *const positions[2],
                 const char *sum) {
  ExprPool *pool = glsl->pool;
  const Fusion *fusion = glsl->shader->fusion;
  PointerMap replacements = {glsl->arena};
  Expr *is_inside = expr_integer(pool, TYPE_BOOL, true);
  axis_group_bind(pool, &product->batch, batch, &replacements);
  for (size_t side = 0; side < 2; side++) {
    const AxisGroup *axes = &product->factors[side].own;
    bind_side(glsl, axes, positions[side], &replacements);
    is_inside = operator_binary(
        pool, OP_BOTH, is_inside,
        operator_binary(pool, OP_LESS, positions[side], expr_index(pool, axes->size)));
  }
  if (expr_is_integer(is_inside, false)) return;
  glsl_open_branch(glsl, is_inside);
  pointer_map_set(&replacements, product->sum, glsl_variable(glsl, product->sum->type, sum));
  Expr *value = expr_rewrite(pool, fusion->body, &replacements);
  Expr *position = stage_position(pool, fusion->stage, fusion->stage->axes);
  glsl_store(glsl, expr_rewrite(pool, position, &replacements), &value, 1);
  glsl_close(glsl);
}
