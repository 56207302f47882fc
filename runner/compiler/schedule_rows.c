// The schedule for any kernel. Its rows are the axes that its loops depend on, or all axes if it
// has none, and its columns are the rest. A row runs its loops once, and then writes its columns.
#include <inttypes.h>
#include <sys/param.h>

#include "runner/compiler/glsl.h"
#include "runner/compiler/index.h"
#include "runner/compiler/layout.h"
#include "runner/compiler/loop.h"
#include "runner/compiler/operator.h"

enum { GROUP_SIZE = 64, MAX_TEAM = 256, MIN_TEAM_STEPS = 32, QUAD = 4 };

typedef struct {
  Expr *body;
  Expr *position;  // In the stage.
  AxisGroup rows;
  AxisGroup columns;
  int64_t longest_reduction;
  bool has_ordered_loop;
} Layout;

static Layout find_layout(Glsl *glsl) {
  const Fusion *fusion = glsl->shader->fusion;
  Layout layout = {fusion->body, stage_position(glsl->pool, fusion->stage, fusion->stage->axes)};
  layout_find_rows(fusion, &layout.rows, &layout.columns);
  ExprList nodes = expr_nodes(glsl->arena, fusion->body);
  for (size_t i = 0; i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (node->kind == EXPR_REDUCE)
      layout.longest_reduction = MAX(layout.longest_reduction, node->args[0]->high + 1);
    layout.has_ordered_loop |= node->kind == EXPR_LOOP;
  }
  return layout;
}

static void bind(Glsl *glsl, Layout *layout, const AxisGroup *group, Expr *index) {
  PointerMap replacements = {glsl->arena};
  axis_group_bind(glsl->pool, group, index, &replacements);
  layout->body = expr_rewrite(glsl->pool, layout->body, &replacements);
  layout->position = expr_rewrite(glsl->pool, layout->position, &replacements);
}

// Runs the row's reductions now, so that no branch or column repeats them.
static void reduce_first(Glsl *glsl, const Layout *layout) {
  ExprList nodes = expr_nodes(glsl->arena, layout->body);
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *node = nodes.items[i];
    if (node->kind != EXPR_REDUCE || !glsl_can_compute(glsl, node)) continue;
    if (!node->is_guarded || (layout->columns.size > 1 && expr_always_needs(layout->body, node)))
      glsl_value(glsl, node);
  }
}

// Writes the columns `first`, `first + stride` and so on.
static void write_columns(Glsl *glsl, Layout *layout, Expr *first, int64_t stride) {
  ExprPool *pool = glsl->pool;
  int64_t count = layout->columns.size;
  reduce_first(glsl, layout);
  int64_t unroll = stride == 1 ? glsl_unroll(glsl, layout->body, count) : 1;
  Expr *pass = glsl_open_loop(glsl, "pass", divide_up(count, stride * unroll));
  for (int64_t i = 0; i < unroll; i++) {
    Expr *column = index_step(pool, index_affine(pool, pass, unroll, i), stride, first);
    Layout element = *layout;
    glsl_open_branch(glsl, operator_binary(pool, OP_LESS, column, expr_index(pool, count)));
    bind(glsl, &element, &layout->columns, index_cap(pool, column, count));
    glsl_store(glsl, element.position, &element.body, 1);
    glsl_close(glsl);
  }
  glsl_close(glsl);
}

// A workgroup for each row.
static void schedule_teams(Glsl *glsl, Layout *layout) {
  int64_t size = MIN_TEAM_STEPS;
  while (size < MAX(layout->longest_reduction, layout->columns.size) / 2 &&
         2 * size <= MIN(MAX_TEAM, glsl->tuning->max_invocations))
    size *= 2;
  bind(glsl, layout, &layout->rows, glsl_launch(glsl, layout->rows.size, size));
  glsl->teammate = glsl_counter(glsl, "teammate", "gl_LocalInvocationID.x", size);
  write_columns(glsl, layout, glsl->teammate, size);
}

// Launches `count` invocations, and gives each its number.
static Expr *launch_invocations(Glsl *glsl, int64_t count, bool are_long) {
  const Tuning *tuning = glsl->tuning;
  int64_t lanes = tuning->lanes;
  // A CPU's threads share the work by whole workgroups.
  int64_t size =
      tuning->tiling == TILING_CPU && (are_long || count % GROUP_SIZE) ? lanes : GROUP_SIZE;
  Expr *group = glsl_launch(glsl, divide_up(count, size), size);
  if (tuning->joins_lane_loads && count % size == 0) {
    Expr *vector = index_step(glsl->pool, group, size / lanes,
                              glsl_counter(glsl, "vector", "gl_SubgroupID", size / lanes));
    return index_step(glsl->pool, vector, lanes, glsl_lane(glsl));
  }
  const char *code = arena_printf(glsl->arena, "%s * %" PRId64 " + gl_LocalInvocationID.x",
                                  glsl_value(glsl, group), size);
  if (count % size) glsl_line(glsl, "if (%s >= %" PRId64 "u) return;", code, count);
  return glsl_counter(glsl, "invocation", code, count);
}

// Each invocation writes `count` elements of the innermost axis, `spacing` apart. They share a loop
// and the indices that it loads, which is what makes an embedding bag fast.
static void schedule_bundles(Glsl *glsl, Layout *layout, int64_t count, int64_t spacing) {
  ExprPool *pool = glsl->pool;
  Expr *invocation = launch_invocations(glsl, layout->rows.size / count, layout->body->has_loop);
  Expr *member = expr_counter(pool, count), *members[count], *values[count];
  Expr *block = index_step(pool, index_divide(pool, invocation, spacing), count, member);
  bind(glsl, layout, &layout->rows,
       index_step(pool, block, spacing, index_modulo(pool, invocation, spacing)));
  for (int64_t i = 0; i < count; i++) members[i] = expr_index(pool, i);
  loop_unroll(pool, layout->body, member, members, (size_t)count, values);

  glsl->reads_quads = count == QUAD && spacing == 1;
  size_t run = index_scale_of(layout->position, member) == 1 ? (size_t)count : 1;
  for (size_t i = 0; i < (size_t)count; i += run)
    glsl_store(glsl, expr_substitute(pool, layout->position, &member, &members[i], 1), &values[i],
               run);
}

void schedule_rows(Glsl *glsl) {
  enum { MAX_BUNDLE = 16 };
  const Tuning *tuning = glsl->tuning;
  Layout layout = find_layout(glsl);
  if (tuning->tiling == TILING_GPU && layout.longest_reduction >= MIN_TEAM_STEPS &&
      !layout.has_ordered_loop) {
    schedule_teams(glsl, &layout);
    return;
  }
  if (layout.columns.size > 1) {
    bind(glsl, &layout, &layout.rows, launch_invocations(glsl, layout.rows.size, true));
    write_columns(glsl, &layout, expr_index(glsl->pool, 0), 1);
    return;
  }
  int64_t innermost = layout.rows.count ? layout.rows.extents[layout.rows.count - 1] : 1;
  bool is_worth_bundling = !layout.body->has_loop || loop_find_only(layout.body);
  if (tuning->joins_lane_loads && innermost % tuning->lanes == 0) {
    int64_t count = layout.body->is_guarded && is_worth_bundling ? MAX_BUNDLE : 1;
    while (innermost / tuning->lanes % count) count--;
    schedule_bundles(glsl, &layout, count, tuning->lanes);
  } else {
    schedule_bundles(glsl, &layout, is_worth_bundling && innermost % QUAD == 0 ? QUAD : 1, 1);
  }
}
