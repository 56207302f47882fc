#include "nightly/history/shader_diff.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "nightly/history/tables.h"

static const char *const cost_names[COST_COUNT] = {
    [COST_SPILLS] = "spills", [COST_REGISTERS] = "registers", [COST_INSTRUCTIONS] = "instructions"};

// In any letter case. Where a driver reports several, they add up.
static const struct {
  Cost cost;
  const char *name;
} statistics[] = {
    {COST_SPILLS, "Spilled SGPRs"},            // RADV.
    {COST_SPILLS, "Spilled VGPRs"},            // RADV.
    {COST_SPILLS, "Spills to memory"},         // NVK.
    {COST_SPILLS, "STP Count"},                // Turnip: stores to private memory.
    {COST_SPILLS, "Spills"},                   // Honeykrisp.
    {COST_SPILLS, "Spill Count"},              // ANV.
    {COST_REGISTERS, "VGPRs"},                 // RADV.
    {COST_REGISTERS, "Number of GPRs"},        // NVK.
    {COST_REGISTERS, "Registers used"},        // Turnip.
    {COST_REGISTERS, "GPRs"},                  // Honeykrisp.
    {COST_REGISTERS, "Register Count"},        // NVIDIA.
    {COST_INSTRUCTIONS, "Instructions"},       // RADV and Honeykrisp.
    {COST_INSTRUCTIONS, "Instruction Count"},  // NVK, Turnip and ANV.
};

const char *cost_name(Cost cost) { return cost_names[cost]; }

double shader_cost(const ShaderReport *shader, Cost cost) {
  double total = NAN;
  const char *key;
  json_t *value;
  json_object_foreach (shader->statistics, key, value)
    for (size_t i = 0; json_is_number(value) && i < COUNT_OF(statistics); i++)
      if (statistics[i].cost == cost && strcasecmp(statistics[i].name, key) == 0)
        total = (isnan(total) ? 0 : total) + json_number_value(value);
  return total;
}

static Execution read_shaders(Results *results, Arena *arena, int64_t list) {
  const Trial *trial = sql_row(
      SQL(results, "SELECT shaders FROM shader_lists WHERE shader_list = ?1", sql_int(list)), arena,
      trial_fields, sizeof(Trial));
  return trial ? trial->result.execution : (Execution){0};
}

// Shaders that share a name and a form are told apart by their order.
static const char *key_of(Map *counts, const ShaderReport *shader) {
  const char *key = arena_printf(counts->arena, "%s\n%s", shader->name, shader->form ?: "");
  return arena_printf(counts->arena, "%s\n%zu", key, map_entry(counts, key)->number++);
}

static void compare_shader(ShaderDiff *diff, const Row *row, const ShaderReport *before,
                           const ShaderReport *after) {
  ShaderChange change = {row};
  bool is_compared = false, differs = false;
  for (Cost cost = 0; (int)cost < COST_COUNT; cost++) {
    double old = change.before[cost] = shader_cost(before, cost),
           new = change.after[cost] = shader_cost(after, cost);
    if (isnan(old) || isnan(new)) continue;
    is_compared = true;
    if (old == new) continue;
    differs = true;
    CostChange *total = &diff->costs[cost];
    total->before += old;
    total->after += new;
    ++*(new < old ? &total->helped_count : &total->hurt_count);
  }
  diff->compared_count += is_compared;
  if (!differs) return;
  change.name = arena_strdup(diff->query.arena, after->name);
  change.form = arena_strdup(diff->query.arena, after->form ?: "");
  *ARENA_PUSH(diff->query.arena, diff->changes, diff->change_count) = change;
}

void shader_diff_add(ShaderDiff *diff, const Row *before, const Row *after) {
  int64_t lists[] = {before->shader_list, after->shader_list};
  diff->seen.arena = diff->query.arena;
  if (!lists[0] || !lists[1] || lists[0] == lists[1] ||
      map_entry_bytes(&diff->seen, (Bytes){(const uint8_t *)lists, sizeof lists})->number++)
    return;
  Arena *scratch = arena_create();
  Execution old = read_shaders(diff->query.results, scratch, lists[0]),
            new = read_shaders(diff->query.results, scratch, lists[1]);
  Map earlier = {scratch}, old_counts = {scratch}, new_counts = {scratch};
  for (size_t i = 0; i < old.shader_count; i++)
    map_set(&earlier, key_of(&old_counts, &old.shaders[i]), &old.shaders[i]);
  for (size_t i = 0; i < new.shader_count; i++) {
    const ShaderReport *partner = map_get(&earlier, key_of(&new_counts, &new.shaders[i]));
    if (partner) compare_shader(diff, after, partner, &new.shaders[i]);
  }
  arena_destroy(scratch);
}

static bool spills_more(const ShaderChange *change) {
  return change->after[COST_SPILLS] > change->before[COST_SPILLS];
}

static double distance_of(const ShaderChange *change) {
  double most = 0;
  for (size_t i = 0; i < COST_COUNT; i++)
    most = fmax(most, fabs(log1p(change->after[i]) - log1p(change->before[i])));
  return most;
}

static int by_interest(const void *left, const void *right) {
  const ShaderChange *a = left, *b = right;
  return spills_more(b) - spills_more(a)
         ?: (distance_of(a) < distance_of(b)) - (distance_of(a) > distance_of(b))
         ?: (a->row > b->row) - (a->row < b->row)
         ?: strcmp(a->name, b->name);
}

void shader_diff_finish(ShaderDiff *diff) {
  if (diff->changes) qsort(diff->changes, diff->change_count, sizeof *diff->changes, by_interest);
}

static Rows rows_of_target(Query query, const RunSummary *run, const char *target) {
  return rows_read(SQL(query.results,
                       "SELECT id, model, \"case\", target, shader_list"
                       " FROM series CROSS JOIN results USING (series)"
                       " WHERE run = ?1 AND target = ?2 ORDER BY model, \"case\"",
                       sql_int(run->key), sql_text(target)),
                   query.arena);
}

ShaderDiff shader_diff_targets(Query query, const RunSummary *const runs[2],
                               const char *const targets[2]) {
  ShaderDiff diff = {query};
  Rows old = rows_of_target(query, runs[0], targets[0]),
       new = rows_of_target(query, runs[1], targets[1]);
  for (size_t i = 0, j = 0; i < old.count && j < new.count;) {
    const Trial *a = &old.items[i].trial, *b = &new.items[j].trial;
    int order = strcmp(a->model, b->model) ?: strcmp(a->result.case_name, b->result.case_name);
    if (order == 0) shader_diff_add(&diff, &old.items[i], &new.items[j]);
    i += order <= 0;
    j += order >= 0;
  }
  shader_diff_finish(&diff);
  return diff;
}
