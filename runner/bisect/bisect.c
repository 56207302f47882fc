#include "runner/bisect/bisect.h"

#include "runner/bisect/failure.h"
#include "runner/bisect/slowdown.h"
#include "runner/triage/findings.h"
#include "runner/triage/reproducer.h"
#include "runner/triage/triage.h"
#include "tank/artifact/folder.h"
#include "tank/base/text.h"

static RunRequest with_cases(RunRequest run) {
  if (run.cases) return run;
  run.cases = run.artifact->cases;
  run.case_count = run.artifact->case_count;
  return run;
}

// ---- The answer

static const char *describe_step(Arena *arena, const Step *step) {
  return arena_printf(arena, "%s gives %s%s%s", step->build->name, status_name(step->status),
                      step->message ? ": " : "", step->message ?: "");
}

static const Step *newest_with(const Search *search, Mark mark) {
  for (const Step *step = search->steps + search->count; step > search->steps;)
    if ((--step)->mark == mark) return step;
  return NULL;
}

static Error *explain_noise(const Step *unclear, double slower) {
  return error_new(
      ERROR_ENVIRONMENT,
      "the noise is too large to tell whether %s is %g times as slow: %s. Try a quieter "
      "machine, a larger --repeat, or a ratio that is well clear of %.2f",
      unclear->build->name, slower, unclear->message, unclear->ratio);
}

static Error *explain_no_bad(const BisectRequest *request, const Search *search) {
  const Step *good = newest_with(search, MARK_GOOD), *unclear = newest_with(search, MARK_UNCLEAR),
             *other = newest_with(search, MARK_OTHER), *newest = &search->steps[search->count - 1];
  Arena *arena = search->arena;
  if (unclear) return explain_noise(unclear, request->slower);
  if (!good && !other)
    return error_new(ERROR_ENVIRONMENT, "no build works; %s", describe_step(arena, newest));
  if (!good || (request->slower && good == search->tested[0] && good != newest))
    return error_new(ERROR_INPUT, "no build is bad in the way that was asked for; %s",
                     describe_step(arena, other ?: newest));
  const char *rest =
      good == newest ? "" : arena_printf(arena, "; %s", describe_step(arena, newest));
  if (request->slower)
    return error_new(
        ERROR_INPUT,
        "no build is bad: the newest that works, %s, takes %.2f times as long as the oldest%s",
        good->build->name, good->ratio, rest);
  return error_new(ERROR_INPUT, "no build is bad: the newest that works, %s, passed %s%s",
                   good->build->name, text_of_count(arena, good->run_count, "run"), rest);
}

static Error *conclude(const BisectRequest *request, Bisection *bisection) {
  const Search *search = &bisection->model;
  const Step *bad = search_first_bad(search), *good = search_last_good(search);
  if (!bad) return explain_no_bad(request, search);
  if (!good)
    return error_new(ERROR_INPUT, "no build is good, so name older ones too: %s%s",
                     describe_step(search->arena, bad),
                     bad == search->steps ? "" : "; and those before it cannot be judged");
  for (const Step *step = good + 1; step < bad; step++)
    if (step->mark == MARK_UNCLEAR || step->mark == MARK_UNTESTED)
      return explain_noise(step->mark == MARK_UNCLEAR ? step : newest_with(search, MARK_UNCLEAR),
                           request->slower);
  Text text = {0};
  text_printf(&text, "The first bad build is %s, and the last good one is %s.", bad->build->name,
              good->build->name);
  for (const Step *step = good + 1; step < bad; step++)
    text_printf(&text, "%s%s%s", step == good + 1 ? " The fault may also have come with " : ", ",
                step->build->name, step + 1 == bad ? ", which could not be judged." : "");
  bisection->summary = text_finish(&text, search->arena);
  bisection->last_good = good;
  bisection->first_bad = bad;
  return NULL;
}

static void add_to_summary(Bisection *bisection, const char *sentence) {
  bisection->summary = arena_printf(bisection->model.arena, "%s %s", bisection->summary, sentence);
}

// ---- A failure

// Has triage write the reproducer on the bad build, unless the folder has one. False if there is
// none.
static Error *load_reproducer(Arena *arena, const Failure *failure, const Step *bad,
                              Artifact *out_piece, bool *out_is_there) {
  const BisectRequest *request = failure->request;
  const char *directory = request->reproducer_directory;
  if (!folder_recognize(directory)) {
    TriageRequest triage = {failure->run, directory, .progress = request->progress};
    triage.run.target = &bad->build->target;
    json_t *findings;
    Error *err = triage_run(arena, &triage, &findings);
    if (err) return error_prefix(err, "triage on %s", bad->build->name);
    progress_note(request->progress, "%s", findings_text(findings, "summary"));
  }
  *out_is_there = folder_recognize(directory);
  return *out_is_there ? folder_read(arena, directory, out_piece) : NULL;
}

// Searches with the reproducer, and then tests the model on the two builds that it points to. If
// the model agrees, nothing is left to narrow.
static Error *search_with_reproducer(const Failure *failure, Bisection *bisection) {
  const BisectRequest *request = failure->request;
  Search *model = &bisection->model, *search = &bisection->reproducer;
  Arena *arena = model->arena;
  const Step *newest = search_first_bad(model);
  Artifact *piece = arena_alloc(arena, 1, sizeof *piece);
  bool is_there;
  Error *err = load_reproducer(arena, failure, newest, piece, &is_there);
  if (err || !is_there || !piece->case_count) return err;

  progress_note(request->progress, "Searching with the reproducer");
  BisectRequest plain = {.run_count = request->run_count};
  Failure of_piece = {&plain,
                      with_cases((RunRequest){piece, .repeat = request->run.repeat,
                                              .timeout_ms = request->run.timeout_ms}),
                      .is_total = failure->is_total};
  *search =
      search_create(arena, request->progress, request->builds, (size_t)(newest - model->steps) + 1);
  failure_attach(&of_piece, search);
  if ((err = search_test(search, &search->steps[search->count - 1], false)) ||
      !search_first_bad(search) || (err = search_narrow(search)))
    return err;

  progress_note(request->progress, "Confirming on the model");
  const Step *found[] = {search_first_bad(search), search_last_good(search)};
  for (size_t i = 0; !err && i < COUNT_OF(found); i++) {
    Step *step = found[i] ? &model->steps[found[i] - search->steps] : NULL;
    if (step && step->mark == MARK_UNTESTED) err = search_test(model, step, false);
  }
  return err;
}

static const char *describe_reproducer(const Bisection *bisection) {
  const Step *bad = search_first_bad(&bisection->reproducer);
  if (!bisection->reproducer.count) return "Triage gave no reproducer, so the model was bisected.";
  if (!bad) return "The reproducer does not fail, so the model was bisected.";
  if (bad->build == bisection->first_bad->build)
    return "The reproducer found it, and the model confirms it.";
  return arena_printf(bisection->model.arena,
                      "The reproducer fails from %s on, but the model does not bear that out.",
                      bad->build->name);
}

static Error *bisect_failure(const BisectRequest *request, Bisection *bisection) {
  Search *search = &bisection->model;
  Failure failure = {request, with_cases(request->run)};
  failure_attach(&failure, search);
  Error *err = failure_find(search);
  if (err || !failure.first) return err ?: conclude(request, bisection);
  bisection->case_name = failure.run.cases->name;
  if (search->steps->mark == MARK_UNTESTED) err = search_test(search, search->steps, false);
  if (!err && request->reproducer_directory && search->steps->mark != MARK_BAD)
    err = search_with_reproducer(&failure, bisection);
  if (err || (err = search_narrow(search)) || (err = conclude(request, bisection))) return err;

  if (failure.is_total)
    add_to_summary(bisection, "The bad builds fail on the simplest models too.");
  if (failure.failure_count < failure.run_count)
    add_to_summary(bisection, arena_printf(search->arena,
                                           "The failure is flaky: it came in %zu of %zu runs of "
                                           "bad builds, and in none of %zu of the last good one.",
                                           failure.failure_count, failure.run_count,
                                           bisection->last_good->run_count));
  if (request->reproducer_directory) add_to_summary(bisection, describe_reproducer(bisection));
  return NULL;
}

// ---- A slowdown

static Error *time_ends(Slowdown *slowdown, Bisection *bisection) {
  slowdown_attach(slowdown, &bisection->model);
  Error *err = slowdown_find(&bisection->model);
  bisection->measure = slowdown->measure;
  if (slowdown->measure != MEASURE_STATUS) bisection->case_name = slowdown->run.cases->name;
  return err;
}

static Error *bisect_slowdown(const BisectRequest *request, Bisection *bisection) {
  Search *search = &bisection->model;
  Slowdown slowdown = {request, with_cases(request->run)};
  Error *err;
  if ((err = time_ends(&slowdown, bisection)) ||
      (search_first_bad(search) && (err = search_narrow(search))) ||
      (err = conclude(request, bisection)))
    return err;
  add_to_summary(bisection,
                 arena_printf(search->arena, "They take %.2f and %.2f times as long%s as %s.",
                              bisection->first_bad->ratio, bisection->last_good->ratio,
                              measure_suffix(slowdown.measure), slowdown.baseline->build->name));
  return NULL;
}

// ---- The whole

static Error *start(Arena *arena, const BisectRequest *request, Bisection *out_bisection) {
  *out_bisection =
      (Bisection){search_create(arena, request->progress, request->builds, request->build_count)};
  if (!request->run.cases && !request->run.artifact->case_count)
    return error_new(ERROR_INPUT, "%s has no cases", request->run.artifact->name);
  const char *directory = request->reproducer_directory;
  return !directory || folder_recognize(directory) ? NULL : reproducer_check_directory(directory);
}

Error *bisect_run(Arena *arena, const BisectRequest *request, Bisection *out_bisection) {
  return start(arena, request, out_bisection)
             ?: (request->slower ? bisect_slowdown : bisect_failure)(request, out_bisection);
}

Error *bisect_judge(Arena *arena, const BisectRequest *request, Bisection *out_bisection) {
  Search *search = &out_bisection->model;
  Failure failure = {request, with_cases(request->run)};
  Slowdown slowdown = {request, failure.run};
  Error *err = start(arena, request, out_bisection);
  if (err) return err;
  if (!request->slower) {
    failure_attach(&failure, search);
    return search_test(search, &search->steps[search->count - 1], true);
  }
  if ((err = time_ends(&slowdown, out_bisection)) || slowdown.baseline == search->steps) return err;
  return error_new(ERROR_INPUT, "the baseline must work, but %s",
                   describe_step(arena, search->steps));
}
