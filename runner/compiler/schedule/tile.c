#include "runner/compiler/schedule/tile.h"

static void bind_side(ExprPool *pool, const AxisGroup *axes, Expr *position,
                      PointerMap *replacements) {
  axis_group_bind(pool, axes, index_cap(pool, position, axes->size), replacements);
}

Expr *tile_factor(Builder *builder, size_t side, Expr *batch, Expr *position, Expr *step) {
  const Contraction *product = builder->problem.product;
  PointerMap replacements = {builder->arena};
  axis_group_bind(builder->pool, &product->batch, batch, &replacements);
  bind_side(builder->pool, &product->factors[side].own, position, &replacements);
  pointer_map_set(&replacements, product->counter, step);
  return expr_rewrite(builder->pool, product->factors[side].value, &replacements);
}

Instruction **tile_add_sums(Builder *builder, const char *name, int64_t count) {
  Instruction **sums = arena_alloc(builder->arena, (size_t)count, sizeof *sums);
  Instruction *zero = kernel_integer(builder->kernel, builder->problem.product->sum->type, 0);
  for (int64_t i = 0; i < count; i++) sums[i] = block_variable(builder_block(builder), name, zero);
  return sums;
}

void tile_finish(Builder *builder, Expr *batch, Expr *const positions[2], Instruction *sum) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  PointerMap replacements = {builder->arena};
  Expr *is_inside = expr_integer(pool, TYPE_BOOL, true);
  axis_group_bind(pool, &product->batch, batch, &replacements);
  for (size_t side = 0; side < 2; side++) {
    const AxisGroup *axes = &product->factors[side].own;
    bind_side(pool, axes, positions[side], &replacements);
    is_inside = operator_binary(
        pool, OP_BOTH, is_inside,
        operator_binary(pool, OP_LESS, positions[side], expr_index(pool, axes->size)));
  }
  if (expr_is_integer(is_inside, false)) return;
  builder_open_branch(builder, is_inside);
  pointer_map_set(&replacements, product->sum, builder_variable(builder, sum));
  Expr *body = expr_rewrite(pool, builder->problem.fusion->body, &replacements);
  builder_store(builder, &body, 1);
  builder_close(builder);
}
