#include "runner/compiler/ir/attention.h"

#include "runner/compiler/ir/operator.h"
#include "runner/compiler/ir/rewrite.h"

static bool is_sum_of_products(const Expr *node) {
  return node->kind == EXPR_REDUCE && node->op == operator_get(OP_ADD) &&
         node->type == TYPE_FLOAT && !node->is_guarded && operator_is(node->args[1], OP_MULTIPLY);
}

static ExprList list_loops(Arena *arena, Expr *expr) {
  ExprList nodes = expr_nodes(arena, expr), loops = {nodes.items};
  for (size_t i = 0; i < nodes.count; i++)
    if (expr_is_loop(nodes.items[i])) loops.items[loops.count++] = nodes.items[i];
  return loops;
}

// Whether `loop` is the dot product, at the counter of one of the reductions.
static bool repeats_dot(ExprPool *pool, const Attention *found, const Expr *loop) {
  for (size_t i = 0; i < found->reductions.count; i++)
    if (loop == expr_replace(pool, found->dot, found->counter, found->reductions.items[i]->args[0]))
      return true;
  return false;
}

// Sorts the weight's loops into the dot product and the reductions.
static bool sort_loops(ExprPool *pool, const Stage *stage, ExprList loops, Attention *found) {
  for (Expr **loop = loops.items; loop < loops.items + loops.count; loop++) {
    if ((*loop)->kind != EXPR_REDUCE) return false;
    if (expr_depends_on(*loop, found->counter)) found->dot = *loop;
    if (stage_count_counters(stage, *loop)) continue;
    if ((*loop)->args[0]->high != found->counter->high) return false;
    *ARENA_PUSH(pool->arena, found->reductions.items, found->reductions.count) = *loop;
  }
  if (!found->dot || !is_sum_of_products(found->dot) || found->dot->args[1]->has_loop ||
      stage_count_counters(stage, found->dot) > 1)
    return false;
  for (Expr **loop = loops.items; loop < loops.items + loops.count; loop++)
    if (stage_count_counters(stage, *loop) && *loop != found->dot &&
        !repeats_dot(pool, found, *loop))
      return false;
  return found->reductions.count > 0;
}

static void sort_axes(const Stage *stage, Attention *found) {
  AxisGroup all = axis_group_of(stage);
  Expr *const *factors = found->dot->args[1]->args;
  const Expr *key = factors[expr_depends_on(factors[1], found->counter)];
  found->rows = found->columns = found->batch = (AxisGroup){.size = 1};
  for (Expr **axis = all.axes; axis < all.axes + all.count; axis++) {
    bool is_shared = expr_depends_on(key, *axis) || expr_depends_on(found->value, *axis);
    axis_group_add(!expr_depends_on(found->weight, *axis) ? &found->columns
                   : is_shared                            ? &found->batch
                                                          : &found->rows,
                   *axis);
  }
}

bool attention_find(ExprPool *pool, const Stage *stage, Expr *body, Attention *out_attention) {
  if (!body->has_loop) return false;
  Arena *arena = arena_create();
  ExprList loops = list_loops(arena, body);
  Expr *sum = loops.items[loops.count - 1];
  bool is_found = loops.count > 2 && is_sum_of_products(sum);
  if (is_found) {
    Expr *const *factors = sum->args[1]->args;
    size_t side = factors[1]->has_loop;
    *out_attention =
        (Attention){sum, sum->args[0], sum->args[0]->high + 1, factors[side], factors[!side]};
    ExprList inner = list_loops(arena, factors[side]);
    is_found = !factors[!side]->has_loop && inner.count + 1 == loops.count &&
               sort_loops(pool, stage, inner, out_attention);
  }
  if (is_found) sort_axes(stage, out_attention);
  arena_destroy(arena);
  return is_found;
}
