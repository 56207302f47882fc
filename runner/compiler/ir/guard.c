#include "runner/compiler/ir/guard.h"

#include "runner/compiler/ir/operator.h"

static bool always_needs(Expr *expr, const Expr *part, PointerMap *verdicts) {
  static bool answers[] = {false, true};
  if (expr->id <= part->id || !expr->is_guarded || expr->kind == EXPR_LOOP) return expr == part;
  const bool *known = pointer_map_get(verdicts, expr);
  if (known) return *known;
  bool is_select = operator_is(expr, OP_SELECT);
  bool needs = is_select && always_needs(expr->args[1], part, verdicts) &&
               always_needs(expr->args[2], part, verdicts);
  bool is_conditional = is_select || (expr->kind == EXPR_STORE && !expr_is_constant(expr->args[0]));
  for (size_t i = 0; !needs && i < (is_conditional ? 1 : expr->arg_count); i++)
    needs = always_needs(expr->args[i], part, verdicts);
  pointer_map_set(verdicts, expr, &answers[needs]);
  return needs;
}

bool expr_always_needs(Expr *expr, const Expr *part) {
  PointerMap verdicts = {arena_create()};
  bool needs = always_needs(expr, part, &verdicts);
  arena_destroy(verdicts.arena);
  return needs;
}
