// Loops: a form's own, reductions, and those that carry values from step to step.
#include <sys/param.h>

#include "runner/compiler/schedule/builder.h"

typedef struct {
  const char *name;  // Of the counter.
  Instruction *start, *end;
  int64_t stride;
  int64_t steps;  // The most that are expected.
  bool is_dynamic;
  bool takes_a_step;
} Counting;

// Opens a loop in scope `depth`, and gives its counter.
static Instruction *open_counting(Builder *builder, size_t depth, Counting how) {
  Instruction *counter = block_variable(builder->scopes[depth].block, how.name, how.start);
  Instruction loop = {KERNEL_LOOP, .args = {counter, how.end}, .steps = (double)how.steps,
                      .is_dynamic = how.is_dynamic, .takes_a_step = how.takes_a_step};
  builder_push(builder, depth, &loop, how.is_dynamic);
  builder->scopes[builder->depth].stride = how.stride;
  return counter;
}

Expr *builder_open_loop(Builder *builder, const char *name, int64_t steps) {
  return builder_open_counted(builder, name, expr_index(builder->pool, steps));
}

Expr *builder_open_counted(Builder *builder, const char *name, Expr *steps) {
  Expr *counter = expr_counter(builder->pool, steps->high);
  if (steps->high <= 1) {
    builder_push(builder, builder->depth, NULL, false);
    return counter;
  }
  Counting how = {name,
                  kernel_index(builder->kernel, 0),
                  builder_value(builder, steps),
                  1,
                  steps->high,
                  .takes_a_step = true};
  Instruction *value = open_counting(builder, builder->depth, how);
  builder_remember(builder, counter, builder->depth, value);
  return counter;
}

void builder_keep_rolled(Builder *builder) {
  Instruction *loop = builder->scopes[builder->depth].owner;
  if (loop) loop->stays_rolled = true;
}

Expr *builder_open_range(Builder *builder, const char *name, Instruction *start, Instruction *end,
                         int64_t limit) {
  Expr *counter = expr_variable(builder->pool, TYPE_INT, 0, limit - 1);
  Instruction *value =
      open_counting(builder, builder->depth, (Counting){name, start, end, 1, limit});
  builder_remember(builder, counter, builder->depth, value);
  return counter;
}

Expr *builder_open_share(Builder *builder, Expr *first, int64_t stride, int64_t count) {
  ExprPool *pool = builder->pool;
  Expr *index =
      index_step(pool, builder_open_loop(builder, "turn", divide_up(count, stride)), stride, first);
  builder_open_branch(builder, operator_binary(pool, OP_LESS, index, expr_index(pool, count)));
  return index_cap(pool, index, count);
}

void builder_close_share(Builder *builder) {
  builder_close(builder);
  builder_close(builder);
}

// Whether it has a costly operator, such as exp, that cannot be computed before the loop.
static bool is_costly(const Builder *builder, Expr *body) {
  ExprList nodes = expr_nodes(builder->arena, body);
  for (Expr **node = nodes.items; node < nodes.items + nodes.count; node++)
    if ((*node)->kind == EXPR_APPLY && (*node)->op->is_costly &&
        !builder_can_compute(builder, *node))
      return true;
  return false;
}

int64_t builder_unroll(const Builder *builder, Expr *body, int64_t steps) {
  enum { MIN_PASSES = 8 };
  int64_t unroll = builder->unroll;
  bool fits = unroll > 1 && steps >= MIN_PASSES * unroll && steps % unroll == 0;
  return fits && !body->is_guarded && !is_costly(builder, body) ? unroll : 1;
}

// ---- Reductions

// The terms of one pass. They are combined among themselves first, which rounds less.
static Expr *combine_terms(ExprPool *pool, Expr *reduction, Expr *pass, int64_t unroll) {
  Expr *terms = NULL;
  for (int64_t i = 0; i < unroll; i++) {
    Expr *step = index_affine(pool, pass, unroll, i);
    Expr *term = expr_replace(pool, reduction->args[1], reduction->args[0], step);
    terms = terms ? operator_apply(pool, reduction->op, term->type, (Expr *[]){terms, term}) : term;
  }
  return terms;
}

Instruction *builder_reduce(Builder *builder, Expr *reduction) {
  Kernel *kernel = builder->kernel;
  size_t depth = builder_home(builder, reduction);
  bool is_shared = builder->teams && depth == 0;
  int64_t steps = reduction->args[0]->high + 1;
  int64_t unroll = is_shared ? 1 : builder_unroll(builder, reduction->args[1], steps);
  int64_t passes = steps / unroll, stride = is_shared ? kernel->workgroup_size / builder->teams : 1;
  Instruction *identity =
      builder_value(builder, loop_identity(builder->pool, reduction->op, reduction->type));
  identity->may_saturate = true;
  Instruction *total = block_variable(builder->scopes[depth].block, "total", identity);

  Instruction *start =
      is_shared ? builder_value(builder, index_divide(builder->pool, builder_invocation(builder),
                                                      builder->teams))
                : kernel_index(kernel, 0);
  Expr *end = index_divide(builder->pool, loop_steps_of(builder->pool, reduction), unroll);
  Counting how = {"k",
                  start,
                  builder_value(builder, end),
                  stride,
                  divide_up(passes, stride),
                  .takes_a_step = !is_shared};
  Instruction *counter = open_counting(builder, depth, how);
  Expr *pass = expr_variable(builder->pool, TYPE_INT, 0, passes - 1);
  builder_remember(builder, pass, builder->depth, counter);
  Instruction *terms =
      builder_value(builder, combine_terms(builder->pool, reduction, pass, unroll));
  Block *block = builder_block(builder);
  block_assign(block, total, block_apply(block, operator_id(reduction->op), total, terms));
  builder_close(builder);
  return is_shared ? builder_share_totals(builder, reduction->op, total) : total;
}

// ---- Loops that carry values

// A loop with bounds from the data is taken to visit each element that it indexes at most once.
static int64_t estimate_steps(Builder *builder, Expr *node) {
  Loop loop = loop_of(node);
  int64_t most = loop.upper->high - loop.lower->low, indexed = 0;
  if (expr_is_static_loop(node)) return most;
  ExprList nodes = expr_nodes(builder->arena, node);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->kind == EXPR_BOUND && index_scale_of(nodes.items[i]->args[0], loop.counter))
      indexed = MAX(indexed, nodes.items[i]->integer);
  if (indexed) return MIN(indexed, most);
  return most < INT32_MAX ? most : 1;
}

// Opens the loop in scope `depth`, takes its step, and gives the variables that it carries.
static Instruction **open_and_step(Builder *builder, size_t depth, const Loop *loop, Counting how) {
  Instruction **carried = arena_alloc(builder->arena, loop->carry_count, sizeof *carried);
  Instruction **nexts = arena_alloc(builder->arena, loop->carry_count, sizeof *nexts);
  for (size_t i = 0; i < loop->carry_count; i++) {
    Instruction *init = builder_value(builder, loop->inits[i]);
    carried[i] = block_variable(builder->scopes[depth].block, "carried", init);
  }
  Instruction *counter = open_counting(builder, depth, how);
  Block *block = builder_block(builder);
  builder_remember(builder, loop->counter, builder->depth, counter);
  // With several, each is copied first, since one's next value may be another's last.
  for (size_t i = 0; i < loop->carry_count; i++)
    builder_remember(
        builder, loop_carry(builder->pool, loop->counter, i, loop->inits[i]->type), builder->depth,
        loop->carry_count > 1 ? block_variable(block, "last", carried[i]) : carried[i]);
  for (size_t i = 0; i < loop->carry_count; i++) nexts[i] = builder_value(builder, loop->nexts[i]);
  for (size_t i = 0; i < loop->carry_count; i++) block_assign(block, carried[i], nexts[i]);
  if (loop->can_stop) {
    Block *stop = block_if(block, block_apply(block, OP_NOT, carried[0], NULL));
    block_assign(stop, counter,
                 block_apply(stop, OP_SUBTRACT, how.end, kernel_index(builder->kernel, 1)));
  }
  return carried;
}

Instruction *builder_loop_result(Builder *builder, Expr *result) {
  Expr *node = result->args[0];
  Loop loop = loop_of(node);
  Counting how = {"k", builder_value(builder, loop.lower), .stride = 1,
                  .steps = estimate_steps(builder, node), .is_dynamic = !expr_is_static_loop(node)};
  how.end = how.is_dynamic ? builder_size(builder, loop.upper) : builder_value(builder, loop.upper);
  size_t depth = builder_home(builder, node);
  Instruction **carried = open_and_step(builder, depth, &loop, how);
  builder_close(builder);
  for (size_t i = 0; i < loop.carry_count; i++)
    builder_remember(builder, loop_result_of(builder->pool, node, i), depth, carried[i]);
  return carried[result->integer];
}

void builder_scan(Builder *builder, Expr *body, PrefixLoop prefix) {
  ExprPool *pool = builder->pool;
  Loop loop = loop_of(prefix.node);
  int64_t steps = prefix.axis->high + 1;
  Counting how = {"k", builder_value(builder, loop.lower), .stride = 1, .steps = steps};
  how.end = builder_value(builder, index_affine(pool, loop.lower, 1, steps));
  Instruction **carried = open_and_step(builder, builder->depth, &loop, how);

  PointerMap results = {builder->arena};
  for (size_t i = 0; i < loop.carry_count; i++)
    pointer_map_set(&results, loop_result_of(pool, prefix.node, i),
                    builder_variable(builder, carried[i]));
  Instruction *step = builder_value(builder, index_step(pool, loop.lower, -1, loop.counter));
  builder_remember(builder, prefix.axis, builder->depth, step);
  body = expr_rewrite(pool, body, &results);
  builder_store(builder, &body, 1);
  builder_close(builder);
}
