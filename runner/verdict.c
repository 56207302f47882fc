#include "runner/verdict.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "runner/median.h"
#include "runner/totals.h"
#include "tank/artifact/constant_check.h"
#include "tank/artifact/decoder.h"
#include "tank/artifact/demand.h"
#include "tank/artifact/state.h"

// ---- One step

typedef struct {
  const RunRequest *request;
  const Case *item;
  size_t index;
  Arena *scratch;  // Ends when the case has its verdict.
} CheckedStep;

static bool is_compared(const CheckedStep *step, size_t output) {
  return state_is_compared(step->request->artifact, step->item, step->index, output);
}

static const Tensor *golden_of(const CheckedStep *step, size_t output) {
  return &case_step(step->item, step->index)->goldens[output];
}

static Tolerance tolerance_of(const CheckedStep *step, size_t output) {
  return tolerance_override(&step->request->override,
                            case_step(step->item, step->index)->tolerances[output]);
}

static OutputBound bound_of(const char *name, Tolerance tolerance, const Comparison *comparison) {
  size_t open_count = tolerance_count_open(&tolerance);
  tolerance.open = NULL;
  tolerance.open_range_count = 0;
  return (OutputBound){name,
                       tolerance,
                       open_count,
                       comparison->max_abs_error,
                       comparison->rms_error,
                       comparison->max_ratio};
}

static const char *describe_weak_check(Arena *arena, const CheckedStep *step) {
  const Artifact *artifact = step->request->artifact;
  for (size_t i = 0; i < artifact->output_count; i++) {
    if (!is_compared(step, i)) continue;
    const char *name = artifact->outputs[i].name;
    Tolerance tolerance = tolerance_of(step, i);
    if (tolerance.open_range_count &&
        tolerance_count_open(&tolerance) == shape_count(&golden_of(step, i)->shape))
      return arena_printf(
          arena, "no element of %s is compared, since each has several right values", name);
    if (constant_zeros_pass(golden_of(step, i), &tolerance))
      return arena_printf(arena, "zeros in place of %s would pass too, at %s", name,
                          tolerance_describe(arena, &tolerance));
  }
  return NULL;
}

// One output beside its golden.
typedef struct {
  const char *name;
  Tensor got, golden;
  Tolerance tolerance;
  Comparison comparison;
} Compared;

static void describe_mismatch(Arena *arena, const Compared *worst, Result *result) {
  result->message =
      compare_describe(arena, worst->name, &worst->got, &worst->golden, worst->tolerance);
  if (!worst->comparison.same_type) return;
  size_t at = worst->comparison.worst;
  result->worst.output = worst->name;
  result->worst.index = shape_describe_index(arena, &worst->got.shape, at);
  result->worst.got = tensor_f64(&worst->got, at);
  result->worst.golden = tensor_f64(&worst->golden, at);
}

// Gives a bound for each output. That of one which is not compared in this step is empty.
static Error *compare_outputs(Arena *arena, const CheckedStep *step, Result *result) {
  const Artifact *artifact = step->request->artifact;
  Compared worst = {.comparison.matches = true};
  result->max_abs_error = result->max_ratio = 0;
  result->bound_count = artifact->output_count;
  result->bounds = arena_alloc(step->scratch, result->bound_count, sizeof *result->bounds);
  for (size_t i = 0; i < artifact->output_count; i++) {
    if (!is_compared(step, i)) continue;
    Compared one = {arena_strdup(arena, artifact->outputs[i].name), result->execution.outputs[i],
                    *golden_of(step, i), tolerance_of(step, i)};
    Error *err = carry_of_output(artifact, i)
                     ? corner_align(step->scratch, &one.got, &one.golden, &one.tolerance)
                     : NULL;
    if (err) return err;
    Comparison comparison = one.comparison = compare_tensors(&one.got, &one.golden, one.tolerance);
    result->bounds[i] = bound_of(one.name, one.tolerance, &comparison);
    result->max_abs_error = fmax(result->max_abs_error, comparison.max_abs_error);
    result->max_ratio = fmax(result->max_ratio, comparison.max_ratio);
    if (!comparison.matches &&
        (worst.comparison.matches || comparison.max_ratio > worst.comparison.max_ratio))
      worst = one;
  }
  result->status = worst.comparison.matches ? STATUS_PASS : STATUS_MISMATCH;
  if (!worst.comparison.matches) describe_mismatch(arena, &worst, result);
  return NULL;
}

// Without goldens, the outputs can only be checked against the function's result types.
static void check_types(Arena *arena, const Artifact *artifact, Result *result) {
  result->status = STATUS_RAN;
  for (size_t i = 0; i < artifact->output_count && !result->message; i++) {
    const Tensor *got = &result->execution.outputs[i];
    const Port *port = &artifact->outputs[i];
    if (port_accepts(port, got) || carry_of_output(artifact, i)) continue;
    result->status = STATUS_MISMATCH;
    result->message = arena_printf(arena, "%s is %s, but the function returns %s", port->name,
                                   shape_describe(arena, &got->shape, got->dtype),
                                   shape_describe(arena, &port->shape, port->dtype));
  }
}

// A wrong kernel is a mismatch whatever the outputs are, and a check that did not run is no pass.
static void take_kernel_check(Arena *arena, Result *result) {
  const KernelCheck *check = &result->execution.kernel_check;
  if (!check->has_run) {
    result->status = STATUS_UNSUPPORTED;
    result->message = "this back end cannot check its kernels";
  } else if (check->message) {
    result->status = STATUS_MISMATCH;
    result->max_ratio = fmax(result->max_ratio, check->used);
    result->message =
        result->message ? arena_printf(arena, "%s In the end, %s", check->message, result->message)
                        : check->message;
  }
}

// While tokens are generated, only the last step has outputs.
static Error *judge_step(Arena *arena, const CheckedStep *step, bool is_last, Result *result) {
  const RunRequest *request = step->request;
  const Artifact *artifact = request->artifact;
  const Execution *execution = &result->execution;
  Error *err = NULL;
  if (request->new_tokens && !is_last) {
    result->status = STATUS_RAN;
  } else if (execution->output_count != artifact->output_count) {
    result->status = STATUS_MISMATCH;
    result->message = arena_printf(arena, "the back end gave %zu outputs; the function has %zu",
                                   execution->output_count, artifact->output_count);
  } else if (case_step(step->item, 0)->goldens && artifact->output_count) {
    err = compare_outputs(arena, step, result);
    result->warning = describe_weak_check(arena, step);
  } else {
    check_types(arena, artifact, result);
  }
  if (request->new_tokens && is_last && !result->message && execution->token == NO_TOKEN) {
    result->status = STATUS_MISMATCH;
    result->message =
        arena_printf(arena, "%s has a NaN or no finite highest score, so no token follows",
                     artifact->outputs[artifact->decoder->logits].name);
  }
  if (request->target->checks_kernels) take_kernel_check(arena, result);
  return err;
}

// ---- A case

Result result_create(Arena *arena, const char *case_name) {
  return (Result){
      .case_name = case_name ? arena_strdup(arena, case_name) : NULL,
      .execution = {.dispatches = -1, .compile_ms = NAN},
      .median_ms = NAN,
      .prompt_ms = NAN,
      .token_ms = NAN,
      .max_abs_error = NAN,
      .max_ratio = NAN,
      .log = "",
  };
}

static void take_error(Arena *arena, const Error *err, Result *result) {
  result->status = status_of_error(err->code);
  result->message = arena_strdup(arena, err->message);
  result->bad_input = err->code == ERROR_INPUT;
}

static bool has_steps(const RunRequest *request, const Case *item) {
  return item->step_count || request->new_tokens;
}

static size_t most_steps(const RunRequest *request, const Case *item) {
  return case_step_count(item) + MAX(request->new_tokens, 1) - 1;
}

static void name_step(Arena *arena, size_t step, Result *result) {
  result->names_step = true;
  result->step = step;
  result->message = arena_printf(arena, "step %zu: %s", step, result->message);
}

static void raise_counter(Arena *arena, Counter **counters, size_t *count, Counter seen) {
  size_t at = 0;
  while (at < *count && strcmp((*counters)[at].name, seen.name) != 0) at++;
  if (at == *count) *ARENA_PUSH(arena, *counters, *count) = seen;
  (*counters)[at].value = MAX((*counters)[at].value, seen.value);
}

static void check_demands(Arena *arena, const Artifact *artifact, Executions steps,
                          Result *result) {
  if (result->execution.dispatches < 0) return;
  Counter *counters = NULL;
  size_t count = 0;
  for (const Execution *step = steps.items; step < steps.items + steps.count; step++) {
    raise_counter(arena, &counters, &count, (Counter){"dispatches", step->dispatches});
    const KernelCounts lists[] = {step->kinds, step->forms};
    for (const KernelCounts *list = lists; list < lists + COUNT_OF(lists); list++)
      for (size_t i = 0; i < list->count; i++)
        raise_counter(arena, &counters, &count,
                      (Counter){list->items[i].name, (int64_t)list->items[i].dispatches});
  }
  Error *err = demands_check(artifact->demands, counters, count);
  if (err) take_error(arena, err, result);
  error_free(err);
}

// The first `prompt_count` steps are the prompt.
static void split_times(Arena *arena, Executions steps, size_t prompt_count, Result *result) {
  size_t count = result->execution.sample_count, later_count = steps.count - prompt_count;
  double *prompt_ms = arena_alloc(arena, count, sizeof *prompt_ms);
  double *token_ms = arena_alloc(arena, count, sizeof *token_ms);
  for (size_t k = 0; k < steps.count; k++)
    for (size_t i = 0; i < count; i++)
      (k < prompt_count ? prompt_ms : token_ms)[i] += steps.items[k].samples_ms[i];
  result->prompt_ms = median_in_place(prompt_ms, count);
  if (later_count) result->token_ms = median_in_place(token_ms, count) / (double)later_count;
}

// The case has the status of its first step that failed, and the greatest errors of any.
static void include_step(Arena *arena, const CheckedStep *step, const Result *found,
                         Result *result) {
  if (step->index == 0 || !status_is_failure(result->status)) {
    result->status = found->status;
    result->message = found->message;
    result->worst = found->worst;
    if (found->status == STATUS_MISMATCH && has_steps(step->request, step->item))
      name_step(arena, step->index, result);
  }
  result->warning = found->warning ?: result->warning;
  result->max_abs_error = fmax(result->max_abs_error, found->max_abs_error);
  result->max_ratio = fmax(result->max_ratio, found->max_ratio);
  if (found->bound_count && !result->bounds)
    result->bounds = arena_alloc(arena, step->request->artifact->output_count, sizeof(OutputBound));
  for (size_t i = 0; i < found->bound_count; i++)
    if (found->bounds[i].output && found->bounds[i].used >= result->bounds[i].used)
      result->bounds[i] = found->bounds[i];
}

// Timed runs have no queries between their dispatches, so a race may show only there. If it does,
// the step keeps the timed run's outputs.
static Error *compare_timed_outputs(Arena *arena, const CheckedStep *step, Execution *execution,
                                    Result *result) {
  if (!execution->timed_outputs) return NULL;
  Result timed = {.execution.outputs = execution->timed_outputs};
  Error *err = compare_outputs(arena, step, &timed);
  if (err || timed.status == STATUS_PASS) return err;
  timed.message =
      arena_printf(arena, "the first run was right, but in a timed one %s", timed.message);
  include_step(arena, step, &timed, result);
  execution->outputs = execution->timed_outputs;
  return NULL;
}

static Error *judge_steps(Arena *arena, const RunRequest *request, const Case *item,
                          Executions steps, Result *result) {
  CheckedStep step = {request, item, .scratch = arena_create()};
  Error *err = NULL;
  for (; !err && step.index < steps.count; step.index++) {
    Result found = result_create(arena, NULL);
    found.execution = steps.items[step.index];
    err = judge_step(arena, &step, step.index + 1 == steps.count, &found);
    if (!err) include_step(arena, &step, &found, result);
  }
  for (step.index = 0; !err && step.index < steps.count && result->status == STATUS_PASS;
       step.index++)
    err = compare_timed_outputs(arena, &step, &steps.items[step.index], result);
  arena_destroy(step.scratch);
  for (size_t i = 0; result->bounds && i < request->artifact->output_count; i++)
    if (result->bounds[i].output) result->bounds[result->bound_count++] = result->bounds[i];
  return err;
}

static void take_tokens(Arena *arena, const Case *item, Executions steps, Result *result) {
  for (size_t i = case_step_count(item) - 1; i < steps.count; i++)
    if (steps.items[i].token != NO_TOKEN)
      *ARENA_PUSH(arena, result->tokens, result->token_count) = steps.items[i].token;
}

Error *verdict_judge(Arena *arena, const RunRequest *request, const Case *item, Executions steps,
                     Result *result) {
  bool compiles_only = request->target->compiles_only;
  if (steps.count < case_step_count(item) || steps.count > most_steps(request, item))
    return error_new(ERROR_CRASH, "the back end ran %zu steps of %zu", steps.count,
                     most_steps(request, item));
  Error *err = compiles_only ? NULL : judge_steps(arena, request, item, steps, result);
  if (err) return err;
  if (compiles_only) result->status = STATUS_COMPILED;
  Execution *total = &result->execution;
  *total = executions_total(arena, steps.items, steps.count);
  double *samples_ms = arena_copy(arena, total->samples_ms, total->sample_count, sizeof(double));
  result->median_ms = median_in_place(samples_ms, total->sample_count);
  if (request->target->checks_kernels) result->kernel_check = total->kernel_check;
  if (has_steps(request, item)) {
    result->step_count = steps.count;
    split_times(arena, steps, request->new_tokens ? case_step_count(item) : 1, result);
  }
  if (request->new_tokens && !compiles_only) take_tokens(arena, item, steps, result);
  if (result->status == STATUS_PASS || compiles_only)
    check_demands(arena, request->artifact, steps, result);
  return NULL;
}

Result result_of_error(Arena *arena, const char *case_name, const Error *err) {
  Result result = result_create(arena, case_name);
  take_error(arena, err, &result);
  return result;
}

void verdict_take_error(Arena *arena, const RunRequest *request, const Case *item, size_t step,
                        const Error *err, Result *result) {
  take_error(arena, err, result);
  if (has_steps(request, item) && step < most_steps(request, item)) name_step(arena, step, result);
}
