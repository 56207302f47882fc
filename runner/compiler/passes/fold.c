#include "runner/compiler/passes/fold.h"

#include "runner/compiler/ir/guard.h"

// A load of a padded tensor hides the choice that the fold depends on.
static Expr *look_through_choice(ExprPool *pool, Expr *term) {
  const Stage *source = term->kind == EXPR_LOAD ? term->stage : NULL;
  if (!source || source->kind != STAGE_COMPUTED || !operator_is(source->body, OP_SELECT) ||
      source->body->has_loop || source->body->is_guarded || term->is_guarded)
    return term;
  return stage_inline(pool, source, term->args);
}

// Splits the term of a reduction into a condition, and what is combined where that holds.
static void split_term(ExprPool *pool, Fold *fold, Expr *term) {
  Expr *identity = loop_identity(pool, fold->op, term->type);
  Expr *choice = look_through_choice(pool, term);
  if (operator_is(choice, OP_CONVERT) && !type_is_real(choice->args[0]->type))
    choice = choice->args[0];
  fold->term = term;
  if (choice->type == TYPE_BOOL && term->type != TYPE_BOOL && operator_id(fold->op) == OP_ADD) {
    fold->condition = choice;
    fold->term = expr_integer(pool, term->type, 1);
  } else if (operator_is(choice, OP_SELECT) &&
             operator_convert(pool, OP_CONVERT, term->type, choice->args[2]) == identity) {
    fold->condition = choice->args[0];
    fold->term = operator_convert(pool, OP_CONVERT, term->type, choice->args[1]);
  }
}

static Fold fold_of_reduction(ExprPool *pool, Expr *body, Expr *reduction) {
  Expr *counter = reduction->args[0];
  Fold fold = {reduction,
               counter,
               expr_index(pool, 0),
               expr_index(pool, counter->high + 1),
               loop_identity(pool, reduction->op, reduction->type),
               loop_carry(pool, counter, 0, reduction->type),
               expr_integer(pool, TYPE_BOOL, true),
               .op = reduction->op};
  const Operator *op;
  Expr *init = loop_find_term(pool, body, reduction, &op);
  if (init && op == fold.op && !init->has_loop) {
    fold.result = body;
    fold.init = init;
  }
  split_term(pool, &fold, reduction->args[1]);
  fold.next = operator_apply(pool, fold.op, reduction->type, (Expr *[]){fold.carry, fold.term});
  return fold;
}

static Fold fold_of_loop(ExprPool *pool, Expr *node) {
  Loop loop = loop_of(node);
  Expr *next = loop.nexts[0], *carry = loop_carry(pool, loop.counter, 0, next->type);
  bool is_choice = operator_is(next, OP_SELECT) && next->args[2] == carry &&
                   !loop_uses_carry(next->args[0], loop.counter);
  Fold fold = {loop_result_of(pool, node, 0),
               loop.counter,
               loop.lower,
               loop.upper,
               loop.inits[0],
               carry,
               is_choice ? next->args[0] : expr_integer(pool, TYPE_BOOL, true),
               is_choice ? next->args[1] : next};
  const Operator *op;
  Expr *term = loop_find_term(pool, fold.next, carry, &op);
  if (term && !loop_uses_carry(term, loop.counter)) {
    fold.op = op;
    fold.term = term;
  }
  return fold;
}

bool fold_find(ExprPool *pool, Stage *stage, Fold *out_fold) {
  if (stage->kind != STAGE_COMPUTED || stage->home != stage || !stage_count(stage)) return false;
  Expr *node = loop_find_only(stage->body);
  if (!node || (node->is_guarded && !expr_always_needs(stage->body, node))) return false;
  if (node->kind == EXPR_LOOP && (loop_of(node).carry_count > 1 || loop_of(node).can_stop))
    return false;
  *out_fold = node->kind == EXPR_LOOP ? fold_of_loop(pool, node)
                                      : fold_of_reduction(pool, stage->body, node);
  return true;
}

int64_t fold_steps(const Fold *fold) {
  return expr_is_integer(fold->lower, 0) && expr_is_constant(fold->upper) ? fold->upper->integer
                                                                          : 0;
}

Expr *fold_step(ExprPool *pool, const Fold *fold, Expr *carry, Expr *at) {
  return expr_substitute(pool, operator_select(pool, fold->condition, fold->next, fold->carry),
                         (Expr *[]){fold->carry, fold->counter}, (Expr *[]){carry, at}, 2);
}

AxisGroup fold_find_lines(const Stage *stage, const Expr *expr, const Expr *except) {
  AxisGroup lines = {.size = 1};
  for (size_t i = 0; i < stage->shape.rank; i++)
    if (stage->axes[i] != except && expr_depends_on(expr, stage->axes[i]))
      axis_group_add(&lines, stage->axes[i]);
  return lines;
}

Expr *fold_in_line(ExprPool *pool, Expr *expr, const AxisGroup *lines, Expr *line, Expr *counter,
                   Expr *at) {
  PointerMap replacements = {arena_create()};
  axis_group_bind(pool, lines, line, &replacements);
  pointer_map_set(&replacements, counter, at);
  expr = expr_rewrite(pool, expr, &replacements);
  arena_destroy(replacements.arena);
  return expr;
}

Stage *fold_begin_helper(ExprPool *pool, const char *label, Type type, Shape shape) {
  Stage *stage = stage_create(pool, STAGE_COMPUTED, dtype_holding(type), &shape, label);
  stage->is_kept = true;
  return stage;
}
