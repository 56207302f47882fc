// The form for a prefix loop (see loop.h): a block of a scan, or a chunk of a merge. An invocation
// runs the loop once for its line, and stores an element after each step.
#include "runner/compiler/schedule/untiled.h"

// Whether a store is made must be the same along the line.
static bool find_prefix(const Problem *problem, PrefixLoop *out_prefix) {
  const Stage *stage = problem->fusion->stage;
  Expr *body = problem->fusion->body;
  const Expr *store = fusion_stores(&body).items[0];
  return loop_find_prefix(problem->pool, store->args[1], stage->axes, stage->shape.rank,
                          out_prefix) &&
         !expr_depends_on(store->args[0], out_prefix->axis);
}

static AxisGroup find_lines(const Problem *problem, PrefixLoop *out_prefix) {
  find_prefix(problem, out_prefix);
  AxisGroup all = axis_group_of(problem->fusion->stage), lines = {.size = 1};
  for (size_t i = 0; i < all.count; i++)
    if (all.axes[i] != out_prefix->axis) axis_group_add(&lines, all.axes[i]);
  return lines;
}

static bool applies(const Problem *problem) { return find_prefix(problem, &(PrefixLoop){0}); }

static Schedule choose(const Problem *problem) {
  PrefixLoop prefix;
  Schedule schedule = untiled_schedule(problem, find_lines(problem, &prefix).size, true);
  schedule.columns = prefix.axis->high + 1;
  return schedule;
}

static void build(Builder *builder, const Schedule *schedule) {
  const Fusion *fusion = builder->problem.fusion;
  PrefixLoop prefix;
  AxisGroup lines = find_lines(&builder->problem, &prefix);
  Expr *line = builder_launch_invocations(builder, lines.size);
  Expr *body = untiled_bind(builder, fusion->body, &lines, line);
  prefix.node = untiled_bind(builder, prefix.node, &lines, line);
  builder->unroll = schedule->unroll;
  builder_open_branch(builder, fusion_stores(&body).items[0]->args[0]);
  builder_scan(builder, body, prefix);
  builder_close(builder);
}

const Form scan_form = {"scan", TILING_CPU | TILING_GPU, applies, choose, build};
