#include "runner/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/widen.h"
#include "runner/wire.h"
#include "tank/artifact/constant_check.h"
#include "tank/artifact/constraint.h"
#include "tank/artifact/demand.h"

// ---- In the child

// Replies with the platform, and then once for each case. Any error ends the child, since a
// session that has failed cannot be trusted with another case.
static Error *child_main(void *context, Channel *channel) {
  const RunRequest *request = context;
  const Backend *backend = request->target->backend;
  Session *session = NULL;
  Platform platform = {0};
  Error *err = backend->open(request->artifact, request->target, &session, &platform);
  if (!err) err = wire_send_platform(channel, &platform);
  for (size_t i = 0; !err && i < request->case_count; i++) {
    Arena *arena = arena_create();
    Execution execution = {.dispatches = -1};
    Inference inference = {request->cases[i].inputs, request->repeat};
    Executable *executable = NULL;
    err = backend->compile(session, &inference, arena, &executable, &execution);
    if (request->target->compiles_only)
      execution.output_count = 0;
    else if (!err)
      err = backend->execute(session, executable, &inference, arena, &execution);
    if (!err) err = wire_send_execution(channel, &execution);
    arena_destroy(arena);
  }
  if (!err) backend->close(session);
  return err;
}

// ---- The verdict

static Tolerance tolerance_of(const RunRequest *request, const Case *checked, size_t output) {
  return tolerance_override(&request->override, checked->tolerances[output]);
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

static const char *describe_weak_check(Arena *arena, const RunRequest *request,
                                       const Case *checked) {
  for (size_t i = 0; i < request->artifact->output_count; i++) {
    const char *name = request->artifact->outputs[i].name;
    Tolerance tolerance = tolerance_of(request, checked, i);
    if (tolerance.open_range_count &&
        tolerance_count_open(&tolerance) == shape_count(&checked->goldens[i].shape))
      return arena_printf(
          arena, "no element of %s is compared, since each has several right values", name);
    if (constant_zeros_pass(&checked->goldens[i], &tolerance))
      return arena_printf(arena, "zeros in place of %s would pass too, at %s", name,
                          tolerance_describe(arena, &tolerance));
  }
  return NULL;
}

static void compare_outputs(Arena *arena, const RunRequest *request, const Case *checked,
                            Result *result) {
  const Tensor *outputs = result->execution.outputs;
  Comparison worst = {.matches = true};
  size_t at = 0;
  result->max_abs_error = result->max_ratio = 0;
  result->bound_count = request->artifact->output_count;
  result->bounds = arena_alloc(arena, result->bound_count, sizeof *result->bounds);
  for (size_t i = 0; i < request->artifact->output_count; i++) {
    Comparison comparison =
        compare_tensors(&outputs[i], &checked->goldens[i], tolerance_of(request, checked, i));
    result->bounds[i] = bound_of(arena_strdup(arena, request->artifact->outputs[i].name),
                                 tolerance_of(request, checked, i), &comparison);
    result->max_abs_error = fmax(result->max_abs_error, comparison.max_abs_error);
    result->max_ratio = fmax(result->max_ratio, comparison.max_ratio);
    if (comparison.matches || (!worst.matches && comparison.max_ratio <= worst.max_ratio)) continue;
    worst = comparison;
    at = i;
  }
  result->status = worst.matches ? STATUS_PASS : STATUS_MISMATCH;
  if (worst.matches) return;

  const char *name = result->bounds[at].output;
  const Tensor *got = &outputs[at], *golden = &checked->goldens[at];
  result->message = compare_describe(arena, name, got, golden, tolerance_of(request, checked, at));
  if (!worst.same_type) return;
  result->worst.output = name;
  result->worst.index = shape_describe_index(arena, &got->shape, worst.worst);
  result->worst.got = tensor_f64(got, worst.worst);
  result->worst.golden = tensor_f64(golden, worst.worst);
}

// Timed runs have no queries between their dispatches, so a race may show only there. If it does,
// the result keeps the timed run's outputs.
static void compare_timed_outputs(Arena *arena, const RunRequest *request, const Case *checked,
                                  Result *result) {
  Result timed = *result;
  timed.execution.outputs = result->execution.timed_outputs;
  if (result->status != STATUS_PASS || !timed.execution.outputs) return;
  compare_outputs(arena, request, checked, &timed);
  if (timed.status == STATUS_PASS) return;
  timed.message =
      arena_printf(arena, "the first run was right, but in a timed one %s", timed.message);
  *result = timed;
}

// Without goldens, the outputs can only be checked against the function's result types.
static void check_types(Arena *arena, const Artifact *artifact, Result *result) {
  result->status = STATUS_RAN;
  for (size_t i = 0; i < artifact->output_count && !result->message; i++) {
    const Tensor *got = &result->execution.outputs[i];
    const Port *port = &artifact->outputs[i];
    if (port_accepts(port, got)) continue;
    result->status = STATUS_MISMATCH;
    result->message = arena_printf(arena, "%s is %s, but the function returns %s", port->name,
                                   shape_describe(arena, &got->shape, got->dtype),
                                   shape_describe(arena, &port->shape, port->dtype));
  }
}

static void take_error(Arena *arena, const Error *err, Result *result) {
  result->status = status_of_error(err->code);
  result->message = arena_strdup(arena, err->message);
  result->bad_input = err->code == ERROR_INPUT;
}

static void check_demands(Arena *arena, const Artifact *artifact, Result *result) {
  const Execution *execution = &result->execution;
  if (execution->dispatches < 0) return;
  Counter *counters = NULL;
  size_t count = 0;
  *ARENA_PUSH(arena, counters, count) = (Counter){"dispatches", execution->dispatches};
  const KernelCounts lists[] = {execution->kinds, execution->forms};
  for (const KernelCounts *list = lists; list < lists + COUNT_OF(lists); list++)
    for (size_t i = 0; i < list->count; i++)
      *ARENA_PUSH(arena, counters, count) =
          (Counter){list->items[i].name, (int64_t)list->items[i].dispatches};
  Error *err = demands_check(artifact->demands, counters, count);
  if (err) take_error(arena, err, result);
  error_free(err);
}

// A wrong kernel is a mismatch whatever the outputs are, and a check that did not run is no pass.
static void take_kernel_check(Arena *arena, Result *result) {
  const KernelCheck *check = &result->execution.kernel_check;
  result->kernel_check = *check;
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

static void judge(Arena *arena, const RunRequest *request, const Case *checked, Result *result) {
  const Artifact *artifact = request->artifact;
  const Execution *execution = &result->execution;
  if (request->target->compiles_only) {
    result->status = STATUS_COMPILED;
    check_demands(arena, artifact, result);
    return;
  }
  result->median_ms = median_of(arena, execution->samples_ms, execution->sample_count);
  if (execution->output_count != artifact->output_count) {
    result->status = STATUS_MISMATCH;
    result->message = arena_printf(arena, "the back end gave %zu outputs; the function has %zu",
                                   execution->output_count, artifact->output_count);
  } else if (checked->goldens && artifact->output_count) {
    compare_outputs(arena, request, checked, result);
    compare_timed_outputs(arena, request, checked, result);
    result->warning = describe_weak_check(arena, request, checked) ?: result->warning;
  } else {
    check_types(arena, artifact, result);
  }
  if (request->target->checks_kernels) take_kernel_check(arena, result);
  if (result->status == STATUS_PASS) check_demands(arena, artifact, result);
}

// ---- In the parent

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

static Error *receive_case(Arena *arena, Process *child, const RunRequest *request, size_t index,
                           Result *result) {
  Arena *scratch = arena_create();
  Bytes reply;
  Error *err = receive(child, request->keep_outputs ? arena : scratch, arena, result, &reply);
  if (!err) err = wire_read_execution(arena, reply, &result->execution);
  if (!err) judge(arena, request, &request->cases[index], result);
  result->execution.timed_outputs = NULL;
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
static size_t run_in_child(Arena *arena, RunRequest *request, Result *results) {
  ProcessOptions options = options_for(request);
  Process *child = NULL;
  Platform platform = {0};
  Bytes reply;
  size_t done = 0;
  Error *err;
  if ((err = process_start(&options, child_main, request, &child)) ||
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
    if (err && !status_is_failure(last->status)) take_error(arena, err, last);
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

Error *run_cases(Arena *arena, const RunRequest *request, Result **out_results) {
  const Artifact *artifact = request->artifact;
  RunRequest rest = *request;
  if (!rest.cases) {
    rest.cases = artifact->cases;
    rest.case_count = artifact->case_count;
  }
  Result *results = arena_alloc(arena, rest.case_count, sizeof *results);
  for (size_t i = 0; i < rest.case_count; i++) {
    const Case *next = &rest.cases[i];
    Error *err = next->step_count
                     ? error_new(ERROR_INPUT, "a case of steps cannot be run")
                     : constraints_check(artifact, next->inputs, artifact->input_count);
    if (err) return next->goldens ? error_prefix(err, "case %s", next->name) : err;
    results[i] = blank_result(arena, next->name);
  }
  widen_bounds(arena, &rest, results);
  *out_results = results;
  while (rest.case_count) {
    size_t done = run_in_child(arena, &rest, results);
    results += done;
    rest.cases += done;
    rest.case_count -= done;
  }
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
  Error *err = process_call(arena, &options, child_main, &request, &report);
  return err ? err : wire_read_platform(arena, report.reply, out_platform);
}
