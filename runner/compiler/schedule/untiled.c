#include "runner/compiler/schedule/untiled.h"

#include <sys/param.h>

#include "runner/compiler/ir/lanes.h"

enum {
  WORKGROUP_SIZE = 64,  // A whole number of subgroups on any GPU.
  CPU_UNROLL = 4,       // One pass of a loop costs a CPU device as much as a light body does.
  MIN_UNROLLED_ELEMENTS = 1 << 18,  // In all repeats. With fewer, compiling the copies costs more.
};

static int64_t count_elements(const Fusion *fusion) {
  const Expr *load = lanes_largest_load(fusion->body);
  return MAX(stage_count(fusion->stage), load ? stage_count(load->stage) : 0) *
         (int64_t)fusion->repeat_count;
}

// A CPU's threads share the work by whole workgroups, so long ones must be small.
Schedule untiled_schedule(const Problem *problem, int64_t count, bool are_long) {
  bool is_cpu = problem->target->choices.tiling == TILING_CPU;
  bool is_small = is_cpu && (are_long || count % WORKGROUP_SIZE);
  return (Schedule){.workgroup_size = is_small ? problem->target->device.lanes : WORKGROUP_SIZE,
                    .rows = 1,
                    .columns = 1,
                    .unroll = is_cpu && count_elements(problem->fusion) >= MIN_UNROLLED_ELEMENTS
                                  ? CPU_UNROLL
                                  : 1};
}

Expr *untiled_bind(Builder *builder, Expr *body, const AxisGroup *group, Expr *position) {
  PointerMap replacements = {builder->arena};
  axis_group_bind(builder->pool, group, position, &replacements);
  return expr_rewrite(builder->pool, body, &replacements);
}
