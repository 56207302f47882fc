#include "runner/compiler/ir/loop.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/ir/guard.h"
#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/range.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"

enum { UPPER = 2, FIRST_INIT = 3 };

Loop loop_of(const Expr *node) {
  size_t count = (node->arg_count - FIRST_INIT) / 2;
  Expr **inits = node->args + FIRST_INIT;
  return (Loop){node->args[0], node->args[1], node->args[2], inits,
                inits + count, count,         node->integer};
}

Expr *loop_counter(ExprPool *pool, const Expr *lower, const Expr *upper) {
  return expr_variable(pool, TYPE_INT, lower->low, MAX(lower->low, upper->high - 1));
}

static Expr *slot_node(ExprPool *pool, ExprKind kind, Expr *owner, size_t slot, Type type) {
  return expr_intern(pool, &(Expr){kind, type, .integer = (int64_t)slot, .args = &owner,
                                   .arg_count = 1, .low = INT32_MIN, .high = INT32_MAX});
}

Expr *loop_carry(ExprPool *pool, Expr *counter, size_t slot, Type type) {
  return slot_node(pool, EXPR_CARRY, counter, slot, type);
}

Loop loop_begin(ExprPool *pool, Expr *lower, Expr *upper, size_t carry_count) {
  return (Loop){loop_counter(pool, lower, upper),
                lower,
                upper,
                arena_alloc(pool->arena, carry_count, sizeof(Expr *)),
                arena_alloc(pool->arena, carry_count, sizeof(Expr *)),
                carry_count};
}

Expr *loop_result_of(ExprPool *pool, Expr *node, size_t slot) {
  return slot_node(pool, EXPR_RESULT, node, slot, loop_of(node).inits[slot]->type);
}

static Expr *make_node(ExprPool *pool, const Loop *loop) {
  Expr *args[FIRST_INIT + 2 * loop->carry_count];
  args[0] = loop->counter;
  args[1] = loop->lower;
  args[2] = loop->upper;
  memcpy(args + FIRST_INIT, loop->inits, loop->carry_count * sizeof(Expr *));
  memcpy(args + FIRST_INIT + loop->carry_count, loop->nexts, loop->carry_count * sizeof(Expr *));
  return expr_intern(pool, &(Expr){EXPR_LOOP, .integer = loop->can_stop, .args = args,
                                   .arg_count = COUNT_OF(args)});
}

Expr *loop_reduce(ExprPool *pool, const Operator *op, Expr *counter, Expr *term) {
  return expr_intern(pool,
                     &(Expr){EXPR_REDUCE, term->type, .op = op, .args = (Expr *[]){counter, term},
                             .arg_count = 2, .low = INT32_MIN, .high = INT32_MAX});
}

Expr *loop_steps_of(ExprPool *pool, const Expr *reduction) {
  return loop_end_of(reduction) ?: expr_index(pool, reduction->args[0]->high + 1);
}

Expr *loop_identity(ExprPool *pool, const Operator *op, Type type) {
  int64_t largest = type == TYPE_INT ? INT32_MAX : INT64_MAX;
  switch (operator_id(op)) {
    case OP_ADD:
    case OP_OR:
    case OP_EITHER: return expr_integer(pool, type, 0);
    case OP_MULTIPLY:
    case OP_BOTH: return expr_integer(pool, type, 1);
    case OP_AND: return expr_integer(pool, type, -1);
    case OP_MIN: return expr_integer(pool, type, largest);
    case OP_MAX: return expr_integer(pool, type, -largest - 1);
    case OP_MINIMUM: return expr_real(pool, type, INFINITY);
    case OP_MAXIMUM: return expr_real(pool, type, -INFINITY);
    default: return NULL;
  }
}

// Whether `expr` uses a value that the loop over `counter` carries, other than `allowed`.
static bool uses_carry(Expr *expr, const Expr *counter, const Expr *allowed) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, expr);
  bool found = false;
  for (size_t i = 0; i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    found |= node->kind == EXPR_CARRY && node->args[0] == counter && node != allowed;
  }
  arena_destroy(arena);
  return found;
}

bool loop_uses_carry(Expr *expr, const Expr *counter) { return uses_carry(expr, counter, NULL); }

Expr *loop_find_term(ExprPool *pool, Expr *expr, Expr *total, const Operator **out_op) {
  if (expr->kind == EXPR_SUM && index_scale_of(expr, total) == 1) {
    *out_op = operator_get(OP_ADD);
    return index_step(pool, total, -1, expr);
  }
  if (expr->kind != EXPR_APPLY || !loop_identity(pool, expr->op, expr->type) ||
      (expr->args[0] != total && expr->args[1] != total))
    return NULL;
  *out_op = expr->op;
  return expr->args[expr->args[0] == total];
}

static bool is_rounding(const Expr *expr) {
  return operator_is(expr, OP_ROUND_F16) || operator_is(expr, OP_ROUND_BF16);
}

// The result of a static loop of one value, if its steps may be taken in any order. Half-precision
// sums are kept in f32 and rounded at the end, as every framework keeps them.
static Expr *as_reduction(ExprPool *pool, const Loop *loop, Expr *carry) {
  Expr *rounding = is_rounding(loop->nexts[0]) ? loop->nexts[0] : NULL;
  const Operator *op;
  Expr *term = loop_find_term(pool, rounding ? rounding->args[0] : loop->nexts[0], carry, &op);
  if (!term || loop_uses_carry(term, loop->counter)) return NULL;
  if (rounding && is_rounding(term) && operator_is(term->args[0], OP_MULTIPLY))
    term = term->args[0];

  Expr *result = loop_reduce(pool, op, loop->counter, term);
  if (loop->inits[0] != loop_identity(pool, op, term->type))
    result = operator_apply(pool, op, term->type, (Expr *[]){loop->inits[0], result});
  return rounding ? operator_apply(pool, rounding->op, result->type, &result) : result;
}

Expr *loop_absorb_condition(ExprPool *pool, Loop *loop, Expr *condition) {
  if (operator_is(condition, OP_BOTH)) {
    Expr *first = loop_absorb_condition(pool, loop, condition->args[0]);
    return operator_binary(pool, OP_BOTH, first,
                           loop_absorb_condition(pool, loop, condition->args[1]));
  }
  Range range;
  if (!range_of_comparison(pool, condition, loop->counter, &range)) return condition;
  if (range.lower) loop->lower = operator_binary(pool, OP_MAX, loop->lower, range.lower);
  if (range.upper) loop->upper = operator_binary(pool, OP_MIN, loop->upper, range.upper);
  return expr_integer(pool, TYPE_BOOL, true);
}

// torch-mlir's embedding bag visits every id for every bag, and a cumulative sum every element for
// every element. This turns their tests into bounds.
static void skip_idle_steps(ExprPool *pool, Loop *loop, Expr *carry) {
  Expr *next = loop->nexts[0];
  if (!operator_is(next, OP_SELECT) || next->args[2] != carry) return;
  loop->nexts[0] =
      operator_select(pool, loop_absorb_condition(pool, loop, next->args[0]), next->args[1], carry);
}

void loop_step(ExprPool *pool, const Loop *loop, Expr *at, Expr **values) {
  PointerMap replacements = {arena_create()};
  pointer_map_set(&replacements, loop->counter, at);
  for (size_t i = 0; i < loop->carry_count; i++)
    pointer_map_set(&replacements, loop_carry(pool, loop->counter, i, values[i]->type), values[i]);
  for (size_t i = 0; i < loop->carry_count; i++)
    values[i] = expr_rewrite(pool, loop->nexts[i], &replacements);
  arena_destroy(replacements.arena);
}

static Expr *after_one_step(ExprPool *pool, const Loop *loop, size_t slot) {
  Expr *values[loop->carry_count];
  memcpy(values, loop->inits, sizeof values);
  loop_step(pool, loop, loop->lower, values);
  return values[slot];
}

Expr *loop_result(ExprPool *pool, const Loop *loop, size_t slot) {
  Expr *init = loop->inits[slot], *carry = loop_carry(pool, loop->counter, slot, init->type);
  bool is_static =
      expr_is_constant(loop->lower) && expr_is_constant(loop->upper) && !loop->can_stop;
  if (loop->upper->high <= loop->lower->low) return init;
  if (is_static && loop->upper->integer == loop->lower->integer + 1)
    return after_one_step(pool, loop, slot);
  if (!is_static || uses_carry(loop->nexts[slot], loop->counter, carry))
    return slot_node(pool, EXPR_RESULT, make_node(pool, loop), slot, init->type);

  Expr *only = loop_carry(pool, loop->counter, 0, init->type);
  Expr *next = expr_substitute(pool, loop->nexts[slot], &carry, &only, 1);
  Loop alone = {loop->counter, loop->lower, loop->upper, &init, &next, 1};
  Expr *reduction = expr_is_integer(loop->lower, 0) ? as_reduction(pool, &alone, only) : NULL;
  if (reduction) return reduction;
  skip_idle_steps(pool, &alone, only);
  return slot_node(pool, EXPR_RESULT, make_node(pool, &alone), 0, init->type);
}

// Makes one loop that does the work of `node` for all copies, and has each copy use its results.
static void share_loop(ExprPool *pool, Expr *node, PointerMap *copies, size_t count) {
  Loop loop = loop_of(node), shared = loop;
  shared.carry_count *= count;
  shared.inits = arena_alloc(copies->arena, shared.carry_count, sizeof(Expr *));
  shared.nexts = arena_alloc(copies->arena, shared.carry_count, sizeof(Expr *));
  for (size_t slot = 0; slot < shared.carry_count; slot++) {
    size_t own = slot % loop.carry_count;
    Type type = loop.inits[own]->type;
    pointer_map_set(&copies[slot / loop.carry_count], loop_carry(pool, loop.counter, own, type),
                    loop_carry(pool, loop.counter, slot, type));
  }
  for (size_t slot = 0; slot < shared.carry_count; slot++) {
    PointerMap *copy = &copies[slot / loop.carry_count];
    shared.inits[slot] = expr_rewrite(pool, loop.inits[slot % loop.carry_count], copy);
    shared.nexts[slot] = expr_rewrite(pool, loop.nexts[slot % loop.carry_count], copy);
  }
  Expr *merged = make_node(pool, &shared);
  for (size_t slot = 0; slot < shared.carry_count; slot++) {
    size_t own = slot % loop.carry_count;
    Type type = loop.inits[own]->type;
    pointer_map_set(&copies[slot / loop.carry_count], slot_node(pool, EXPR_RESULT, node, own, type),
                    slot_node(pool, EXPR_RESULT, merged, slot, type));
  }
}

Expr *loop_find_only(Expr *expr) {
  if (!expr->has_loop) return NULL;
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, expr);
  Expr *found = NULL;
  size_t count = 0;
  for (size_t i = 0; i < nodes.count; i++) {
    if (!expr_is_loop(nodes.items[i])) continue;
    found = nodes.items[i];
    count++;
  }
  arena_destroy(arena);
  return count == 1 ? found : NULL;
}

static bool is_prefix_along(ExprPool *pool, const Expr *node, Expr *axis) {
  Loop loop = loop_of(node);
  Expr *steps = index_step(pool, loop.lower, -1, loop.upper);
  if (loop.can_stop || expr_is_constant(axis) || steps != index_affine(pool, axis, 1, 1))
    return false;
  for (size_t i = 0; i < node->arg_count; i++)
    if (i != UPPER && expr_depends_on(node->args[i], axis)) return false;
  return true;
}

bool loop_find_prefix(ExprPool *pool, Expr *expr, Expr *const *axes, size_t rank,
                      PrefixLoop *out_prefix) {
  if (!expr->has_loop || !expr->is_guarded) return false;
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, expr);
  PrefixLoop found = {0};
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *node = nodes.items[i];
    size_t axis_count = 0;
    for (size_t k = 0; k < rank; k++) axis_count += expr_depends_on(node, axes[k]);
    if (node->kind != EXPR_LOOP || axis_count < node->free.count) continue;
    for (size_t k = 0; k < rank; k++)
      if (is_prefix_along(pool, node, axes[k]) && expr_always_needs(expr, node))
        found = (PrefixLoop){node, axes[k]};
  }
  arena_destroy(arena);
  *out_prefix = found;
  return found.node != NULL;
}

// Rewrites `reduction` in `*expr` as an EXPR_LOOP, and gives that.
static Expr *put_in_order(ExprPool *pool, Expr **expr, Expr *reduction) {
  Expr *counter = reduction->args[0], *carry = loop_carry(pool, counter, 0, reduction->type);
  Expr *init = loop_identity(pool, reduction->op, reduction->type);
  Expr *next =
      operator_apply(pool, reduction->op, reduction->type, (Expr *[]){carry, reduction->args[1]});
  Expr *node = make_node(
      pool, &(Loop){counter, expr_index(pool, 0), loop_steps_of(pool, reduction), &init, &next, 1});
  Expr *result = slot_node(pool, EXPR_RESULT, node, 0, reduction->type);
  *expr = expr_substitute(pool, *expr, &reduction, &result, 1);
  return node;
}

// Whether `variable` has a say in whether the one loop in `expr` runs.
static bool decides_on_loop(Arena *arena, Expr *expr, const Expr *variable) {
  ExprList nodes = expr_nodes(arena, expr);
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *const *args = nodes.items[i]->args;
    if (operator_is(nodes.items[i], OP_SELECT) && !args[0]->has_loop &&
        expr_depends_on(args[0], variable) && (args[1]->has_loop || args[2]->has_loop))
      return true;
  }
  return false;
}

void loop_unroll(ExprPool *pool, Expr *expr, Expr *variable, Expr *const *values, size_t count,
                 Expr **out_copies) {
  Arena *arena = arena_create();
  PointerMap *copies = arena_alloc(arena, count, sizeof *copies);
  for (size_t i = 0; i < count; i++) {
    copies[i].arena = arena;
    if (!expr_is_constant(variable)) pointer_map_set(&copies[i], variable, values[i]);
  }
  Expr *node = count > 1 ? loop_find_only(expr) : NULL;
  if (node && expr_depends_on(node, variable) &&
      !(node->is_guarded && decides_on_loop(arena, expr, variable))) {
    if (node->kind == EXPR_REDUCE) node = put_in_order(pool, &expr, node);
    Loop loop = loop_of(node);
    if (!loop.can_stop && !expr_depends_on(loop.lower, variable) &&
        !expr_depends_on(loop.upper, variable))
      share_loop(pool, node, copies, count);
  }
  for (size_t i = 0; i < count; i++) out_copies[i] = expr_rewrite(pool, expr, &copies[i]);
  arena_destroy(arena);
}
