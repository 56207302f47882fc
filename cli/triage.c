// tank triage: why a model fails on a target.
#include "runner/triage/triage.h"

#include <math.h>
#include <stdio.h>

#include "cli/cases.h"
#include "cli/output.h"
#include "cli/results.h"
#include "cli/source.h"
#include "cli/target.h"
#include "runner/triage/findings.h"

static const char *safe_text(Arena *arena, const json_t *object, const char *key) {
  return output_safe(arena, findings_text(object, key));
}

static const char *safe_list(Arena *arena, const json_t *object, const char *key) {
  return output_safe(arena, catalog_join(arena, json_object_get(object, key)));
}

static void print_culprit(Arena *arena, const json_t *culprit, bool is_final) {
  enum { SHOWN_OPS = 20 };
  const char *inputs = safe_list(arena, culprit, "inputs");
  if (!is_final)
    puts("\nThe fault is somewhere among these operations.");
  else if (*inputs)
    printf("\n%s takes %s and gives %s.\n", safe_text(arena, culprit, "name"), inputs,
           safe_list(arena, culprit, "outputs"));
  putchar('\n');
  const json_t *ops = json_object_get(culprit, "ops");
  Table table = {.arena = arena, .layout = "llll"};
  table_row(&table, "OPERATION", "KIND", "RESULT", "BODY");
  for (size_t i = 0; i < json_array_size(ops) && i < SHOWN_OPS; i++) {
    const json_t *op = json_array_get(ops, i);
    table_row(&table, findings_text(op, "name"), findings_text(op, "op"), findings_text(op, "type"),
              safe_list(arena, op, "body"));
  }
  table_print(&table);
  if (json_array_size(ops) > SHOWN_OPS) printf("and %zu more\n", json_array_size(ops) - SHOWN_OPS);
}

// When no kernel is wrong, prints the one that came nearest to its bound.
static void print_nearest(Arena *arena, const json_t *kernels) {
  const json_t *nearest = NULL;
  double largest = -1;
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    const json_t *ratio = json_object_get(json_array_get(kernels, i), "max_ratio");
    double value = json_is_number(ratio) ? json_number_value(ratio) : INFINITY;
    if (value <= largest) continue;
    largest = value;
    nearest = json_array_get(kernels, i);
  }
  if (nearest)
    printf("Of %zu dispatches, %s is furthest off, at %.2g times what rounding explains.\n",
           json_array_size(kernels), safe_text(arena, nearest, "name"), largest);
}

static void print_findings(Arena *arena, const json_t *findings) {
  Platform platform = {findings_text(findings, "device"), findings_text(findings, "driver"),
                       findings_text(findings, "build")};
  bool is_complete = json_is_true(json_object_get(findings, "complete"));
  if (*platform.device) print_platform(arena, findings_text(findings, "backend"), &platform);
  printf("%s, %s: %s\nVerdict: %s%s\n%s\n", safe_text(arena, findings, "model"),
         safe_text(arena, findings, "case"), findings_text(findings, "status"),
         findings_text(findings, "verdict"), is_complete ? "" : " (incomplete)",
         output_safe_lines(arena, findings_text(findings, "summary")));
  const json_t *first = json_object_get(findings, "first_non_finite");
  if (json_is_object(first) && !json_is_true(json_object_get(first, "overflow")))
    printf("The first NaN or infinity is %s, at %s of %s.\n", findings_text(first, "value"),
           findings_text(first, "index"), safe_text(arena, first, "name"));
  const json_t *culprit = json_object_get(findings, is_complete ? "culprit" : "suspects");
  if (json_is_object(culprit))
    print_culprit(arena, culprit, is_complete);
  else
    print_nearest(arena, json_object_get(findings, "kernels"));
  if (*findings_text(findings, "reproducer"))
    printf("\nReproducer: %s/README.md\n", safe_text(arena, findings, "reproducer"));
}

static Error *triage_main(Invocation *call) {
  Arena *arena = call->arena;
  TriageRequest request = {.reproducer_directory = option_value(call, "reproducer"),
                           .progress = call->progress};
  double budget_seconds = 0;
  Target target;
  Artifact artifact;
  json_t *findings;
  Error *err;
  if ((err = target_from_options(call, &target, &request.run)) ||
      (err = option_number(call, "budget", 0.001, &budget_seconds)) ||
      (err = source_load_one(call, &artifact)) ||
      (err = cases_choose_named(call, &artifact, &request.run)))
    return err;
  request.budget_ms = budget_seconds * 1e3;
  err = triage_run(arena, &request, &findings);
  if (error_is(err, ERROR_TIMEOUT)) output_json(call, json_pack("{sb}", "complete", false));
  if (err) return error_wrap(err, "%s", artifact.name);

  if (!findings_say(findings, VERDICT_HEALTHY)) raise_status(call, EXIT_FAILED);
  if (request.reproducer_directory && !findings_say(findings, VERDICT_KERNEL))
    progress_note(call->progress, "There is no reproducer, since no kernel is always wrong.");
  if (call->json)
    output_json(call, json_incref(findings));
  else
    print_findings(arena, findings);
  return NULL;
}

static const Option options[] = {
    {"case", "CASE", "triage this case, not the first that fails"},
    {"reproducer", "DIR", "shrink the fault, and write it to this new folder"},
    {"budget", "SECONDS", "stop narrowing in time to finish within this"},
    {"compile-only", NULL, "narrow a failure to compile, and run nothing"},
    SOURCE_OPTIONS,
    TARGET_OPTIONS,
    {NULL},
};

const Command triage_command = {
    .name = "triage",
    .arguments = "REF",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "find the operation that makes a model fail",
    .details =
        "The verdict is healthy, kernel (one operation is wrong), rounding (small errors build\n"
        "up), unstable (the result changes between runs) or golden (the golden disagrees with the\n"
        "IR). The exit status is 1 unless it is healthy.",
    .example = "tank triage minilm-l12 --reproducer bug",
    .options = options,
    .run = triage_main,
};
