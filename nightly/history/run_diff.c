#include "nightly/history/run_diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "nightly/history/shift.h"
#include "tank/base/map.h"

typedef struct {
  Query query;
  const RunSummary *runs[2];
  Map target_indices;  // By name, into the diff's targets.
  RunDiff diff;
} Differ;

static int by_name(const Row *a, const Row *b) {
  return strcmp(a->trial.model, b->trial.model)
         ?: strcmp(a->trial.target, b->trial.target)
         ?: strcmp(a->trial.result.case_name, b->trial.result.case_name);
}

static int by_interest(const void *left, const void *right) {
  const Pair *a = left, *b = right;
  if (a->result_differs != b->result_differs) return b->result_differs - a->result_differs;
  double a_ratio = isnan(a->time_ratio) ? 1 : a->time_ratio,
         b_ratio = isnan(b->time_ratio) ? 1 : b->time_ratio;
  return (a_ratio < b_ratio) - (a_ratio > b_ratio)
             ?: by_name(a->after ?: a->before, b->after ?: b->before);
}

static TargetDiff *find_target(Differ *differ, const Pair *pair) {
  RunDiff *diff = &differ->diff;
  const char *name = pair->after->trial.target;
  MapEntry *index = map_entry(&differ->target_indices, name);
  if (differ->target_indices.count == diff->target_count) return &diff->targets[index->number];
  index->number = diff->target_count;

  TargetDiff *target = ARENA_PUSH(differ->query.arena, diff->targets, diff->target_count);
  target->target = name;
  target->shaders = (ShaderDiff){differ->query};
  const Row *before = query_row(differ->query, pair->before->id, ROWS_SUMMARY);
  const Row *after = query_row(differ->query, pair->after->id, ROWS_SUMMARY);
  if (!before || !after) return target;
  Trial same_artifact = after->trial;  // Artifacts are counted, not listed.
  same_artifact.artifact = before->trial.artifact;
  change_find_differences(
      differ->query.arena, &target->facts, (const Trial *[]){&before->trial, &same_artifact},
      (json_t *[]){differ->runs[0]->record.labels, differ->runs[1]->record.labels});
  return target;
}

static bool is_apart(double ratio, double limit) { return ratio > limit || ratio < 1 / limit; }

static bool times_are_apart(const Result *before, const Result *after) {
  Measures old = measures_of_result(before), new = measures_of_result(after);
  FOR_EACH_TIME (time)
    if (old.of[time] > 0 && new.of[time] > 0 &&
        is_apart(new.of[time] / old.of[time], DIFF_TIME_RATIO))
      return true;
  return false;
}

// Fills in a pair that has both sides, and says whether they differ.
static bool compare_pair(Differ *differ, Pair *pair) {
  const Trial *before = &pair->before->trial, *after = &pair->after->trial;
  TargetDiff *target = find_target(differ, pair);
  int64_t artifacts[] = {pair->before->artifact_id, pair->after->artifact_id};
  target->changed_artifact_count += artifacts[0] && artifacts[1] && artifacts[0] != artifacts[1];
  shader_diff_add(&target->shaders, pair->before, pair->after);
  pair->result_differs =
      before->outcome != after->outcome || before->result.status != after->result.status;
  if (!outcome_is_pass(before->outcome) || !outcome_is_pass(after->outcome))
    return pair->result_differs;

  if (before->result.median_ms > 0 && after->result.median_ms > 0) {
    pair->time_ratio = after->result.median_ms / before->result.median_ms;
    target->time_ratio += log(pair->time_ratio);
    target->timed_count++;
  }
  double error_ratio = (after->result.max_abs_error + error_metric.floor) /
                       (before->result.max_abs_error + error_metric.floor);
  return pair->result_differs || times_are_apart(&before->result, &after->result) ||
         is_apart(error_ratio, error_metric.min_ratio);
}

RunDiff run_diff(Query query, const RunSummary *before, const RunSummary *after) {
  Differ differ = {query, {before, after}, {query.arena}};
  RunDiff *diff = &differ.diff;
  Rows old = query_run_rows(query, before, ROWS_BRIEF, WHOLE),
       new = query_run_rows(query, after, ROWS_BRIEF, WHOLE);
  for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
    int order = i == old.count ? 1 : j == new.count ? -1 : by_name(&old.items[i], &new.items[j]);
    Pair pair = {order <= 0 ? &old.items[i++] : NULL, order >= 0 ? &new.items[j++] : NULL,
                 .result_differs = true, .time_ratio = NAN};
    if (order != 0 || compare_pair(&differ, &pair))
      *ARENA_PUSH(query.arena, diff->pairs, diff->pair_count) = pair;
    else
      diff->same_count++;
  }
  if (diff->pair_count) qsort(diff->pairs, diff->pair_count, sizeof(Pair), by_interest);
  for (size_t i = 0; i < diff->target_count; i++) {
    TargetDiff *target = &diff->targets[i];
    shader_diff_finish(&target->shaders);
    target->time_ratio =
        target->timed_count ? exp(target->time_ratio / (double)target->timed_count) : NAN;
  }
  return *diff;
}
