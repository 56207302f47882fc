#include "runner/compiler/ir/expr.h"

#include <string.h>
#include <sys/param.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/operator.h"
#include "runner/compiler/ir/program.h"

static uintptr_t mix(uintptr_t hash, uintptr_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

static const void *bucket_of(const Expr *expr) {
  uintptr_t hash =
      mix(mix(expr->kind * 8 + expr->type, (uintptr_t)expr->integer), (uintptr_t)expr->op);
  for (size_t i = 0; i < expr->arg_count; i++)
    hash = mix(mix(hash, expr->args[i]->id), expr->scales ? (uintptr_t)expr->scales[i] : 0);
  return (const void *)(hash | 1);
}

static bool equal(const Expr *a, const Expr *b) {
  if (a->kind != b->kind || a->type != b->type || a->integer != b->integer || a->op != b->op ||
      a->arg_count != b->arg_count)
    return false;
  for (size_t i = 0; i < a->arg_count; i++)
    if (a->args[i] != b->args[i] || (a->scales && a->scales[i] != b->scales[i])) return false;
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
                     (expr->kind == EXPR_LOOP && !loop_is_static(expr));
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
  if (index_is_within(index, extent)) return index;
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

// A node like `expr`, on other arguments.
static Expr *rebuild(ExprPool *pool, const Expr *expr, Expr **args) {
  switch (expr->kind) {
    case EXPR_SUM: return index_sum(pool, expr->integer, args, expr->scales, expr->arg_count);
    case EXPR_APPLY: return operator_apply(pool, expr->op, expr->type, args);
    case EXPR_LOAD: return stage_load(pool, expr->stage, args);
    case EXPR_BOUND: return expr_bound(pool, args[0], expr->integer, expr->text);
    case EXPR_ASSERT:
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
