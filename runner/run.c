#include "runner/run.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "runner/sequence.h"
#include "runner/widen.h"
#include "runner/wire.h"
#include "tank/artifact/decoder.h"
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

// ---- In the parent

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
                   ?: verdict_judge(arena, request, &request->cases[index], steps, result);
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
      verdict_take_error(arena, request, &request->cases[done], NO_STEP, err, &results[done]);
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
    if (err && !status_is_failure(last->status))
      verdict_take_error(arena, request, &request->cases[done - 1], *task->current_step, err, last);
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
    results[i] = result_create(arena, rest.cases[i].name);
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
