// Attention in one kernel. A workgroup takes a few queries, and each query gets a team of workers.
// The queries' dot products with one *block* of keys lie in shared memory.
//
// It goes through the keys once for each reduction of the softmax, and once more for the values.
// With several blocks, that computes each dot product three times. A running softmax would not, but
// it would round in other places than the IR does.
#include "runner/compiler/ir/attention.h"

#include <sys/param.h>

#include "runner/compiler/schedule/tile.h"

enum { WORKGROUP_SIZE = 64, MAX_QUERIES = 8, MAX_KEYS = 256, MAX_SUMS = 16 };

static bool applies(const Problem *problem) {
  return attention_find(problem->pool, problem->fusion->stage, problem->fusion->body,
                        &(Attention){0});
}

// `unroll` is the number of keys in a block.
static Schedule choose(const Problem *problem) {
  Attention found;
  attention_find(problem->pool, problem->fusion->stage, problem->fusion->body, &found);
  Schedule schedule = {.workgroup_size = WORKGROUP_SIZE,
                       .rows = 1,
                       .teams = 1,
                       .unroll = MIN(found.length, MAX_KEYS)};
  while (schedule.teams < MIN(found.rows.size, MAX_QUERIES)) schedule.teams *= 2;
  schedule.columns = MIN(divide_up(found.columns.size, WORKGROUP_SIZE / schedule.teams), MAX_SUMS);
  return schedule;
}

typedef struct {
  Builder *builder;
  const Schedule *schedule;
  Attention found;
  Expr *batch;
  Expr *first_query;  // The workgroup's.
  Expr *team, *worker;
  int64_t workers;
  size_t dots;     // A shared array.
  Expr *end;       // Of the keys, in the reduction that is being built.
  Expr *last_end;  // In the one before, or NULL.
} Work;

static int64_t count_blocks(const Work *work) {
  return divide_up(work->found.length, work->schedule->unroll);
}

// A query's row is one longer than it need be, so that the teams' reads lie in different banks.
static Expr *dot_index(const Work *work, Expr *query, Expr *key) {
  return index_step(work->builder->pool, query, work->schedule->unroll + 1, key);
}

static PointerMap bind_query(const Work *work, Expr *number) {
  ExprPool *pool = work->builder->pool;
  const AxisGroup *rows = &work->found.rows;
  PointerMap replacements = {work->builder->arena};
  axis_group_bind(pool, &work->found.batch, work->batch, &replacements);
  axis_group_bind(pool, rows,
                  index_cap(pool, index_step(pool, number, 1, work->first_query), rows->size),
                  &replacements);
  return replacements;
}

// Opens a loop in which `count` invocations share the keys of a block. Gives the key's number in
// the block, and `out_key` among all.
static Expr *open_keys(const Work *work, Expr *block, Expr *first, int64_t count, Expr **out_key) {
  ExprPool *pool = work->builder->pool;
  Expr *local = builder_open_share(work->builder, first, count, work->schedule->unroll);
  Expr *key = index_step(pool, block, work->schedule->unroll, local);
  builder_open_branch(work->builder, operator_binary(pool, OP_LESS, key, work->end));
  *out_key = index_cap(pool, key, work->found.length);
  return local;
}

static void close_keys(const Work *work) {
  builder_close(work->builder);
  builder_close_share(work->builder);
}

// In a block, the invocation's key number `i`.
static Expr *own_key(const Work *work, int64_t i) {
  return index_affine(work->builder->pool, builder_invocation(work->builder), 1,
                      i * WORKGROUP_SIZE);
}

// Adds the term of step `step` to the dot product of a query and a key.
static Instruction *add_term(const Work *work, int64_t query, Expr *key, Expr *step,
                             Instruction *sum) {
  Builder *builder = work->builder;
  ExprPool *pool = builder->pool;
  const Expr *dot = work->found.dot;
  PointerMap replacements = bind_query(work, expr_index(pool, query));
  pointer_map_set(&replacements, work->found.counter, index_cap(pool, key, work->found.length));
  pointer_map_set(&replacements, dot->args[0], step);
  Instruction *a = builder_value(builder, expr_rewrite(pool, dot->args[1]->args[0], &replacements));
  Instruction *b = builder_value(builder, expr_rewrite(pool, dot->args[1]->args[1], &replacements));
  return block_multiply_add(builder_block(builder), a, b, sum);
}

// An invocation takes a few keys for all the queries, so that each load serves several products.
static void compute_dots(const Work *work, Expr *block) {
  Builder *builder = work->builder;
  ExprPool *pool = builder->pool;
  int64_t depth = work->found.dot->args[0]->high + 1, run = depth % QUAD ? 1 : QUAD;
  int64_t length = work->schedule->unroll, keys = divide_up(length, WORKGROUP_SIZE);
  int64_t count = work->schedule->teams * keys;
  Instruction **sums = tile_add_sums(builder, TYPE_FLOAT, count);
  Expr *pass = builder_open_loop(builder, "pass", depth / run);
  builder_keep_rolled(builder);  // Unrolled, it would load all the queries at once, and spill.
  for (int64_t i = 0; i < count; i++) {
    Instruction *sum = sums[i];
    for (int64_t k = 0; k < run; k++)
      sum = add_term(work, i / keys, index_step(pool, block, length, own_key(work, i % keys)),
                     index_affine(pool, pass, run, k), sum);
    block_assign(builder_block(builder), sums[i], sum);
  }
  builder_close(builder);
  for (int64_t key = 0; key < keys; key++) {
    builder_open_branch(
        builder, operator_binary(pool, OP_LESS, own_key(work, key), expr_index(pool, length)));
    for (int64_t i = key; i < count; i += keys)
      builder_store_shared(builder, work->dots,
                           dot_index(work, expr_index(pool, i / keys), own_key(work, key)),
                           sums[i]);
    builder_close(builder);
  }
  builder_barrier(builder);
}

// Opens the loop over the blocks of `reduction`, each with its dot products. Those of the first
// block are still there if the reduction before had no other.
static Expr *open_blocks(Work *work, const Expr *reduction) {
  Builder *builder = work->builder;
  ExprPool *pool = builder->pool;
  int64_t length = work->schedule->unroll;
  work->last_end = work->end;
  work->end = loop_steps_of(pool, reduction);
  Expr *block = builder_open_counted(builder, "block", index_divide_up(pool, work->end, length));
  Expr *lacks_dots = expr_integer(pool, TYPE_BOOL, true);
  if (work->last_end)
    lacks_dots = operator_binary(
        pool, OP_EITHER, operator_binary(pool, OP_LESS, expr_index(pool, length), work->last_end),
        operator_binary(pool, OP_LESS, expr_index(pool, 0), block));
  if (expr_is_integer(lacks_dots, false)) return block;
  builder_open_branch(builder, lacks_dots);
  if (count_blocks(work) > 1) builder_barrier(builder);
  compute_dots(work, block);
  builder_close(builder);
  return block;
}

// `expr`, whose keys `counter` counts, for the team's query and one key.
static Instruction *evaluate(const Work *work, Expr *expr, Expr *counter, Expr *local, Expr *key,
                             Instruction *const *reduced) {
  Builder *builder = work->builder;
  const Attention *found = &work->found;
  PointerMap replacements = bind_query(work, work->team);
  for (size_t i = 0; i < found->reductions.count && reduced[i]; i++)
    pointer_map_set(&replacements, found->reductions.items[i],
                    builder_outer_variable(builder, reduced[i]));
  Instruction *dot = builder_load_shared(builder, work->dots, dot_index(work, work->team, local));
  pointer_map_set(&replacements, expr_replace(builder->pool, found->dot, found->counter, counter),
                  builder_variable(builder, dot));
  pointer_map_set(&replacements, counter, key);
  return builder_value(builder, expr_rewrite(builder->pool, expr, &replacements));
}

// `reduced` has the results of the reductions before this one.
static Instruction *reduce_keys(Work *work, const Expr *reduction, Instruction *const *reduced) {
  Builder *builder = work->builder;
  Instruction *identity =
      builder_value(builder, loop_identity(builder->pool, reduction->op, reduction->type));
  identity->may_saturate = true;
  Instruction *total = block_variable(builder_block(builder), "total", identity);
  Expr *key,
      *local = open_keys(work, open_blocks(work, reduction), work->worker, work->workers, &key);
  Instruction *term = evaluate(work, reduction->args[1], reduction->args[0], local, key, reduced);
  Block *block = builder_block(builder);
  block_assign(block, total, block_apply(block, operator_id(reduction->op), total, term));
  close_keys(work);
  builder_close(builder);
  return builder_share_totals(builder, reduction->op, total);
}

// The weights take the place of the dot products. `run` numbers the invocation's run of columns.
static void sum_values(Work *work, Expr *run, Instruction *const *reduced, Instruction **sums) {
  Builder *builder = work->builder;
  ExprPool *pool = builder->pool;
  const Attention *found = &work->found;
  int64_t count = work->schedule->columns;
  Expr *block = open_blocks(work, found->sum), *key,
       *local = open_keys(work, block, work->worker, work->workers, &key);
  Instruction *weight = evaluate(work, found->weight, found->counter, local, key, reduced);
  builder_store_shared(builder, work->dots, dot_index(work, work->team, local), weight);
  close_keys(work);
  builder_barrier(builder);

  Instruction **parts = tile_add_sums(builder, TYPE_FLOAT, count);
  local = open_keys(work, block, expr_index(pool, 0), 1, &key);
  weight = builder_load_shared(builder, work->dots, dot_index(work, work->team, local));
  for (int64_t i = 0; i < count; i++) {
    PointerMap replacements = bind_query(work, work->team);
    axis_group_bind(pool, &found->columns,
                    tile_cap_run(pool, (Run){run, count, i}, found->columns.size), &replacements);
    pointer_map_set(&replacements, found->counter, key);
    Instruction *value = builder_value(builder, expr_rewrite(pool, found->value, &replacements));
    block_assign(builder_block(builder), parts[i],
                 block_multiply_add(builder_block(builder), weight, value, parts[i]));
  }
  close_keys(work);
  Block *end = builder_block(builder);
  for (int64_t i = 0; i < count; i++)
    block_assign(end, sums[i], block_apply(end, OP_ADD, sums[i], parts[i]));
  builder_close(builder);
}

static void finish(const Work *work, Expr *run, Instruction **sums) {
  Builder *builder = work->builder;
  ExprPool *pool = builder->pool;
  const Attention *found = &work->found;
  Expr *query = index_step(pool, work->team, 1, work->first_query);
  builder_open_branch(builder,
                      operator_binary(pool, OP_LESS, query, expr_index(pool, found->rows.size)));
  for (int64_t i = 0; i < work->schedule->columns; i++) {
    Expr *column = index_affine(pool, run, work->schedule->columns, i);
    builder_open_branch(
        builder, operator_binary(pool, OP_LESS, column, expr_index(pool, found->columns.size)));
    PointerMap replacements = bind_query(work, work->team);
    axis_group_bind(pool, &found->columns, index_cap(pool, column, found->columns.size),
                    &replacements);
    pointer_map_set(&replacements, found->sum, builder_variable(builder, sums[i]));
    Expr *body = expr_rewrite(pool, builder->problem.fusion->body, &replacements);
    builder_store(builder, &body, 1);
    builder_close(builder);
  }
  builder_close(builder);
}

static void build(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  Work work = {builder, schedule, .workers = WORKGROUP_SIZE / schedule->teams};
  attention_find(pool, builder->problem.fusion->stage, builder->problem.fusion->body, &work.found);
  int64_t counts[] = {work.found.batch.size, divide_up(work.found.rows.size, schedule->teams),
                      divide_up(work.found.columns.size, work.workers * schedule->columns)};
  Expr *numbers[3];
  index_unflatten(pool, builder_launch(builder, counts[0] * counts[1] * counts[2]), counts, 3,
                  numbers);
  work.batch = numbers[0];
  work.first_query = index_affine(pool, numbers[1], schedule->teams, 0);
  work.team = index_modulo(pool, builder_invocation(builder), schedule->teams);
  work.worker = index_divide(pool, builder_invocation(builder), schedule->teams);
  work.dots = kernel_add_array(builder->kernel, scalar_type(TYPE_FLOAT),
                               schedule->teams * (schedule->unroll + 1));
  builder->teams = schedule->teams;
  builder->uses_subgroups = schedule->teams == 1;
  builder->reads_quads = true;

  ExprList reductions = work.found.reductions;
  Instruction **reduced = arena_alloc(builder->arena, reductions.count, sizeof *reduced);
  for (size_t i = 0; i < reductions.count; i++)
    reduced[i] = reduce_keys(&work, reductions.items[i], reduced);
  Expr *run = index_step(pool, numbers[2], work.workers, work.worker);
  Instruction **sums = tile_add_sums(builder, TYPE_FLOAT, schedule->columns);
  sum_values(&work, run, reduced, sums);
  finish(&work, run, sums);
}

const Form attention_form = {"attention", TILING_GPU, applies, choose, build};
