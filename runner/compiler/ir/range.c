#include "runner/compiler/ir/range.h"

#include <sys/param.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/simplify.h"

// Lists the conditions that `condition` joins with OP_BOTH.
static void add_conditions(Arena *arena, Expr *condition, ExprList *list) {
  if (!operator_is(condition, OP_BOTH)) {
    *ARENA_PUSH(arena, list->items, list->count) = condition;
    return;
  }
  add_conditions(arena, condition->args[0], list);
  add_conditions(arena, condition->args[1], list);
}

// `low` is less than `high`, at most `high`, or equal to it.
typedef struct {
  Expr *low, *high;
  OperatorId test;
} Relation;

static bool read_comparison(ExprPool *pool, Expr *expr, Relation *out_relation) {
  bool is_negated = operator_is(expr, OP_NOT);
  if (is_negated) expr = expr->args[0];
  if (expr->kind != EXPR_APPLY || expr->arg_count != 2) return false;
  Type type = expr->args[0]->type;
  OperatorId id = operator_id(expr->op);
  if (type != TYPE_INT && type != TYPE_LONG) return false;
  if (id != OP_LESS && id != OP_AT_MOST && id != (is_negated ? OP_UNEQUAL : OP_EQUAL)) return false;
  if (is_negated) id = id == OP_LESS ? OP_AT_MOST : id == OP_AT_MOST ? OP_LESS : OP_EQUAL;
  Expr *sides[] = {expr->args[is_negated], expr->args[!is_negated]};
  for (size_t i = 0; type == TYPE_LONG && i < COUNT_OF(sides); i++)
    sides[i] = operator_convert(pool, OP_SATURATE, TYPE_INT, sides[i]);
  *out_relation = (Relation){sides[0], sides[1], id};
  return true;
}

// Sums of two such values cannot wrap.
static bool is_moderate(const Expr *index) {
  return index->low > INT32_MIN / 2 && index->high < INT32_MAX / 2;
}

bool range_of_comparison(ExprPool *pool, Expr *comparison, Expr *variable, Range *out_range) {
  Relation sides;
  if (!read_comparison(pool, comparison, &sides)) return false;
  bool is_low = expr_depends_on(sides.low, variable);
  Expr *own = is_low ? sides.low : sides.high, *limit = is_low ? sides.high : sides.low;
  int64_t sign = index_scale_of(own, variable);
  Expr *rest = index_step(pool, variable, -sign, own);
  if ((sign != 1 && sign != -1) || expr_depends_on(rest, variable) ||
      expr_depends_on(limit, variable) || !is_moderate(own) || !is_moderate(rest))
    return false;

  limit = index_clamp(pool, limit, own->low - 1, own->high + 1);
  Expr *edge = index_sum(pool, 0, (Expr *[]){limit, rest}, (int64_t[]){sign, -sign}, 2);
  Expr *past = index_affine(pool, edge, 1, 1);
  bool is_strict = sides.test == OP_LESS;
  if (sides.test == OP_EQUAL)
    *out_range = (Range){edge, past};
  else if (is_low == (sign == 1))
    *out_range = (Range){.upper = is_strict ? edge : past};
  else
    *out_range = (Range){.lower = is_strict ? past : edge};
  return true;
}

Window range_find_window(ExprPool *pool, Expr *condition, Expr *variable) {
  Arena *arena = arena_create();
  Window best = {expr_index(pool, 0), variable->high + 1};
  ExprList conditions = {0};
  add_conditions(arena, condition, &conditions);
  Range *ranges = arena_alloc(arena, conditions.count + 1, sizeof *ranges);
  size_t count = 1;
  ranges[0] = (Range){best.start, expr_index(pool, best.length)};
  for (size_t i = 0; i < conditions.count; i++)
    count += range_of_comparison(pool, conditions.items[i], variable, &ranges[count]);
  for (size_t i = 0; i < count; i++) {
    for (size_t k = 0; ranges[i].lower && k < count; k++) {
      Expr *length =
          ranges[k].upper ? index_step(pool, ranges[i].lower, -1, ranges[k].upper) : NULL;
      if (length && expr_is_constant(length) && length->integer < best.length)
        best = (Window){ranges[i].lower, MAX(length->integer, 1)};
    }
  }
  arena_destroy(arena);
  return best;
}
