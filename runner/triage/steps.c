#include "runner/triage/steps.h"

#include "runner/triage/findings.h"
#include "tank/artifact/state.h"
#include "tank/calibrate/calibrate.h"

// A copy of a step's outputs, with corners for the carried ones.
static Error *copy_outputs(Arena *arena, const Artifact *artifact, const Tensor *outputs,
                           Tensor **out_copies) {
  Tensor *copies = *out_copies = arena_copy(arena, outputs, artifact->output_count, sizeof *copies);
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->output_count; i++) {
    if (carry_of_output(artifact, i))
      err = corner_cut(arena, &outputs[i], &copies[i]);
    else
      copies[i].data = arena_copy(arena, outputs[i].data, tensor_size_bytes(&outputs[i]), 1);
  }
  return err;
}

Error *steps_evaluate(Arena *arena, const Artifact *artifact, const Case *item, size_t count,
                      Tensor ***out_outputs) {
  Tensor **all = *out_outputs = arena_alloc(arena, count, sizeof *all);
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    Arena *scratch = arena_create();
    Tensor *inputs, *outputs;
    err = state_whole_inputs(scratch, artifact, case_step(item, i)->inputs, i ? all[i - 1] : NULL,
                             &inputs)
              ?: interpret_artifact(scratch, artifact, inputs, &outputs)
              ?: copy_outputs(arena, artifact, outputs, &all[i]);
    arena_destroy(scratch);
  }
  return error_wrap(err, "evaluating on the host");
}

// ---- One step at a time

typedef struct {
  Reducer *reducer;
  const Case *whole;
  MlirOperation function;
} Walker;

// One step as a case of its own, whose goldens and bounds are the host's for its inputs.
typedef struct {
  Arena *arena;  // Holds all of it, and its result.
  size_t step;
  Case plain;  // Before its bounds were widened.
  Case item;
  Result *result;
} Call;

static Error *run_call(const Walker *walker, bool checks_kernels, Call *call) {
  Reducer *reducer = walker->reducer;
  Artifact alone = reducer->piece;
  alone.cases = &call->item;
  reducer->target.checks_kernels = checks_kernels;
  Error *err = reducer_run(reducer, call->arena, &alone, &call->result);
  reducer->target.checks_kernels = false;
  if (err || call->result->status != STATUS_INFRA) return err;
  return error_new(ERROR_ENVIRONMENT, "%s", call->result->message);
}

// `previous` are the outputs of the step before, or NULL if there are none.
static Error *take_step(const Walker *walker, const Tensor *previous, Call *call) {
  Arena *arena = call->arena;
  const Reducer *reducer = walker->reducer;
  const Artifact *artifact = &reducer->piece;
  Tolerance *tolerances = arena_alloc(arena, artifact->output_count, sizeof *tolerances);
  Tensor *carried = NULL, *inputs, *goldens;
  progress_note(reducer->request->progress, "Running step %zu by itself", call->step);
  Error *err;
  if ((previous && (err = copy_outputs(arena, artifact, previous, &carried))) ||
      (err = state_whole_inputs(arena, artifact, case_step(walker->whole, call->step)->inputs,
                                carried, &inputs)))
    return err;
  if ((err =
           calibrate_function(arena, walker->function, artifact_arguments(arena, artifact, inputs),
                              NULL, tolerances, &goldens)))
    return error_prefix(err, "evaluating on the host");
  for (size_t i = 0; i < artifact->output_count; i++)
    if (dtype_is_alike(goldens[i].dtype, artifact->outputs[i].dtype))
      goldens[i].dtype = artifact->outputs[i].dtype;
  call->item = call->plain = (Case){walker->whole->name, inputs, goldens, tolerances};
  reducer_widen(reducer, arena, &call->item);
  return run_call(walker, reducer_is_on_vulkan(reducer) && reducer_has_outputs(reducer), call);
}

// While a crash is looked for, a step with wrong outputs is only passed through.
static bool ends_walk(const Reducer *reducer, const Result *result) {
  bool can_go_on = result->status == STATUS_MISMATCH && result->worst.output;
  return status_is_failure(result->status) && (!can_go_on || reducer_has_outputs(reducer));
}

// Triage goes on from an ordinary run, since it checks the kernels itself.
static Error *adopt_call(const Walker *walker, Call *call) {
  Reducer *reducer = walker->reducer;
  Error *err = call->result->kernel_check.has_run ? run_call(walker, false, call) : NULL;
  if (err) return err;
  reducer->piece.cases = arena_copy(reducer->arena, &call->item, 1, sizeof call->item);
  reducer->plain_case = call->plain;
  reducer->result = *call->result;
  return NULL;
}

// ---- A failure that no step shows by itself

// How `outputs` miss the stored goldens of the call's step, or NULL if they do not. With
// `allows_rounding`, the call's own calibrated bounds will do too.
static const char *describe_miss(const Walker *walker, const Call *call, const Tensor *outputs,
                                 bool allows_rounding) {
  const Artifact *artifact = &walker->reducer->piece;
  const Case *stored = case_step(walker->whole, call->step);
  for (size_t i = 0; i < artifact->output_count; i++) {
    if (!state_is_compared(artifact, walker->whole, call->step, i)) continue;
    const Tensor *golden = &stored->goldens[i];
    Tensor got = outputs[i];
    if (carry_of_output(artifact, i))
      error_free(corner_resize(call->arena, &outputs[i], &golden->shape, &got));
    Tolerance rounding = {call->plain.tolerances[i].atol, call->plain.tolerances[i].rtol};
    if (compare_tensors(&got, golden, stored->tolerances[i]).matches ||
        (allows_rounding && compare_tensors(&got, golden, rounding).matches))
      continue;
    return compare_describe(call->arena, artifact->outputs[i].name, &got, golden,
                            stored->tolerances[i]);
  }
  return NULL;
}

// `last` is the call of the step that failed.
static Error *conclude_without_step(const Walker *walker, const Call *last, json_t *findings) {
  const Reducer *reducer = walker->reducer;
  const Result *result = &reducer->result;
  if (result->status != STATUS_MISMATCH ||
      !describe_miss(walker, last, last->result->execution.outputs, false)) {
    findings_conclude(findings, VERDICT_UNSTABLE,
                      "The %s goes away when each step runs in a process of its own, as it would "
                      "if something were not kept right between steps.",
                      status_name(result->status));
    return NULL;
  }
  Tensor **expected;
  Error *err =
      steps_evaluate(last->arena, &reducer->piece, walker->whole, last->step + 1, &expected);
  if (err) return err;
  const char *disagreement = describe_miss(walker, last, expected[last->step], true);
  if (disagreement) {
    findings_conclude(findings, VERDICT_GOLDEN,
                      "The device agrees with the IR in each step, and the golden of step %zu does "
                      "not: the golden is at fault, or the lowering that made the IR. By the IR in "
                      "f64, %s.",
                      last->step, disagreement);
    return NULL;
  }
  findings_conclude(
      findings, VERDICT_ROUNDING,
      "The goldens agree with the IR, and no step is off by more than rounding "
      "explains. By step %zu it builds up to %.3g, which is %.3g times the tolerance.",
      last->step, result->max_abs_error, result->max_ratio);
  return NULL;
}

// Leaves `*call` at the first step that ends the walk, or else at `last_step`.
static Error *walk(const Walker *walker, size_t last_step, Call *call) {
  const Reducer *reducer = walker->reducer;
  Error *err = take_step(walker, NULL, call);
  while (!err && call->step < last_step && !ends_walk(reducer, call->result)) {
    Call before = *call;
    *call = (Call){arena_create(), before.step + 1};
    err = take_step(walker, reducer->target.compiles_only ? NULL : before.result->execution.outputs,
                    call);
    arena_destroy(before.arena);
  }
  return error_wrap(err, "step %zu", call->step);
}

Error *steps_isolate(Reducer *reducer, json_t *findings) {
  Walker walker = {reducer, reducer->piece.cases};
  const Result *result = &reducer->result;
  Error *err = interpret_open(reducer->arena, &reducer->piece, &walker.function);
  if (err) return err;
  Call call = {arena_create()};
  err = walk(&walker, result->names_step ? result->step : case_step_count(walker.whole) - 1, &call);
  arena_adopt(reducer->arena, call.arena);
  if (err) return err;
  bool is_wrong = ends_walk(reducer, call.result);
  if (!is_wrong && result->status != STATUS_PASS)
    return conclude_without_step(&walker, &call, findings);
  if (is_wrong && walker.whole->step_count)
    json_object_set_new(findings, "step", json_integer((json_int_t)call.step));
  return adopt_call(&walker, &call);
}
