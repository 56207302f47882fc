#include "runner/bisect/slowdown.h"

#include <math.h>

#include "runner/median.h"

enum { ROUNDS_TO_CHOOSE = 3, MAX_ROUNDS = 30 };

// A build is judged once so many of its rounds lie on one side of the threshold that a fair coin
// would give as many no more often than this. That is a sign test, which outliers do not sway. It
// takes 8 rounds of 8, or 11 of 12.
#define SIGNIFICANCE 0.004

static bool is_significant(size_t on_one_side, size_t round_count) {
  double chance = 0, ways = 1;
  for (size_t others = 0; others <= round_count - on_one_side; others++) {
    chance += ldexp(ways, -(int)round_count);
    ways *= (double)(round_count - others) / (double)(others + 1);
  }
  return chance <= SIGNIFICANCE;
}

static bool ran_well(const Result *result) {
  return result->status == STATUS_PASS || result->status == STATUS_RAN;
}

// Runs a build once, and gives each case's times, which are NaN if it failed. If all did, the step
// is marked so.
static Error *time_build(Search *search, Step *step, Measures *out_times) {
  const Slowdown *slowdown = search->context;
  RunRequest request = slowdown->run;
  request.target = &step->build->target;
  Arena *arena = arena_create();
  Result *results;
  Error *err = run_cases(arena, &request, &results);
  const Result *shown = err ? NULL : results;
  for (size_t i = 0; shown && i < request.case_count; i++) {
    out_times[i] = measures_of_result(&results[i]);
    FOR_EACH_TIME (time)
      if (!ran_well(&results[i])) out_times[i].of[time] = NAN;
    if (ran_well(&results[i])) shown = &results[i];
  }
  step->run_count++;
  if (shown) search_note_result(search, step, shown);
  if (shown && !ran_well(shown)) {
    step->mark = status_is_failure(shown->status) ? MARK_OTHER : MARK_BROKEN;
    step->failure_count += step->mark == MARK_OTHER;
  } else if (shown && isnan(shown->median_ms)) {
    err = error_new(ERROR_INPUT, "it gave no times, so a slowdown cannot be bisected");
  }
  arena_destroy(arena);
  return err;
}

// Times the baseline and the step, each first in every other round. `out_times` has the baseline's
// for each case, and then the step's. A step that fails loses its mark of good.
static Error *time_in_turns(Search *search, Step *step, size_t round, Measures *out_times) {
  const Slowdown *slowdown = search->context;
  Step *sides[] = {slowdown->baseline, step};
  Error *err = NULL;
  for (size_t i = 0; !err && i < COUNT_OF(sides); i++) {
    size_t side = (i + round) % 2;
    err = time_build(search, sides[side], out_times + side * slowdown->run.case_count);
  }
  if (err || slowdown->baseline->mark == MARK_GOOD) return err;
  return error_new(ERROR_ENVIRONMENT, "the baseline %s no longer runs: %s",
                   slowdown->baseline->build->name, slowdown->baseline->message);
}

// Noise only adds time, so the least of a few rounds stands for each.
static Error *choose_measure(Search *search, Step *step) {
  Slowdown *slowdown = search->context;
  size_t count = slowdown->run.case_count, chosen = 0;
  Measures *times = arena_alloc(search->arena, 2 * count, sizeof *times),
           *least = arena_alloc(search->arena, 2 * count, sizeof *least);
  for (size_t round = 0; round < ROUNDS_TO_CHOOSE; round++) {
    Error *err = time_in_turns(search, step, round, times);
    if (err || step->mark != MARK_GOOD) return err;
    for (size_t i = 0; i < 2 * count; i++)
      FOR_EACH_TIME (time)
        least[i].of[time] = round ? fmin(least[i].of[time], times[i].of[time]) : times[i].of[time];
  }
  double largest = 0;
  for (size_t i = 0; i < count; i++) {
    FOR_EACH_TIME (time) {
      double ratio = least[count + i].of[time] / least[i].of[time];
      if (!measure_is_followed(&least[i], time) || !(ratio > largest)) continue;
      largest = ratio;
      chosen = i;
      slowdown->measure = time;
    }
  }
  if (slowdown->measure == MEASURE_STATUS)
    return error_new(ERROR_INPUT, "it has no timed case in common with %s",
                     slowdown->baseline->build->name);
  slowdown->run.cases += chosen;
  slowdown->run.case_count = 1;
  return NULL;
}

static Error *compare_with_baseline(Search *search, Step *step) {
  const Slowdown *slowdown = search->context;
  double ratios[MAX_ROUNDS];
  size_t count = 0, slower_count = 0;
  while (count < MAX_ROUNDS && !is_significant(slower_count, count) &&
         !is_significant(count - slower_count, count)) {
    Measures times[2];
    Error *err = time_in_turns(search, step, count, times);
    if (err || step->mark != MARK_GOOD) return err;
    ratios[count] = times[1].of[slowdown->measure] / times[0].of[slowdown->measure];
    slower_count += ratios[count++] >= slowdown->request->slower;
  }
  step->ratio = median_in_place(ratios, count);
  if (is_significant(slower_count, count)) {
    step->mark = MARK_BAD;
  } else if (!is_significant(count - slower_count, count)) {
    step->mark = MARK_UNCLEAR;
    step->message = arena_printf(search->arena,
                                 "in %zu rounds it took %.2f to %.2f times as long as the baseline",
                                 count, ratios[0], ratios[count - 1]);
  }
  return NULL;
}

static Error *judge(Search *search, Step *step, bool must_be_sure) {
  Slowdown *slowdown = search->context;
  step->mark = MARK_GOOD;
  step->is_sure = true;
  // This run is not counted: it fills the compiler's and the driver's caches.
  Error *err = time_build(search, step,
                          arena_alloc(search->arena, slowdown->run.case_count, sizeof(Measures)));
  if (err || step->mark != MARK_GOOD) return err;
  if (!slowdown->baseline) {
    slowdown->baseline = step;
    step->ratio = 1;
    return NULL;
  }
  if (slowdown->measure == MEASURE_STATUS) err = choose_measure(search, step);
  return err || step->mark != MARK_GOOD ? err : compare_with_baseline(search, step);
}

void slowdown_attach(Slowdown *slowdown, Search *search) {
  search->judge = judge;
  search->context = slowdown;
}

Error *slowdown_find(Search *search) {
  const Slowdown *slowdown = search->context;
  Step *oldest = search->steps, *newest = search->steps + search->count;
  Error *err = NULL;
  while (!err && !slowdown->baseline && oldest < newest) err = search_test(search, oldest++, true);
  while (!err && oldest < newest) {
    err = search_test(search, --newest, true);
    if (newest->mark != MARK_BROKEN && newest->mark != MARK_OTHER) break;
  }
  return err;
}
