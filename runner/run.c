#include "runner/run.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "runner/sequence.h"
#include "runner/totals.h"
#include "runner/widen.h"
#include "runner/wire.h"
#include "tank/artifact/constant_check.h"
#include "tank/artifact/decoder.h"
#include "tank/artifact/demand.h"
#include "tank/artifact/state.h"

typedef struct {
  const RunRequest *request;
  volatile size_t *current_step;  // In memory that the child shares, so it outlasts a crash.
} ChildTask;

// ---- In the child

static Error *send_steps(Channel *channel, const Sequence *sequence) {
  Execution *executions = arena_alloc(sequence->arena, sequence->step_count, sizeof *executions);
  for (size_t i = 0; i < sequence->step_count; i++) executions[i] = sequence->steps[i].execution;
  return wire_send_executions(channel, executions, sequence->step_count);
}

// Replies with the platform, and then once for each case. Any error ends the child, since a
// session that has failed cannot be trusted with another case.
static Error *child_main(void *context, Channel *channel) {
  const ChildTask *task = context;
  const RunRequest *request = task->request;
  const Backend *backend = request->target->backend;
  Session *session = NULL;
  Platform platform = {0};
  Error *err = backend->open(request->artifact, request->target, &session, &platform);
  if (!err) err = wire_send_platform(channel, &platform);
  for (size_t i = 0; !err && i < request->case_count; i++) {
    Sequence sequence = {
        arena_create(),     request->artifact, request->target,     session,
        &request->cases[i], request->repeat,   request->new_tokens, task->current_step};
    err = sequence_run(&sequence) ?: send_steps(channel, &sequence);
    arena_destroy(sequence.arena);
  }
  if (!err) backend->close(session);
  return err;
}

// ---- The verdict on one step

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

// ---- The verdict on a case

typedef struct {
  Execution *items;
  size_t count;
} Executions;

static Result blank_result(Arena *arena, const char *case_name) {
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

static int by_size(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median_of(Arena *arena, const double *samples, size_t count) {
  if (count == 0) return NAN;
  double *sorted = arena_copy(arena, samples, count, sizeof *samples);
  qsort(sorted, count, sizeof *sorted, by_size);
  return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

// The first `prompt_count` steps are the prompt.
static void split_times(Arena *arena, Executions steps, size_t prompt_count, Result *result) {
  size_t count = result->execution.sample_count, later_count = steps.count - prompt_count;
  double *prompt_ms = arena_alloc(arena, count, sizeof *prompt_ms);
  double *token_ms = arena_alloc(arena, count, sizeof *token_ms);
  for (size_t k = 0; k < steps.count; k++)
    for (size_t i = 0; i < count; i++)
      (k < prompt_count ? prompt_ms : token_ms)[i] += steps.items[k].samples_ms[i];
  result->prompt_ms = median_of(arena, prompt_ms, count);
  if (later_count) result->token_ms = median_of(arena, token_ms, count) / (double)later_count;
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
    Result found = blank_result(arena, NULL);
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

static Error *judge(Arena *arena, const RunRequest *request, const Case *item, Executions steps,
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
  result->median_ms = median_of(arena, total->samples_ms, total->sample_count);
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

// ---- In the parent

Result result_of_error(Arena *arena, const char *case_name, const Error *err) {
  Result result = blank_result(arena, case_name);
  take_error(arena, err, &result);
  return result;
}

// Waits for the child's next reply, and adds its log, time and memory use to `result`.
static Error *receive(Process *child, Arena *reply_arena, Arena *arena, Result *result,
                      Bytes *out_reply) {
  ProcessReport report;
  Error *err = process_receive(child, reply_arena, &report);
  result->log = arena_printf(arena, "%s%s", result->log, report.log);
  result->wall_ms += report.wall_ms;
  result->peak_bytes = MAX(result->peak_bytes, report.peak_bytes);
  if (!err && out_reply && !report.reply.data) err = error_new(ERROR_CRASH, "no reply came");
  if (out_reply) *out_reply = report.reply;
  return err;
}

// Makes the carried outputs whole.
static Error *keep_outputs(Arena *arena, const Artifact *artifact, Executions steps,
                           Result *result) {
  result->step_outputs = arena_alloc(arena, steps.count, sizeof(Tensor *));
  for (size_t i = 0; i < steps.count; i++)
    if (steps.items[i].output_count == artifact->output_count)
      result->step_outputs[i] = steps.items[i].outputs;
  Tensor *last = result->step_outputs[steps.count - 1];
  Error *err = NULL;
  for (size_t i = 0; last && !err && i < artifact->carry_count; i++) {
    const Port *port = &artifact->outputs[artifact->carries[i].output];
    Tensor *output = &last[artifact->carries[i].output];
    err = error_recode(corner_check(output, port), ERROR_CRASH)
              ?: corner_resize(arena, output, &port->shape, output);
  }
  return err;
}

static Error *receive_case(Arena *arena, Process *child, const RunRequest *request, size_t index,
                           Result *result) {
  Arena *scratch = arena_create();
  Bytes reply;
  Executions steps = {0};
  Error *err = receive(child, request->keep_outputs ? arena : scratch, arena, result, &reply)
                   ?: wire_read_executions(arena, reply, &steps.items, &steps.count)
                   ?: judge(arena, request, &request->cases[index], steps, result);
  if (!err && request->keep_outputs) err = keep_outputs(arena, request->artifact, steps, result);
  if (!request->keep_outputs) result->execution.outputs = NULL;
  if (!request->keep_outputs) result->execution.output_count = 0;
  arena_destroy(scratch);
  return err;
}

static ProcessOptions options_for(const RunRequest *request) {
  return (ProcessOptions){
      .timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : RUN_DEFAULT_TIMEOUT_MS,
      .environment = request->target->environment,
      .has_scratch = true,
  };
}

// Runs the request's cases in one child until one of them ends it. Returns how many have results.
static size_t run_in_child(Arena *arena, ChildTask *task, Result *results) {
  const RunRequest *request = task->request;
  ProcessOptions options = options_for(request);
  Process *child = NULL;
  Platform platform = {0};
  Bytes reply;
  size_t done = 0;
  Error *err;
  *task->current_step = NO_STEP;
  if ((err = process_start(&options, child_main, task, &child)) ||
      (err = receive(child, arena, arena, &results[0], &reply)) ||
      (err = wire_read_platform(arena, reply, &platform))) {
    // This failure came before any case ran, so it is the result of them all.
    for (; done < request->case_count; done++) {
      take_error(arena, err, &results[done]);
      results[done].log = results[0].log;
    }
  } else {
    for (; !err && done < request->case_count; done++) {
      results[done].platform = platform;
      err = receive_case(arena, child, request, done, &results[done]);
    }
    // A crash while closing the device fails the last case, unless that has already failed.
    Result *last = &results[done - 1];
    if (!err) err = error_wrap(receive(child, arena, arena, last, NULL), "closing the device");
    if (err && !status_is_failure(last->status)) {
      const Case *item = &request->cases[done - 1];
      size_t step = *task->current_step;
      take_error(arena, err, last);
      if (has_steps(request, item) && step < most_steps(request, item))
        name_step(arena, step, last);
    }
  }
  error_free(err);
  process_close(child);
  return done;
}

static void widen_bounds(Arena *arena, RunRequest *request, Result *results) {
  if (request->has_final_bounds || !widen_is_needed(request->target, &request->override)) return;
  Case *cases = arena_copy(arena, request->cases, request->case_count, sizeof *cases);
  for (size_t i = 0; i < request->case_count; i++)
    results[i].warning =
        widen_case(arena, request->artifact, options_for(request).timeout_ms, &cases[i]);
  request->cases = cases;
}

static Error *check_inputs(const RunRequest *request, const Case *item) {
  const Artifact *artifact = request->artifact;
  const Case *last = case_step(item, case_step_count(item) - 1);
  Error *err = state_check_inputs(artifact, item);
  if (err) return last->goldens ? error_prefix(err, "case %s", item->name) : err;
  if (!request->new_tokens) return NULL;
  assert(artifact->decoder && !last->goldens);
  return decoder_check_room(artifact, decoder_position_after(artifact, last->inputs),
                            request->new_tokens);
}

Error *run_cases(Arena *arena, const RunRequest *request, Result **out_results) {
  const Artifact *artifact = request->artifact;
  RunRequest rest = *request;
  if (!rest.cases) {
    rest.cases = artifact->cases;
    rest.case_count = artifact->case_count;
  }
  Result *results = arena_alloc(arena, rest.case_count, sizeof *results);
  for (size_t i = 0; i < rest.case_count; i++) {
    Error *err = check_inputs(&rest, &rest.cases[i]);
    if (err) return err;
    results[i] = blank_result(arena, rest.cases[i].name);
  }
  widen_bounds(arena, &rest, results);
  size_t *shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return error_from_errno("sharing memory with a child");
  *out_results = results;
  while (rest.case_count) {
    size_t done = run_in_child(arena, &(ChildTask){&rest, shared}, results);
    results += done;
    rest.cases += done;
    rest.case_count -= done;
  }
  munmap(shared, sizeof *shared);
  return NULL;
}

Error *run_identify(Arena *arena, const Target *target, double timeout_ms, Platform *out_platform) {
  Port port = {"x", DTYPE_F32, SHAPE(1)};
  Artifact identity = {
      .name = "identity",
      .function = "forward",
      .ir = bytes_of_string(
          "func.func @forward(%x: tensor<1xf32>) -> tensor<1xf32> { return %x : tensor<1xf32> }"),
      .inputs = &port,
      .input_count = 1,
      .outputs = &port,
      .output_count = 1,
  };
  RunRequest request = {&identity, target, .timeout_ms = timeout_ms};
  ProcessOptions options = options_for(&request);
  ProcessReport report;
  Error *err = process_call(arena, &options, child_main, &(ChildTask){&request}, &report);
  return err ? err : wire_read_platform(arena, report.reply, out_platform);
}
