// tank bisect: the first bad build of a compiler or a driver.
#include "runner/bisect/bisect.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/cases.h"
#include "cli/output.h"
#include "cli/source.h"
#include "cli/target.h"
#include "runner/backends/pin.h"
#include "runner/target_text.h"

enum { DEFAULT_RUNS = 20, DEFAULT_SAMPLES = 5 };

// ---- The request

static Error *check_usage(const Invocation *call) {
  static const char *const for_failures[] = {"status", "message", "runs", "reproducer",
                                             "compile-only"};
  bool is_step = option_given(call, "step"), is_slower = option_given(call, "slower");
  size_t build_count = call->arguments.count - 1;
  for (size_t i = 0; is_slower && i < COUNT_OF(for_failures); i++)
    if (option_given(call, for_failures[i]))
      return error_new(ERROR_INPUT, "--%s does not go with --slower", for_failures[i]);
  if (is_step && option_given(call, "reproducer"))
    return error_new(ERROR_INPUT, "--reproducer does not go with --step");
  if (!is_step && build_count < 2)
    return error_new(ERROR_INPUT, "name at least two builds after the model, the oldest first");
  if (is_step && is_slower && build_count != 2)
    return error_new(ERROR_INPUT,
                     "--step with --slower takes two builds: the baseline, and the one to judge");
  if (is_step && !is_slower && build_count > 1)
    return error_new(ERROR_INPUT, "--step judges one build, but %zu were named", build_count);
  return NULL;
}

static Error *read_options(const Invocation *call, const Target *target, BisectRequest *request) {
  const char *status = option_value(call, "status");
  // As in triage, tank's own back end has a timed run, since a race may show only there.
  int64_t repeat = option_given(call, "slower") ? DEFAULT_SAMPLES : !target->backend->is_external;
  int64_t runs = option_given(call, "step") ? 1 : DEFAULT_RUNS;
  Error *err;
  if ((err = option_number(call, "slower", 0, &request->slower)) ||
      (err =
           option_integer(call, "repeat", option_given(call, "slower"), RUN_MAX_REPEAT, &repeat)) ||
      (err = option_integer(call, "runs", 1, RUN_MAX_REPEAT, &runs)) ||
      (status && (err = status_parse(status, &request->status))))
    return err;
  if (option_given(call, "slower") && request->slower <= 1)
    return error_new(ERROR_INPUT, "--slower is a ratio above 1, such as 1.2 for 20%% slower");
  if (status && !status_is_failure(request->status))
    return error_new(ERROR_INPUT, "--status names a failure, which %s is not", status);
  request->has_status = status;
  request->message = option_value(call, "message");
  request->reproducer_directory = option_value(call, "reproducer");
  request->run.repeat = (size_t)repeat;
  request->run_count = (size_t)runs;
  return NULL;
}

// Without any, the one build is the target as it is.
static Error *open_builds(const Invocation *call, const Target *target, BisectRequest *request) {
  size_t count = call->arguments.count - 1;
  Build *builds = arena_alloc(call->arena, count ?: 1, sizeof *builds);
  *builds = (Build){target->backend->name, *target};
  request->builds = builds;
  request->build_count = count ?: 1;
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++)
    err = build_open(call->arena, target, call->arguments.items[i + 1], &builds[i]);
  return err;
}

// ---- Printing

static json_t *name_of(const Step *step) { return json_of_text(step ? step->build->name : NULL); }

static void add_steps(json_t *list, const Search *search, const char *subject) {
  for (size_t i = 0; i < search->tested_count; i++) {
    const Step *step = search->tested[i];
    json_array_append_new(
        list,
        json_pack("{so ss ss ss so sI sI so so so}", "build", name_of(step), "subject", subject,
                  "verdict", mark_name(step->mark), "status", status_name(step->status), "message",
                  json_of_text(step->message), "runs", (json_int_t)step->run_count, "failures",
                  (json_int_t)step->failure_count, "ratio", json_of_number(step->ratio), "compiler",
                  json_of_text(step->platform.build), "driver",
                  json_of_text(step->platform.driver)));
  }
}

// The `tank run` command that shows the fault on the first bad build.
static const char *describe_command(const Invocation *call, const Bisection *bisection) {
  static const char *const passed_on[] = {"remote", "atol", "rtol", "timeout", "repeat"};
  if (!bisection->first_bad) return NULL;
  Arena *arena = call->arena;
  Target target = target_pin(arena, &bisection->first_bad->build->target);
  Text line = {0};
  text_puts(&line, target_describe_run(arena, &target, call->arguments.items[0]));
  command_line_add(&line, arena, "case", bisection->case_name);
  for (size_t i = 0; i < COUNT_OF(passed_on); i++)
    command_line_add(&line, arena, passed_on[i], option_value(call, passed_on[i]));
  if (option_given(call, "plain-http")) text_puts(&line, " --plain-http");
  if (option_given(call, "slower")) text_puts(&line, " --profile");
  return text_finish(&line, arena);
}

static void print_json(Invocation *call, const char *model, const Bisection *bisection) {
  json_t *steps = json_array(), *suspects = json_array();
  add_steps(steps, &bisection->model, "model");
  add_steps(steps, &bisection->reproducer, "reproducer");
  for (const Step *step = bisection->last_good; step && step + 1 < bisection->first_bad; step++)
    json_array_append_new(suspects, name_of(step + 1));
  output_json(
      call, json_pack("{so so ss so so so so so so}", "model", json_of_text(model), "case",
                      json_of_text(bisection->case_name), "measure",
                      measure_choice((int)bisection->measure), "first_bad",
                      name_of(bisection->first_bad), "last_good", name_of(bisection->last_good),
                      "suspects", suspects, "summary", json_of_text(bisection->summary), "command",
                      json_of_text(describe_command(call, bisection)), "steps", steps));
}

static const char *describe_runs(Arena *arena, const Step *step) {
  if (isfinite(step->ratio))
    return arena_printf(arena, "%.2f times the baseline's time", step->ratio);
  const char *status = status_name(step->status);
  if (!step->message) return status;
  return arena_printf(arena, "%s: %.*s", status, (int)MIN(strcspn(step->message, "\n"), 100),
                      step->message);
}

// In the builds' order, without those that were not tested.
static void print_steps(Arena *arena, const Search *search, const char *heading) {
  if (!search->tested_count) return;
  Table table = {.arena = arena, .layout = "llrl"};
  table_row(&table, heading, "VERDICT", "RUNS", "RESULT");
  for (const Step *step = search->steps; step < search->steps + search->count; step++)
    if (step->mark != MARK_UNTESTED)
      table_row(&table, step->build->name, mark_name(step->mark),
                arena_printf(arena, "%zu", step->run_count), describe_runs(arena, step));
  table_print(&table);
}

static void print_text(const Invocation *call, const char *model, const Bisection *bisection) {
  Arena *arena = call->arena;
  print_steps(arena, &bisection->reproducer, "BUILD, ON THE REPRODUCER");
  if (bisection->reproducer.tested_count) putchar('\n');
  print_steps(arena, &bisection->model, "BUILD");
  if (!bisection->summary) return;
  printf("\n%s, %s: %s\n  %s\n", output_safe(arena, model),
         output_safe(arena, bisection->case_name), output_safe(arena, bisection->summary),
         output_safe(arena, describe_command(call, bisection)));
}

// ---- The command

static ExitStatus status_for_git(Mark mark) {
  return mark == MARK_GOOD ? EXIT_AS_EXPECTED : mark == MARK_BAD ? EXIT_FAILED : EXIT_GIT_SKIP;
}

static Error *bisect_main(Invocation *call) {
  BisectRequest request = {.progress = call->progress};
  bool is_step = option_given(call, "step");
  Target target;
  Artifact artifact;
  Error *err;
  if ((err = check_usage(call)) || (err = target_from_options(call, &target, &request.run)) ||
      (err = read_options(call, &target, &request)) || (err = source_load_one(call, &artifact)) ||
      (err = cases_choose_named(call, &artifact, &request.run)))
    return err;
  err = open_builds(call, &target, &request);
  // A commit that does not build may leave nothing behind.
  if (is_step && error_is(err, ERROR_NOT_FOUND) && request.builds[request.build_count - 1].name) {
    progress_note(call->progress, "Skipping, since %s", err->message);
    error_free(err);
    call->status = EXIT_GIT_SKIP;
    return NULL;
  }
  if (err) return err;

  Bisection bisection;
  err = (is_step ? bisect_judge : bisect_run)(call->arena, &request, &bisection);
  if (call->json)
    print_json(call, artifact.name, &bisection);
  else
    print_text(call, artifact.name, &bisection);
  if (is_step && !err)
    call->status = status_for_git(bisection.model.steps[request.build_count - 1].mark);
  return err;
}

static const Option options[] = {
    {"case", "CASE", "follow this case, not the first that fails or the one that slows most"},
    {"status", "STATUS", "follow any failure with this status, such as mismatch or crash"},
    {"message", "PATTERN", "follow any failure whose message has this in it"},
    {"runs", "N",
     "passes before a build is taken for good, until one has failed (default: 20; with --step, 1)"},
    {"reproducer", "DIR", "search with the reproducer there, which triage writes if need be"},
    {"slower", "RATIO", "find the first build that takes this many times as long as the oldest"},
    {"repeat", "N", "time this many inferences in each run (default with --slower: 5)"},
    {"step", NULL, "judge one build, or the target as it is, for `git bisect run`"},
    COMPILE_ONLY_OPTION,
    SOURCE_OPTIONS,
    TARGET_OPTIONS,
    {NULL},
};

const Command bisect_command = {
    .name = "bisect",
    .arguments = "REF BUILD...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "find the first build of a compiler or driver that breaks a model",
    .details =
        "A build is a folder of tools, or a Vulkan driver's manifest. Name them oldest first.\n"
        "With --step, the exit status is 0 for good, 1 for bad, 125 for a build that cannot be\n"
        "judged, and 128 for a mistake, which stops git.",
    .example = "tank bisect bert-tiny --backend iree-cpu builds/*/bin",
    .options = options,
    .run = bisect_main,
    .git_option = "step",
};
