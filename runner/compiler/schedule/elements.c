// Forms for any kernel. An invocation computes one element, or a few along the innermost axis.
// Those then share a loop and the indices that it loads, which is what makes an embedding bag fast.
#include "runner/compiler/ir/lanes.h"
#include "runner/compiler/schedule/untiled.h"

enum { MAX_ELEMENTS_IN_LANES = 16 };

static int64_t innermost_extent(const Fusion *fusion) {
  AxisGroup axes = axis_group_of(fusion->stage);
  return axes.count ? axes.extents[axes.count - 1] : 1;
}

static bool can_share_loop(Expr *body) { return !body->has_loop || loop_find_only(body); }

static Schedule schedule_of(const Problem *problem, int64_t columns) {
  const Fusion *fusion = problem->fusion;
  Schedule schedule =
      untiled_schedule(problem, stage_count(fusion->stage) / columns, fusion->body->has_loop);
  schedule.columns = columns;
  return schedule;
}

// An invocation's elements lie `spacing` apart.
static void build_spaced(Builder *builder, const Schedule *schedule, int64_t spacing) {
  ExprPool *pool = builder->pool;
  const Fusion *fusion = builder->problem.fusion;
  AxisGroup axes = axis_group_of(fusion->stage);
  int64_t count = schedule->columns;
  Expr *invocation = builder_launch_invocations(builder, axes.size / count);
  Expr *column = expr_counter(pool, count), *columns[count], *bodies[count];
  Expr *block = index_step(pool, index_divide(pool, invocation, spacing), count, column);
  Expr *body =
      untiled_bind(builder, fusion->body, &axes,
                   index_step(pool, block, spacing, index_modulo(pool, invocation, spacing)));
  for (int64_t i = 0; i < count; i++) columns[i] = expr_index(pool, i);
  loop_unroll(pool, body, column, columns, (size_t)count, bodies);
  builder->reads_quads = schedule->has_quads;
  builder->unroll = schedule->unroll;
  builder_store(builder, bodies, (size_t)count);
}

// ---- Neighbouring lanes take neighbouring elements

static bool lanes_apply(const Problem *problem) {
  return target_joins_lane_loads(problem->target) &&
         innermost_extent(problem->fusion) % problem->target->device.lanes == 0;
}

static Schedule lanes_choose(const Problem *problem) {
  Expr *body = problem->fusion->body;
  AxisGroup axes = axis_group_of(problem->fusion->stage);
  // Several elements share the checks of their row's index, and the loop over a bag.
  bool shares =
      body->is_guarded && can_share_loop(body) &&
      (body->has_loop || lanes_load_neighbours(problem->pool, body, axis_group_innermost(&axes),
                                               problem->target->device.lanes));
  int64_t count = shares ? MAX_ELEMENTS_IN_LANES : 1;
  int64_t vectors = innermost_extent(problem->fusion) / problem->target->device.lanes;
  while (count > 1 && vectors % count) count--;
  return schedule_of(problem, count);
}

static void lanes_build(Builder *builder, const Schedule *schedule) {
  build_spaced(builder, schedule, builder->problem.target->device.lanes);
}

const Form elements_lanes_form = {"elements.lanes", TILING_CPU, lanes_apply, lanes_choose,
                                  lanes_build};

// ---- An invocation takes neighbouring elements

static bool always(const Problem *problem) { return true; }

static Schedule choose(const Problem *problem) {
  bool has_quads =
      can_share_loop(problem->fusion->body) && innermost_extent(problem->fusion) % QUAD == 0;
  Schedule schedule = schedule_of(problem, has_quads ? QUAD : 1);
  schedule.has_quads = has_quads;
  return schedule;
}

static void build(Builder *builder, const Schedule *schedule) {
  build_spaced(builder, schedule, 1);
}

const Form elements_form = {"elements", TILING_CPU | TILING_GPU, always, choose, build};

// The same for a matmul that is too thin for tiles and too short for a workgroup.
static bool is_matmul(const Problem *problem) { return problem->product != NULL; }

const Form matmul_elements_form = {"matmul.elements", TILING_GPU, is_matmul, choose, build};
