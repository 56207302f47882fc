// Forms in which a row runs its loops once, and then writes its columns: softmax and the norms,
// say. fusion.h defines rows and columns.
#include <sys/param.h>

#include "runner/compiler/ir/guard.h"
#include "runner/compiler/schedule/untiled.h"

enum { MIN_WORKERS = 32, MAX_WORKERS = 256 };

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

// Writes the columns `first`, `first + stride` and so on.
static void write_columns(Builder *builder, Expr *body, const AxisGroup *columns, Expr *first,
                          int64_t stride) {
  ExprPool *pool = builder->pool;
  int64_t count = columns->size;
  reduce_first(builder, body, count);
  int64_t unroll = builder_unroll(builder, body, count);
  Expr *pass = builder_open_loop(builder, "pass", divide_up(count, stride * unroll));
  for (int64_t i = 0; i < unroll; i++) {
    Expr *column = index_step(pool, index_affine(pool, pass, unroll, i), stride, first);
    builder_open_branch(builder, operator_binary(pool, OP_LESS, column, expr_index(pool, count)));
    Expr *element = untiled_bind(builder, body, columns, index_cap(pool, column, count));
    builder_store(builder, &element, 1);
    builder_close(builder);
  }
  builder_close(builder);
}

// ---- A workgroup for each row, whose invocations share its reductions

// 0 if it has a loop that must be taken in order.
static int64_t longest_reduction(const Fusion *fusion) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, fusion->body);
  int64_t longest = 0;
  bool has_ordered_loop = false;
  for (size_t i = 0; i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (node->kind == EXPR_REDUCE) longest = MAX(longest, node->args[0]->high + 1);
    has_ordered_loop |= node->kind == EXPR_LOOP;
  }
  arena_destroy(arena);
  return has_ordered_loop ? 0 : longest;
}

static bool workgroup_applies(const Problem *problem) {
  return longest_reduction(problem->fusion) >= MIN_WORKERS;
}

// Each worker gets at least two steps.
static Schedule workgroup_choose(const Problem *problem) {
  AxisGroup rows, columns;
  fusion_find_rows(problem->fusion, &rows, &columns);
  int64_t size = MIN_WORKERS, steps = MAX(longest_reduction(problem->fusion), columns.size);
  while (size < steps / 2 && 2 * size <= MIN(MAX_WORKERS, problem->target->device.max_invocations))
    size *= 2;
  return (Schedule){.workgroup_size = size, .rows = 1, .columns = 1, .unroll = 1};
}

static void workgroup_build(Builder *builder, const Schedule *schedule) {
  AxisGroup rows, columns;
  fusion_find_rows(builder->problem.fusion, &rows, &columns);
  Expr *body = untiled_bind(builder, builder->problem.fusion->body, &rows,
                            builder_launch(builder, rows.size));
  builder->worker = builder_invocation(builder);
  write_columns(builder, body, &columns, builder->worker, schedule->workgroup_size);
}

const Form rows_workgroup_form = {"rows.workgroup", TILING_GPU, workgroup_applies, workgroup_choose,
                                  workgroup_build};

// The same for a matmul that is too thin for tiles. It has a name of its own so that it is seen.
static bool dots_apply(const Problem *problem) {
  return problem->product && workgroup_applies(problem);
}

const Form matmul_dots_form = {"matmul.dots", TILING_GPU, dots_apply, workgroup_choose,
                               workgroup_build};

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
  write_columns(builder, body, &columns, expr_index(builder->pool, 0), 1);
}

const Form rows_invocation_form = {"rows.invocation", TILING_CPU | TILING_GPU, invocation_applies,
                                   invocation_choose, invocation_build};
