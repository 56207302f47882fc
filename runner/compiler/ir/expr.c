#include "runner/compiler/ir/expr.h"

#include <sys/param.h>

static uintptr_t mix(uintptr_t hash, uintptr_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

static const void *bucket_of(const Expr *expr) {
  uintptr_t hash =
      mix(mix(expr->kind * 8 + expr->type, (uintptr_t)expr->integer), (uintptr_t)expr->op);
  for (size_t i = 0; i < expr->arg_count; i++)
    hash =
        mix(mix(hash, expr->args[i]->id), expr->kind == EXPR_SUM ? (uintptr_t)expr->scales[i] : 0);
  return (const void *)(hash | 1);
}

static bool equal(const Expr *a, const Expr *b) {
  if (a->kind != b->kind || a->type != b->type || a->integer != b->integer || a->op != b->op ||
      a->arg_count != b->arg_count)
    return false;
  for (size_t i = 0; i < a->arg_count; i++)
    if (a->args[i] != b->args[i] || (a->kind == EXPR_SUM && a->scales[i] != b->scales[i]))
      return false;
  return true;
}

// The variables of both lists, without `bound`.
static ExprList merge_variables(Arena *arena, ExprList a, ExprList b, const Expr *bound) {
  if (!b.count || a.items == b.items) return a;
  if (!a.count && !bound) return b;
  Expr *merged[a.count + b.count];
  size_t count = 0;
  for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
    bool from_a = j == b.count || (i < a.count && a.items[i]->id <= b.items[j]->id);
    Expr *next = from_a ? a.items[i++] : b.items[j++];
    if (next != bound && (!count || merged[count - 1] != next)) merged[count++] = next;
  }
  return count == a.count ? a : (ExprList){arena_copy(arena, merged, count, sizeof(Expr *)), count};
}

static void derive_facts(Arena *arena, Expr *expr) {
  bool is_loop = expr_is_loop(expr);
  expr->free = (ExprList){0};
  expr->has_load = expr->kind == EXPR_LOAD;
  expr->has_loop = is_loop;
  expr->is_guarded = expr->kind == EXPR_BOUND || expr->kind == EXPR_ASSERT ||
                     (expr->kind == EXPR_LOOP && !expr_is_static_loop(expr));
  for (size_t i = 0; i < expr->arg_count; i++) {
    const Expr *arg = expr->args[i];
    expr->free = merge_variables(arena, expr->free, arg->free, is_loop ? expr->args[0] : NULL);
    expr->has_load |= arg->has_load;
    expr->has_loop |= arg->has_loop;
    expr->is_guarded |= arg->is_guarded;
  }
  if (expr->kind == EXPR_VARIABLE)
    expr->free = (ExprList){arena_copy(arena, &expr, 1, sizeof(Expr *)), 1};
}

Expr *expr_intern(ExprPool *pool, const Expr *draft) {
  const void *bucket = bucket_of(draft);
  Expr *first = pointer_map_get(&pool->buckets, bucket);
  for (Expr *known = first; known; known = known->next_in_bucket)
    if (equal(known, draft)) return known;

  Expr *expr = arena_copy(pool->arena, draft, 1, sizeof *expr);
  expr->args = arena_copy(pool->arena, draft->args, draft->arg_count, sizeof(Expr *));
  if (draft->scales)
    expr->scales = arena_copy(pool->arena, draft->scales, draft->arg_count, sizeof(int64_t));
  expr->id = ++pool->count;
  expr->next_in_bucket = first;
  derive_facts(pool->arena, expr);
  pointer_map_set(&pool->buckets, bucket, expr);
  return expr;
}

Expr *expr_integer(ExprPool *pool, Type type, int64_t value) {
  if (type_is_real(type))
    return expr_real(pool, type, type == TYPE_FLOAT ? (float)value : (double)value);
  value = type == TYPE_BOOL ? value & 1 : type == TYPE_INT ? (int32_t)value : value;
  return expr_intern(pool,
                     &(Expr){EXPR_CONSTANT, type, .integer = value, .low = value, .high = value});
}

Expr *expr_real(ExprPool *pool, Type type, double value) {
  return expr_intern(
      pool, &(Expr){EXPR_CONSTANT, type, .real = type == TYPE_FLOAT ? (float)value : value});
}

Expr *expr_variable(ExprPool *pool, Type type, int64_t low, int64_t high) {
  int64_t serial = (int64_t)pool->count;
  return expr_intern(pool,
                     &(Expr){EXPR_VARIABLE, type, .integer = serial, .low = low, .high = high});
}

Expr *expr_counter(ExprPool *pool, int64_t extent) {
  return extent > 1 ? expr_variable(pool, TYPE_INT, 0, extent - 1) : expr_index(pool, 0);
}

Expr *expr_bound(ExprPool *pool, Expr *index, int64_t extent, const char *subject) {
  if (index->low >= 0 && index->high < extent) return index;
  return expr_intern(pool, &(Expr){EXPR_BOUND, TYPE_INT, .integer = extent, .text = subject,
                                   .args = &index, .arg_count = 1, .high = MAX(extent - 1, 0)});
}

Expr *expr_assert(ExprPool *pool, Expr *value, Assertion assertion) {
  if (expr_is_integer(assertion.condition, true)) return value;
  return expr_intern(
      pool, &(Expr){EXPR_ASSERT, value->type, .integer = assertion.code, .text = assertion.message,
                    .args = (Expr *[]){value, assertion.condition}, .arg_count = 2,
                    .low = value->low, .high = value->high});
}

bool expr_is_integer(const Expr *expr, int64_t value) {
  return expr_is_constant(expr) && !type_is_real(expr->type) && expr->integer == value;
}

bool expr_depends_on(const Expr *expr, const Expr *variable) {
  for (size_t i = 0; i < expr->free.count; i++)
    if (expr->free.items[i] == variable) return true;
  return false;
}

static void collect(Expr *expr, PointerMap *seen, ExprList *nodes) {
  if (pointer_map_get(seen, expr)) return;
  pointer_map_set(seen, expr, expr);
  for (size_t i = 0; i < expr->arg_count; i++) collect(expr->args[i], seen, nodes);
  *ARENA_PUSH(seen->arena, nodes->items, nodes->count) = expr;
}

ExprList expr_nodes(Arena *arena, Expr *expr) {
  ExprList nodes = {0};
  collect(expr, &(PointerMap){arena}, &nodes);
  return nodes;
}
