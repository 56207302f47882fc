// Embedding bags on a GPU: a loop, with bounds from the data, that combines rows of a table. A team
// of invocations takes a bag, and loads its rows side by side, several at a time. A long bag would
// keep one team at work while the others wait, so all teams of the workgroup then share it.

#include "runner/compiler/ir/guard.h"
#include "runner/compiler/schedule/untiled.h"

enum {
  WORKGROUP_SIZE = 128,
  MIN_TEAMS = 4,
  MAX_TEAMS = 32,  // Each has one bit of a word.
  MAX_CARRIED = 3,
  ROWS_AT_A_TIME = 4,
  LONG_BAG = 128,
};

// The operator by which a loop combines terms into one of its values, in all steps or in some.
static const Operator *find_combiner(ExprPool *pool, const Loop *loop, size_t slot) {
  Expr *next = loop->nexts[slot], *carry = loop_carry(pool, loop->counter, slot, next->type);
  if (operator_is(next, OP_SELECT) && !loop_uses_carry(next->args[0], loop->counter) &&
      (next->args[1] == carry || next->args[2] == carry))
    next = next->args[next->args[1] == carry ? 2 : 1];
  const Operator *op;
  Expr *term = loop_find_term(pool, next, carry, &op);
  return term && !loop_uses_carry(term, loop->counter) ? op : NULL;
}

static bool is_safe_to_compute(Expr *body, const Expr *part) {
  return !part->is_guarded || expr_always_needs(body, part);
}

// Whether the loop may run for every element. The body may skip it where it has no steps, as a
// maximum does to give 0 for an empty bag.
static bool can_always_run(ExprPool *pool, Expr *body, Expr *node) {
  if (expr_always_needs(body, node)) return true;
  Loop loop = loop_of(node);
  bool can_start = is_safe_to_compute(body, loop.lower) && is_safe_to_compute(body, loop.upper);
  for (size_t i = 0; i < loop.carry_count; i++) can_start &= !loop.inits[i]->is_guarded;
  Expr *length = index_step(pool, loop.lower, -1, loop.upper);
  Expr *has_steps = operator_binary(pool, OP_LESS, expr_index(pool, 0), length);
  Expr *with_steps = expr_replace(pool, body, has_steps, expr_integer(pool, TYPE_BOOL, true));
  return can_start && expr_always_needs(with_steps, node);
}

static bool applies(const Problem *problem) {
  Expr *body = problem->fusion->body, *node = loop_find_only(body);
  AxisGroup axes = axis_group_of(problem->fusion->stage);
  Expr *column = axis_group_innermost(&axes);
  if (!node || node->kind != EXPR_LOOP || !column || body->kind != EXPR_STORE ||
      !expr_is_constant(body->args[0]) || !node->is_guarded ||
      !can_always_run(problem->pool, body, node))
    return false;
  Loop loop = loop_of(node);
  bool suits = !loop.can_stop && loop.carry_count <= MAX_CARRIED &&
               (loop.lower->has_load || loop.upper->has_load) &&
               !expr_depends_on(loop.lower, column) && !expr_depends_on(loop.upper, column);
  for (size_t i = 0; suits && i < loop.carry_count; i++)
    suits = find_combiner(problem->pool, &loop, i);
  return suits;
}

static int64_t row_length(const Fusion *fusion) {
  AxisGroup axes = axis_group_of(fusion->stage);
  return axes.extents[axes.count - 1];
}

static Schedule choose(const Problem *problem) {
  int64_t length = row_length(problem->fusion);
  Schedule schedule = {.workgroup_size = WORKGROUP_SIZE,
                       .rows = 1,
                       .columns = length % QUAD ? 1 : QUAD,
                       .unroll = ROWS_AT_A_TIME,
                       .teams = MAX_TEAMS,
                       .has_quads = length % QUAD == 0};
  while (schedule.teams > MIN_TEAMS && WORKGROUP_SIZE / schedule.teams * schedule.columns < length)
    schedule.teams /= 2;
  return schedule;
}

// An invocation's elements of one bag. A row that is wider than a team counts as several bags.
typedef struct {
  Expr *bodies[QUAD];
  Expr *node;  // Their loop.
  Expr *lower, *upper;
  Expr *has_bag, *has_columns;
} Part;

static int64_t count_pieces(const Fusion *fusion, const Schedule *schedule) {
  return divide_up(row_length(fusion), WORKGROUP_SIZE / schedule->teams * schedule->columns);
}

static int64_t count_bags(const Fusion *fusion, const Schedule *schedule) {
  return stage_count(fusion->stage) / row_length(fusion) * count_pieces(fusion, schedule);
}

static Part find_part(Builder *builder, const Schedule *schedule, Expr *bag) {
  ExprPool *pool = builder->pool;
  const Fusion *fusion = builder->problem.fusion;
  AxisGroup axes = axis_group_of(fusion->stage);
  int64_t members = WORKGROUP_SIZE / schedule->teams, runs = row_length(fusion) / schedule->columns;
  int64_t count = count_bags(fusion, schedule);
  Expr *at[2], *column = expr_counter(pool, schedule->columns), *columns[QUAD];
  index_unflatten(pool, index_cap(pool, bag, count), (int64_t[]){0, count_pieces(fusion, schedule)},
                  2, at);
  Expr *run =
      index_step(pool, at[1], members, index_modulo(pool, builder_invocation(builder), members));
  Expr *first = index_step(pool, at[0], runs, index_cap(pool, run, runs));
  Expr *body = untiled_bind(builder, fusion->body, &axes,
                            index_step(pool, first, schedule->columns, column));

  Part part = {.has_bag = operator_binary(pool, OP_LESS, bag, expr_index(pool, count)),
               .has_columns = operator_binary(pool, OP_LESS, run, expr_index(pool, runs))};
  for (int64_t i = 0; i < schedule->columns; i++) columns[i] = expr_index(pool, i);
  loop_unroll(pool, body, column, columns, (size_t)schedule->columns, part.bodies);
  part.node = loop_find_only(part.bodies[0]);
  part.lower = loop_of(part.node).lower;
  part.upper = operator_binary(pool, OP_MAX, loop_of(part.node).upper, part.lower);
  return part;
}

// Takes `count` passes of `unroll` steps of the bag's loop, from step `first`, and updates
// `values`.
static void take_steps(ExprPool *pool, const Loop *bag, Expr *first, Expr *count, int64_t unroll,
                       Expr **values) {
  Loop loop = loop_begin(pool, expr_index(pool, 0), count, bag->carry_count);
  for (size_t i = 0; i < bag->carry_count; i++) {
    loop.inits[i] = values[i];
    loop.nexts[i] = loop_carry(pool, loop.counter, i, values[i]->type);
  }
  for (int64_t k = 0; k < unroll; k++)
    loop_step(pool, bag, index_step(pool, index_affine(pool, loop.counter, unroll, k), 1, first),
              loop.nexts);
  for (size_t i = 0; i < bag->carry_count; i++) values[i] = loop_result(pool, &loop, i);
}

// The same for `count` steps: first in whole passes, so that several loads are under way at once.
static void walk(ExprPool *pool, const Loop *bag, Expr *first, Expr *count, Expr **values) {
  count = index_clamp(pool, count, 0, INT32_MAX);
  Expr *passes = index_divide(pool, count, ROWS_AT_A_TIME);
  take_steps(pool, bag, first, passes, ROWS_AT_A_TIME, values);
  take_steps(pool, bag, index_step(pool, passes, ROWS_AT_A_TIME, first),
             index_modulo(pool, count, ROWS_AT_A_TIME), 1, values);
}

static void store_part(Builder *builder, const Schedule *schedule, const Part *part,
                       Expr **values) {
  PointerMap results = {builder->arena};
  Expr *bodies[QUAD];
  for (size_t i = 0; i < loop_of(part->node).carry_count; i++)
    pointer_map_set(&results, loop_result_of(builder->pool, part->node, i), values[i]);
  for (int64_t i = 0; i < schedule->columns; i++)
    bodies[i] = expr_rewrite(builder->pool, part->bodies[i], &results);
  builder_store(builder, bodies, (size_t)schedule->columns);
}

static Expr *length_of(ExprPool *pool, const Part *part) {
  return index_step(pool, part->lower, -1, part->upper);
}

// Each team takes one slice of the bag, and the first then combines them in their order.
static void share_bag(Builder *builder, const Schedule *schedule, const Part *part, Expr *team) {
  ExprPool *pool = builder->pool;
  Loop bag = loop_of(part->node);
  Expr *values[QUAD * MAX_CARRIED], *own = builder_invocation(builder);
  Totals totals[QUAD * MAX_CARRIED];
  for (size_t i = 0; i < bag.carry_count; i++) {
    Type type = bag.inits[i]->type;
    totals[i] = (Totals){find_combiner(pool, &bag, i),
                         kernel_add_array(builder->kernel, scalar_type(type), WORKGROUP_SIZE), own,
                         WORKGROUP_SIZE / schedule->teams, schedule->teams};
    values[i] = operator_select(pool, operator_binary(pool, OP_EQUAL, team, expr_index(pool, 0)),
                                bag.inits[i], loop_identity(pool, totals[i].op, type));
  }
  Expr *slice =
      index_affine(pool, index_divide(pool, length_of(pool, part), schedule->teams), 1, 1);
  Expr *done = operator_binary(pool, OP_MULTIPLY, team, slice);
  Expr *count =
      operator_binary(pool, OP_MIN, slice, index_step(pool, done, -1, length_of(pool, part)));
  walk(pool, &bag, index_step(pool, done, 1, part->lower), count, values);
  for (size_t i = 0; i < bag.carry_count; i++)
    builder_store_shared(builder, totals[i].array, own, builder_value(builder, values[i]));
  builder_barrier(builder);

  Expr *is_first = operator_binary(pool, OP_EQUAL, team, expr_index(pool, 0));
  builder_open_branch(builder, operator_binary(pool, OP_BOTH, is_first, part->has_columns));
  for (size_t i = 0; i < bag.carry_count; i++)
    values[i] = builder_variable(builder, builder_combine_totals(builder, totals[i]));
  store_part(builder, schedule, part, values);
  builder_close(builder);
  builder_barrier(builder);
}

// Gives a word with a bit for each team whose bag is long.
static Expr *find_long_bags(Builder *builder, Expr *team, Expr *is_long) {
  ExprPool *pool = builder->pool;
  Kernel *kernel = builder->kernel;
  size_t array = kernel_add_array(kernel, scalar_type(TYPE_INT), 1);
  Expr *zero = expr_index(pool, 0);
  builder_open_branch(builder, operator_binary(pool, OP_EQUAL, builder_invocation(builder), zero));
  builder_store_shared(builder, array, zero, kernel_index(kernel, 0));
  builder_close(builder);
  builder_barrier(builder);
  builder_open_branch(builder, is_long);
  Instruction *bit =
      builder_value(builder, operator_binary(pool, OP_SHIFT_LEFT, expr_index(pool, 1), team));
  block_add(
      builder_block(builder),
      (Instruction){KERNEL_SHARED_OR, .args = {kernel_index(kernel, 0), bit}, .index = array});
  builder_close(builder);
  builder_barrier(builder);
  return builder_variable(builder, builder_load_shared(builder, array, zero));
}

static void build(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  Expr *workgroup = builder_launch(
      builder, divide_up(count_bags(builder->problem.fusion, schedule), schedule->teams));
  Expr *team = index_divide(pool, builder_invocation(builder), WORKGROUP_SIZE / schedule->teams);
  builder->reads_quads = schedule->has_quads;
  Part part = find_part(builder, schedule, index_step(pool, workgroup, schedule->teams, team));
  Expr *is_short =
      operator_binary(pool, OP_LESS, length_of(pool, &part), expr_index(pool, LONG_BAG));
  Expr *long_bags = find_long_bags(
      builder, team,
      operator_binary(pool, OP_BOTH, part.has_bag, operator_unary(pool, OP_NOT, is_short)));

  Loop bag = loop_of(part.node);
  Expr **values = arena_copy(builder->arena, bag.inits, bag.carry_count, sizeof(Expr *));
  Expr *exists = operator_binary(pool, OP_BOTH, part.has_bag, part.has_columns);
  builder_open_branch(builder, operator_binary(pool, OP_BOTH, exists, is_short));
  walk(pool, &bag, part.lower, index_cap(pool, length_of(pool, &part), LONG_BAG), values);
  store_part(builder, schedule, &part, values);
  builder_close(builder);

  Expr *zero = expr_index(pool, 0);
  builder_open_branch(builder, operator_binary(pool, OP_UNEQUAL, long_bags, zero));
  Expr *owner = builder_open_loop(builder, "owner", schedule->teams);
  Expr *bit = operator_binary(pool, OP_AND, operator_binary(pool, OP_SHIFT_RIGHT, long_bags, owner),
                              expr_index(pool, 1));
  builder_open_branch(builder, operator_binary(pool, OP_UNEQUAL, bit, zero));
  part = find_part(builder, schedule, index_step(pool, workgroup, schedule->teams, owner));
  share_bag(builder, schedule, &part, team);
  for (int i = 0; i < 3; i++) builder_close(builder);
}

const Form bags_form = {"bags", TILING_GPU, applies, choose, build};
