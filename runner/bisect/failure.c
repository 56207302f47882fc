#include "runner/bisect/failure.h"

#include "runner/symptom.h"
#include "runner/triage/smoke_test.h"
#include "tank/base/words.h"

enum {
  FAILURES_TO_SEE = 5,  // On the newest build, to learn how often and how alike it fails.
  TIMEOUTS_TO_SEE = 2,  // Each of these takes the whole time limit.
  MAX_RUNS = 1000,      // Of one build.
  MAX_BROKEN_AT_END = 4,
};

// The chance that a bad build passes for good. A mistake in mid-search only costs more steps.
#define DOUBT_IN_SEARCH 0.2
#define DOUBT_AT_END 0.001

// The chance that a bad build passes `count` runs in a row. The rate of failure is only known from
// the runs so far, so this is averaged over its posterior, a beta distribution.
static double chance_of_passes(const Failure *failure, size_t count) {
  size_t passes = failure->run_count - failure->failure_count;
  double chance = 1;
  for (size_t i = 0; i < count; i++)
    chance *= (double)(passes + 1 + i) / (double)(failure->run_count + 2 + i);
  return chance;
}

static bool has_passed_enough(const Failure *failure, const Step *step, double doubt) {
  if (!failure->first) return step->run_count >= failure->request->run_count;
  return step->run_count >= MAX_RUNS || chance_of_passes(failure, step->run_count) <= doubt;
}

static bool is_described(const BisectRequest *request) {
  return request->has_status || request->message;
}

static bool is_followed(const Failure *failure, const Result *result) {
  const BisectRequest *request = failure->request;
  if (is_described(request))
    return (!request->has_status || result->status == request->status) &&
           (!request->message || pattern_found_in(request->message, result->message));
  if (!failure->first) return true;
  return failure->varies ? failure->has_status[result->status]
                         : results_fail_alike(failure->first, result);
}

// Runs the build once, and gives the result that says most: the failure that is followed, or any
// that is no pass, or else the last. Its case is given too.
static Error *run_once(Arena *arena, const Failure *failure, Step *step, const Result **out_result,
                       const Case **out_case) {
  RunRequest request = failure->run;
  request.target = &step->build->target;
  Result *results;
  Error *err = run_cases(arena, &request, &results);
  if (err) return err;
  size_t chosen = 0;
  for (size_t i = 0, most = 0; i < request.case_count; i++) {
    size_t weight = status_is_failure(results[i].status) ? 2u + is_followed(failure, &results[i])
                                                         : results[i].status == STATUS_INFRA;
    if (weight > most) chosen = i;
    if (weight > most) most = weight;
  }
  step->run_count++;
  *out_result = &results[chosen];
  *out_case = &request.cases[chosen];
  return NULL;
}

static Error *mark_result(const Failure *failure, Step *step, const Result *result) {
  step->mark = result->status == STATUS_INFRA || result->bad_input ? MARK_BROKEN : MARK_GOOD;
  if (step->mark == MARK_BROKEN || !status_is_failure(result->status)) return NULL;
  step->failure_count++;
  step->mark = is_followed(failure, result) ? MARK_BAD : MARK_OTHER;
  bool is_wanted_anyway =
      step->mark == MARK_BAD && (failure->is_total || failure->request->message);
  if (result->status == STATUS_MISMATCH || is_wanted_anyway) return NULL;
  RunRequest request = failure->run;
  request.target = &step->build->target;
  bool fails_always;
  Error *err = smoke_test(request, result->status, &(size_t){0}, &fails_always);
  if (!err && fails_always) step->mark = MARK_BROKEN;
  return err;
}

// Starts to follow `result`, and runs its build again until it has failed a few times.
static Error *study(Search *search, Step *step, const Result *result, const Case *item) {
  Failure *failure = search->context;
  failure->first = result;
  failure->has_status[result->status] = true;
  failure->run.cases = item;
  failure->run.case_count = 1;
  size_t wanted = result->status == STATUS_TIMEOUT ? TIMEOUTS_TO_SEE : FAILURES_TO_SEE;
  Error *err = NULL;
  while (!err && step->failure_count < wanted &&
         step->run_count < wanted * failure->request->run_count) {
    Arena *arena = arena_create();
    const Result *again;
    if (!(err = run_once(arena, failure, step, &again, &item)) &&
        status_is_failure(again->status)) {
      step->failure_count++;
      failure->has_status[again->status] = true;
      failure->varies |= !results_fail_alike(result, again);
    }
    arena_destroy(arena);
  }
  return err;
}

static Error *judge(Search *search, Step *step, bool must_be_sure) {
  Failure *failure = search->context;
  Error *err;
  do {
    Arena *arena = arena_create();
    const Result *result;
    const Case *item;
    if (!(err = run_once(arena, failure, step, &result, &item))) {
      search_note_result(search, step, result);
      err = mark_result(failure, step, result);
    }
    // With one build there is no other to compare the failure with.
    if (!err && step->mark == MARK_BAD && !failure->first && search->count > 1) {
      arena_adopt(search->arena, arena);
      err = study(search, step, result, item);
    } else {
      arena_destroy(arena);
    }
  } while (!err && step->mark == MARK_GOOD &&
           !has_passed_enough(failure, step, must_be_sure ? DOUBT_AT_END : DOUBT_IN_SEARCH));
  step->is_sure = must_be_sure;
  if (step->mark != MARK_BAD) return err;
  failure->run_count += step->run_count;
  failure->failure_count += step->failure_count;
  return err;
}

void failure_attach(Failure *failure, Search *search) {
  search->judge = judge;
  search->context = failure;
}

// If no build that works has a failure of its own, the fault is what broke the newest ones.
static Error *follow_total_failure(Search *search) {
  Failure *failure = search->context;
  Error *err = NULL;
  failure->is_total = true;
  for (size_t i = 0, count = search->tested_count; !err && i < count; i++) {
    Step *step = search->tested[i];
    if (step->mark != MARK_BROKEN || !step->failure_count) continue;
    step->run_count = step->failure_count = 0;
    err = search_test(search, step, false);
  }
  return err;
}

Error *failure_find(Search *search) {
  size_t broken_count = 0;
  for (Step *step = search->steps + search->count;
       step > search->steps && broken_count < MAX_BROKEN_AT_END;) {
    Error *err = search_test(search, --step, false);
    if (err || step->mark == MARK_BAD) return err;
    if (step->mark == MARK_GOOD) break;
    broken_count += step->mark == MARK_BROKEN && step->failure_count;
  }
  return broken_count ? follow_total_failure(search) : NULL;
}
