// What two drivers, or two builds of one, made of the same shaders. As in Mesa's shader-db, the
// totals are over the shaders that changed.
#pragma once

#include "nightly/history/query.h"
#include "tank/base/map.h"

// What drivers report under names of their own. Less is better.
typedef enum { COST_SPILLS, COST_REGISTERS, COST_INSTRUCTIONS } Cost;
enum { COST_COUNT = COST_INSTRUCTIONS + 1 };

const char *cost_name(Cost cost);

// NaN if the driver does not report it.
double shader_cost(const ShaderReport *shader, Cost cost);

typedef struct {
  const Row *row;  // The first result that has it, on the later side.
  const char *name, *form;
  double before[COST_COUNT], after[COST_COUNT];
} ShaderChange;

typedef struct {
  double before, after;
  size_t helped_count, hurt_count;
} CostChange;

// Start with `ShaderDiff diff = {query}`.
typedef struct {
  Query query;
  Map seen;               // Each pair of lists counts once, however many cases have it.
  size_t compared_count;  // Of shaders with statistics on both sides, in lists that differ.
  CostChange costs[COST_COUNT];
  ShaderChange *changes;
  size_t change_count;
} ShaderDiff;

// Takes one case, in brief, on either side. Its shaders are paired by name and form.
void shader_diff_add(ShaderDiff *diff, const Row *before, const Row *after);

// Sorts the changes: those with more spills first, and then by how far they moved.
void shader_diff_finish(ShaderDiff *diff);

// The whole of it, for the cases that a target in one run shares with a target in another.
ShaderDiff shader_diff_targets(Query query, const RunSummary *const runs[2],
                               const char *const targets[2]);
