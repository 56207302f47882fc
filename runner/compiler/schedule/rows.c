// Forms in which a row runs its loops once, and then writes its columns: softmax and the norms,
// say. fusion.h defines rows and columns.
#include <sys/param.h>

#include "runner/compiler/ir/guard.h"
#include "runner/compiler/ir/lanes.h"
#include "runner/compiler/schedule/untiled.h"

enum { MIN_WORKERS = 32, MAX_WORKERS = 256, STRIDED_INVOCATIONS = 128, MAX_TEAMS = 32 };

// Runs the row's reductions now, so that no branch or column repeats them.
static void reduce_first(Builder *builder, Expr *body, int64_t column_count) {
  ExprList nodes = expr_nodes(builder->arena, body);
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *node = nodes.items[i];
    if (node->kind != EXPR_REDUCE || !builder_can_compute(builder, node)) continue;
    if (!node->is_guarded || (column_count > 1 && expr_always_needs(body, node)))
      builder_value(builder, node);
  }
}

// Writes the columns `first`, `first + stride` and so on, if `has_row` holds.
static void write_columns(Builder *builder, Expr *body, const AxisGroup *columns, Expr *first,
                          int64_t stride, Expr *has_row) {
  ExprPool *pool = builder->pool;
  int64_t count = columns->size;
  reduce_first(builder, body, count);
  int64_t unroll = builder_unroll(builder, body, count);
  Expr *stored = fusion_count_stored(pool, builder->problem.fusion, columns);
  Expr *pass =
      builder_open_counted(builder, "pass", index_divide_up(pool, stored, stride * unroll));
  for (int64_t i = 0; i < unroll; i++) {
    Expr *column = index_step(pool, index_affine(pool, pass, unroll, i), stride, first);
    Expr *has_column = operator_binary(pool, OP_LESS, column, expr_index(pool, count));
    builder_open_branch(builder, operator_binary(pool, OP_BOTH, has_row, has_column));
    Expr *element = untiled_bind(builder, body, columns, index_cap(pool, column, count));
    builder_store(builder, &element, 1);
    builder_close(builder);
  }
  builder_close(builder);
}

// ---- A team for each row, whose workers share its reductions

// NULL if the fusion has a loop that must be taken in order, or none that is long enough to share.
static Expr *longest_reduction(const Fusion *fusion) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, fusion->body);
  Expr *longest = NULL;
  bool has_ordered_loop = false;
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *node = nodes.items[i];
    if (node->kind == EXPR_REDUCE &&
        node->args[0]->high >= (longest ? longest->args[0]->high : MIN_WORKERS - 1))
      longest = node;
    has_ordered_loop |= node->kind == EXPR_LOOP;
  }
  arena_destroy(arena);
  return has_ordered_loop ? NULL : longest;
}

static void teams_build(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  AxisGroup rows, columns;
  fusion_find_rows(builder->problem.fusion, &rows, &columns);
  Expr *workgroup = builder_launch(builder, divide_up(rows.size, schedule->teams)), *place[2];
  index_unflatten(pool, builder_invocation(builder), (int64_t[]){0, schedule->teams}, 2, place);
  Expr *row = index_step(pool, workgroup, schedule->teams, place[1]);
  builder->teams = schedule->teams;
  Expr *body =
      untiled_bind(builder, builder->problem.fusion->body, &rows, index_cap(pool, row, rows.size));
  write_columns(builder, body, &columns, place[0], schedule->workgroup_size / schedule->teams,
                operator_binary(pool, OP_LESS, row, expr_index(pool, rows.size)));
}

// With neighbouring rows side by side in memory, neighbouring invocations take different rows.
static bool strided_applies(const Problem *problem) {
  const Expr *reduction = longest_reduction(problem->fusion);
  if (!reduction) return false;
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  const Expr *load = lanes_largest_load(reduction->args[1]), *row = axis_group_innermost(&rows);
  return lanes_stride_of(problem->pool, load, row) == 1 && row->high + 1 >= QUAD &&
         lanes_stride_of(problem->pool, load, reduction->args[0]) != 1;
}

// The more rows there are, the fewer workers each needs.
static Schedule strided_choose(const Problem *problem) {
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  Schedule schedule = {
      .workgroup_size = STRIDED_INVOCATIONS, .rows = 1, .columns = 1, .unroll = 1, .teams = QUAD};
  while (schedule.teams < MAX_TEAMS &&
         rows.size >= schedule.teams *
                          (schedule.teams < 2 * QUAD ? 2 : problem->target->device.busy_workgroups))
    schedule.teams *= 2;
  return schedule;
}

const Form rows_strided_form = {"rows.strided", TILING_GPU, strided_applies, strided_choose,
                                teams_build};

static bool workgroup_applies(const Problem *problem) { return longest_reduction(problem->fusion); }

// Each worker gets at least two steps.
static Schedule workgroup_choose(const Problem *problem) {
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  int64_t size = MIN_WORKERS,
          steps = MAX(longest_reduction(problem->fusion)->args[0]->high + 1, columns.size);
  while (size < steps / 2 && 2 * size <= MIN(MAX_WORKERS, problem->target->device.max_invocations))
    size *= 2;
  return (Schedule){.workgroup_size = size, .rows = 1, .columns = 1, .unroll = 1, .teams = 1};
}

const Form rows_workgroup_form = {"rows.workgroup", TILING_GPU, workgroup_applies, workgroup_choose,
                                  teams_build};

static bool subgroup_applies(const Problem *problem) {
  return problem->target->choices.subgroups && workgroup_applies(problem);
}

static void subgroup_build(Builder *builder, const Schedule *schedule) {
  builder->uses_subgroups = true;
  teams_build(builder, schedule);
}

const Form rows_subgroup_form = {"rows.subgroup", TILING_GPU, subgroup_applies, workgroup_choose,
                                 subgroup_build};

// ---- An invocation for each row

static bool invocation_applies(const Problem *problem) {
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  return columns.size > 1;
}

static Schedule invocation_choose(const Problem *problem) {
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  return untiled_schedule(problem, rows.size, true);
}

static void invocation_build(Builder *builder, const Schedule *schedule) {
  AxisGroup rows, columns;
  fusion_find_rows(builder->problem.fusion, &rows, &columns);
  builder->unroll = schedule->unroll;
  Expr *body = untiled_bind(builder, builder->problem.fusion->body, &rows,
                            builder_launch_invocations(builder, rows.size));
  write_columns(builder, body, &columns, expr_index(builder->pool, 0), 1,
                expr_integer(builder->pool, TYPE_BOOL, true));
}

const Form rows_invocation_form = {"rows.invocation", TILING_CPU | TILING_GPU, invocation_applies,
                                   invocation_choose, invocation_build};
