// Triage asks, in order: does the model fail; does it fail the same way each time; in which step;
// is one kernel or operation wrong; and if not, is it the golden or the device that disagrees with
// the IR.
//
// One child does the work, and replies whenever it knows more. It never opens a device itself, so
// it can go on starting children that do.
#include "runner/triage/triage.h"

#include <math.h>
#include <string.h>
#include <sys/time.h>

#include "runner/triage/fault.h"
#include "runner/triage/features.h"
#include "runner/triage/findings.h"
#include "runner/triage/host.h"
#include "runner/triage/reproducer.h"
#include "runner/triage/runs.h"
#include "runner/triage/smoke_test.h"
#include "runner/triage/steps.h"
#include "tank/artifact/folder.h"
#include "tank/base/text.h"
#include "tank/os/clock.h"
#include "tank/os/process.h"

enum { WALKS_WHEN_UNSTABLE = 3 };

// The share of the budget after which no candidate starts, which leaves time to write the
// reproducer.
#define SEARCH_SHARE 0.7

typedef struct {
  Reducer reducer;
  Channel *channel;
  json_t *findings;
  const json_t *same_cause;      // The earlier findings that have this failure's cause, or NULL.
  const char *kernel_directory;  // Where the walk leaves the wrong kernel's piece.
} Triage;

static Error *send_json(Arena *arena, Channel *channel, const json_t *document) {
  Bytes text = bytes_of_string(json_format(arena, document, JSON_COMPACT));
  return channel_send(channel, &text, 1);
}

// ---- The vulkan back end

// Replies with the findings, to which it has added what the walk saw.
static Error *walk_in_child(void *context, Channel *channel) {
  const Triage *triage = context;
  const Reducer *reducer = &triage->reducer;
  json_t *findings = triage->findings;
  bool is_unstable = findings_say(findings, VERDICT_UNSTABLE);
  ProbedRun probed = {0};
  const Walk *walk = &probed.walk;
  Error *err = NULL;
  for (int i = 0; !err && !walk->fault && i < (is_unstable ? WALKS_WHEN_UNSTABLE : 1); i++)
    err = probed_run_open(reducer->arena, &reducer->piece, &reducer->target, &probed);
  if (err) return err;
  probed_run_report(reducer->arena, &probed, findings);

  if (walk->fault && !is_unstable) {
    findings_conclude(findings, VERDICT_KERNEL, "%s", fault_describe(reducer->arena, walk->fault));
    Artifact piece;
    if (triage->kernel_directory && !(err = probed_run_cut(reducer->arena, &probed, &piece)))
      err = folder_write(&piece, triage->kernel_directory);
  } else if (!is_unstable && reducer->result.status == STATUS_MISMATCH) {
    const char *change = runs_describe_difference(reducer, walk->outputs);
    if (change)
      findings_conclude(findings, VERDICT_UNSTABLE,
                        "The result changes when the kernels run one at a time, as it would with a "
                        "missing barrier: %s.",
                        change);
  }
  return err ? err : send_json(reducer->arena, channel, findings);
}

static Error *check_each_kernel(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  progress_note(reducer->request->progress, "Checking each kernel against the host");
  ProcessOptions options = {.timeout_ms = reducer->request->run.timeout_ms};
  ProcessReport report;
  Error *err = NULL;
  if (reducer->request->reproducer_directory)
    err = process_make_scratch(reducer->arena, &triage->kernel_directory);
  if (err || (err = process_call(reducer->arena, &options, walk_in_child, triage, &report)))
    return err;
  return json_parse(reducer->arena, "the findings", report.reply, &triage->findings);
}

// Reads the wrong kernel's piece and cuts it again with static shapes, which drops the inputs that
// were needed only for their sizes.
static Error *read_kernel(Arena *arena, const void *directory, Artifact *out_piece) {
  Artifact *kernel = arena_alloc(arena, 1, sizeof *kernel);
  ParsedModel model;
  Error *err;
  if ((err = folder_read(arena, directory, kernel))) return err;
  if ((err = parsed_model_open(arena, kernel, true, &model))) return err;
  size_t count;
  const MlirValue *results = parsed_model_results(arena, &model, &count);
  return piece_cut(arena, &model, (Bindings){0}, results, count, out_piece);
}

static void start_from_kernel(const Triage *triage, Reducer *reducer) {
  // The piece should give a mismatch, even if a wrong index made the whole model crash.
  reducer->result.status = STATUS_MISMATCH;
  if (reducer_try(reducer, read_kernel, triage->kernel_directory)) return;
  // If the error is too small to exceed the piece's tolerance, the kernel check must detect it.
  reducer->target.checks_kernels = true;
  reducer->result.max_ratio = 0;
  reducer_try(reducer, read_kernel, triage->kernel_directory);
}

// ---- A cause that is known

// Narrows the reducer's piece to the cause of an earlier failure, if it has one of those.
static Error *find_same_cause(Triage *triage, Reducer *reducer) {
  const json_t *earlier;
  size_t i;
  json_array_foreach (reducer->request->earlier, i, earlier) {
    bool has_it;
    Error *err = reducer_try_cause(reducer, findings_text(earlier, "cause"), &has_it);
    if (has_it) triage->same_cause = earlier;
    if (err || has_it) return err;
  }
  return NULL;
}

// Works on a copy of the reducer, which keeps the whole model for what comes next.
static Error *find_same_cause_in_kernel(Triage *triage) {
  Reducer copy = triage->reducer;
  if (!triage->kernel_directory || !json_array_size(copy.request->earlier)) return NULL;
  start_from_kernel(triage, &copy);
  Error *err = copy.is_cut ? find_same_cause(triage, &copy) : NULL;
  triage->reducer.compilations = copy.compilations;
  return err;
}

// ---- A failure that no kernel explains

static Error *report(Triage *triage) {
  json_object_set_new(triage->findings, "compilations",
                      json_integer((json_int_t)triage->reducer.compilations));
  return send_json(triage->reducer.arena, triage->channel, triage->findings);
}

// What is known is reported first, since the budget may end in the middle of a run.
static Error *try_features(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  if (findings_say(triage->findings, VERDICT_HEALTHY) ||
      findings_say(triage->findings, VERDICT_GOLDEN) ||
      reducer->result.status == STATUS_UNSUPPORTED)
    return NULL;
  return report(triage) ?: features_try(reducer, triage->findings);
}

static void conclude_unfinished(json_t *findings, const char *status, const char *reached) {
  json_object_set_new(findings, "complete", json_false());
  findings_conclude(
      findings, VERDICT_KERNEL,
      "The budget ran out before the %s was narrowed%s. No operation is known to be at fault.",
      status, reached);
}

// A target that fails on the simplest models too, as with a mistyped flag, has no faulty operation.
static Error *smoke_test_piece(Reducer *reducer) {
  const Target *target = &reducer->target;
  RunRequest request = {.target = target,
                        .repeat = reducer_is_on_vulkan(reducer),
                        .timeout_ms = reducer->request->run.timeout_ms};
  bool fails;
  Error *err = smoke_test(request, reducer->result.status, &reducer->compilations, &fails);
  if (err || !fails) return err;
  bool has_flags = target->flag_count || target->run_flag_count;
  return error_new(has_flags ? ERROR_INPUT : ERROR_ENVIRONMENT,
                   "no operation is at fault, since %s gives a %s on the simplest models too%s: %s",
                   target->backend->name, status_name(reducer->result.status),
                   has_flags ? ", with these flags" : "", reducer->result.message);
}

static Error *narrow(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  const char *status = status_name(reducer->result.status);
  Error *err = find_same_cause(triage, reducer);
  if (err || triage->same_cause) return err;
  bool has_run_something = reducer->result.status == STATUS_MISMATCH ||
                           json_integer_value(json_object_get(triage->findings, "step")) > 0;
  if (!has_run_something && (err = smoke_test_piece(reducer))) return err;
  // These findings are the final ones if the budget runs out while a candidate is running.
  conclude_unfinished(triage->findings, status, "");
  if ((err = try_features(triage))) return err;
  progress_note(reducer->request->progress, "Bisecting the %s", status);
  return report(triage) ?: reducer_bisect(reducer);
}

static Error *bisect(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  json_t *findings = triage->findings;
  const char *status = status_name(reducer->result.status);
  Error *err;
  if ((err = narrow(triage)) || (reducer->is_cut && (err = reducer_describe(reducer, findings))))
    return err;

  const json_t *culprit =
      json_object_get(findings, reducer->is_out_of_time ? "suspects" : "culprit");
  size_t count = json_array_size(json_object_get(culprit, "ops"));
  const char *message = reducer->result.message, *name = findings_text(culprit, "name");
  json_object_set_new(findings, "complete", json_true());
  if (reducer->is_out_of_time)
    conclude_unfinished(findings, status,
                        reducer->is_cut
                            ? arena_printf(reducer->arena, " further than to %s",
                                           text_of_count(reducer->arena, count, "operation"))
                            : "");
  else if (!reducer->is_cut)
    findings_conclude(
        findings, VERDICT_KERNEL, "The %s could not be narrowed: %s.", status,
        reducer->candidate_error ? reducer->candidate_error : "no piece of the model shows it");
  else
    findings_conclude(
        findings, VERDICT_KERNEL, "The %s narrows to %s%s (%s): %s.", status,
        count > 1 ? arena_printf(reducer->arena, "%zu operations, which end with ", count) : "",
        name, findings_text(culprit, "kind"),
        reducer->result.worst.output
            ? culprit_describe_worst(reducer->arena, culprit)
            : arena_strndup(reducer->arena, message, strcspn(message, "\n")));
  return NULL;
}

// ---- The whole

static bool lacks_verdict(const Triage *triage) {
  return !*findings_text(triage->findings, "verdict");
}

// Leaves the reducer with one call, or else concludes.
static Error *isolate_step(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  Error *err = runs_repeat(reducer, triage->findings);
  if (err || !lacks_verdict(triage)) return err;
  // Only tank's own kernels are judged when the outputs are right.
  if (reducer->result.status == STATUS_PASS && !reducer_is_on_vulkan(reducer)) {
    findings_conclude(triage->findings, VERDICT_HEALTHY,
                      "The outputs match the goldens in each of %d runs.", WHOLE_MODEL_RUNS);
    return NULL;
  }
  // The steps share a few compilations.
  reducer->target.cache_directory = reducer->request->run.target->cache_directory;
  err = steps_isolate(reducer, triage->findings);
  reducer->target.cache_directory = NULL;
  return err;
}

static Error *reach_verdict(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  if (reducer->result.status == STATUS_COMPILED) {
    findings_conclude(triage->findings, VERDICT_HEALTHY, "It compiles, and nothing was run.");
    return NULL;
  }
  Error *err = reducer_is_one_call(reducer) ? NULL : isolate_step(triage);
  if (err || !lacks_verdict(triage)) return err ?: try_features(triage);
  bool has_outputs = reducer_has_outputs(reducer);
  if ((err = runs_repeat(reducer, triage->findings))) return err;
  if (reducer_is_on_vulkan(reducer) && (has_outputs || reducer->result.bad_input) &&
      (err = check_each_kernel(triage)))
    return err;
  if (findings_say(triage->findings, VERDICT_KERNEL) &&
      ((err = report(triage)) || (err = find_same_cause_in_kernel(triage)) || triage->same_cause))
    return err;
  if (lacks_verdict(triage) && reducer->result.bad_input)
    return error_new(ERROR_INPUT, "%s", reducer->result.message);
  if (lacks_verdict(triage) && has_outputs && (err = host_conclude(reducer, triage->findings)))
    return err;
  return lacks_verdict(triage) ? bisect(triage) : try_features(triage);
}

static Error *shrink(Triage *triage) {
  Reducer *reducer = &triage->reducer;
  Error *err;
  progress_note(reducer->request->progress, "Shrinking the reproducer");
  if (triage->kernel_directory) {
    start_from_kernel(triage, reducer);
    if ((err = reducer_bisect(reducer))) return err;
  }
  if (!reducer->is_cut) return NULL;
  const char *cause = NULL;
  if (!reducer->is_out_of_time && (err = reducer_name_cause(reducer, &cause))) return err;
  json_object_set_new(triage->findings, "cause", json_of_text(cause));
  if (!(err = reducer_shrink_shapes(reducer))) reducer_sparsify(reducer);
  return err;
}

static Error *triage_in_child(void *context, Channel *channel) {
  Triage triage = {*(Reducer *)context, channel};
  Reducer *reducer = &triage.reducer;
  const char *directory = reducer->request->reproducer_directory;
  // The child enforces the budget itself, since the parent's time limit restarts with each reply.
  int64_t budget_us = (int64_t)fmin(reducer->request->budget_ms * 1e3, 1e15);
  setitimer(ITIMER_REAL,
            &(struct itimerval){.it_value = {budget_us / 1000000, budget_us % 1000000}}, NULL);
  Error *err;
  if ((err = runs_choose_case(reducer))) return err;
  reducer->target.cache_directory = NULL;  // No piece is compiled twice.
  triage.findings = findings_create(reducer->arena, &reducer->request->run, &reducer->result);
  if ((err = reach_verdict(&triage))) return err;
  if (triage.same_cause) findings_share_cause(triage.findings, triage.same_cause);
  if ((err = report(&triage))) return err;
  if (!directory || triage.same_cause || !findings_say(triage.findings, VERDICT_KERNEL))
    return NULL;

  if ((err = shrink(&triage)) || (err = report(&triage))) return err;
  if ((err = reproducer_write(reducer, triage.findings, directory))) return err;
  json_object_set_new(triage.findings, "reproducer", json_of_text(directory));
  return report(&triage);
}

Error *triage_run(Arena *arena, const TriageRequest *request, json_t **out_findings) {
  const char *directory = request->reproducer_directory;
  Error *err = directory ? reproducer_check_directory(directory) : NULL;
  if (err) return err;
  double started_ms = clock_now_ms(), budget_ms = request->budget_ms;
  Reducer reducer = {arena, request, *request->run.target,
                     budget_ms > 0 ? started_ms + SEARCH_SHARE * budget_ms : INFINITY};
  ProcessOptions options = {.environment = request->run.target->environment,
                            .has_scratch = true,
                            .shares_output = request->progress != NULL};
  ProcessReport last = {0};
  err = process_call(arena, &options, triage_in_child, &reducer, &last);
  if (error_is(err, ERROR_CRASH) && budget_ms > 0 && clock_now_ms() - started_ms >= budget_ms) {
    error_free(err);
    err = error_new(ERROR_TIMEOUT, "the budget of %g s ran out", budget_ms / 1e3);
  }
  if (!last.reply.data) return err ? err : error_new(ERROR_CRASH, "triage gave no findings");

  Error *unreadable = json_parse(arena, "the findings", last.reply, out_findings);
  // Incomplete findings say that the budget ran out. If another error stopped the child, report
  // that error instead.
  if (unreadable || (err && err->code != ERROR_TIMEOUT &&
                     !json_is_true(json_object_get(*out_findings, "complete"))))
    return error_first(err, unreadable);
  // A verdict stands even if its reproducer could not be made.
  if (err && directory)
    progress_note(request->progress, "There is no reproducer: %s", err->message);
  error_free(err);
  return NULL;
}
