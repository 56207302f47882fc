#include "runner/compiler/ir/rewrite.h"

#include <assert.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/ir/stage.h"

// A node like `expr`, on other arguments.
static Expr *rebuild(ExprPool *pool, const Expr *expr, Expr **args) {
  switch (expr->kind) {
    case EXPR_SUM: return index_sum(pool, expr->integer, args, expr->scales, expr->arg_count);
    case EXPR_APPLY: return operator_apply(pool, expr->op, expr->type, args);
    case EXPR_LOAD: return stage_load(pool, expr->stage, args);
    case EXPR_BOUND: return expr_bound(pool, args[0], expr->integer, expr->text);
    case EXPR_ASSERT:
      assert(expr->arg_count == 2);
      return expr_assert(pool, args[0], (Assertion){args[1], (ErrorCode)expr->integer, expr->text});
    case EXPR_CONSTANT:
    case EXPR_VARIABLE:
    case EXPR_REDUCE:
    case EXPR_LOOP:
    case EXPR_CARRY:
    case EXPR_RESULT:
    case EXPR_STORE:
    case EXPR_STORES: break;
  }
  Expr draft = *expr;
  draft.args = args;
  return expr_intern(pool, &draft);
}

Expr *expr_rewrite(ExprPool *pool, Expr *expr, PointerMap *replacements) {
  Expr *result = pointer_map_get(replacements, expr);
  if (result || !expr->arg_count) return result ? result : expr;
  Expr *args[expr->arg_count];
  bool changed = false;
  for (size_t i = 0; i < expr->arg_count; i++) {
    args[i] = expr_rewrite(pool, expr->args[i], replacements);
    changed |= args[i] != expr->args[i];
  }
  result = changed ? rebuild(pool, expr, args) : expr;
  pointer_map_set(replacements, expr, result);
  return result;
}

Expr *expr_replace(ExprPool *pool, Expr *expr, Expr *from, Expr *to) {
  return expr_substitute(pool, expr, &from, &to, 1);
}

Expr *expr_substitute(ExprPool *pool, Expr *expr, Expr *const *from, Expr *const *to,
                      size_t count) {
  PointerMap replacements = {arena_create()};
  for (size_t i = 0; i < count; i++)
    if (!expr_is_constant(from[i])) pointer_map_set(&replacements, from[i], to[i]);
  expr = expr_rewrite(pool, expr, &replacements);
  arena_destroy(replacements.arena);
  return expr;
}
