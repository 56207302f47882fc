#include "runner/triage/runs.h"

#include "runner/triage/findings.h"
#include "runner/triage/steps.h"
#include "tank/artifact/state.h"

enum { EXTRA_RUNS = WHOLE_MODEL_RUNS - 1 };

// ---- Choosing the case

// The case's steps, or the case itself if it is one call, in an array that may be changed.
static Case *own_steps(Arena *arena, Case *item) {
  if (!item->step_count) return item;
  Case *steps = arena_copy(arena, item->steps, item->step_count, sizeof *steps);
  item->steps = steps;
  return steps;
}

// Gives a case that has no goldens those of the host, with its dtypes' fixed tolerances.
static Error *add_goldens(Arena *arena, const Artifact *artifact, Case *item) {
  size_t count = case_step_count(item);
  Tensor **outputs;
  Error *err = steps_evaluate(arena, artifact, item, count, &outputs);
  if (err) return err;
  Tolerance *fixed = arena_alloc(arena, artifact->output_count, sizeof *fixed);
  for (size_t i = 0; i < artifact->output_count; i++)
    fixed[i] = tolerance_fixed(artifact->outputs[i].dtype);
  Case *steps = own_steps(arena, item);
  for (size_t i = 0; i < count; i++) {
    steps[i].goldens = outputs[i];
    steps[i].tolerances = fixed;
  }
  return state_trim_case(arena, artifact, item);
}

static Case apply_override(Arena *arena, const RunRequest *request, Case item) {
  size_t count = request->artifact->output_count;
  Case *steps = own_steps(arena, &item);
  for (Case *step = steps; step < steps + case_step_count(&item); step++) {
    Tolerance *tolerances = arena_alloc(arena, count, sizeof *tolerances);
    for (size_t i = 0; i < count; i++)
      tolerances[i] = tolerance_override(&request->override, step->tolerances[i]);
    step->tolerances = tolerances;
  }
  return item;
}

// Gives the case the tolerances of this request, and the host's goldens if it has none.
static Error *prepare_case(const Reducer *reducer, Case *prepared, Case *out_plain) {
  Arena *arena = reducer->arena;
  const RunRequest *request = &reducer->request->run;
  Error *err =
      case_step(prepared, 0)->goldens ? NULL : add_goldens(arena, request->artifact, prepared);
  if (err) return err;
  *out_plain = apply_override(arena, request, *prepared);
  reducer_widen(reducer, arena, prepared);
  *prepared = apply_override(arena, request, *prepared);
  return NULL;
}

Error *runs_choose_case(Reducer *reducer) {
  const RunRequest *request = &reducer->request->run;
  Artifact whole = *request->artifact;
  if (request->cases) whole.case_count = request->case_count;
  if (!whole.case_count) return error_new(ERROR_INPUT, "%s has no cases", whole.name);
  whole.cases = arena_copy(reducer->arena, request->cases ? request->cases : whole.cases,
                           whole.case_count, sizeof(Case));
  Case *plain = arena_alloc(reducer->arena, whole.case_count, sizeof *plain);
  Error *err = NULL;
  for (size_t i = 0; !err && i < whole.case_count; i++)
    err = prepare_case(reducer, &whole.cases[i], &plain[i]);
  Result *results;
  if (err || (err = reducer_run(reducer, reducer->arena, &whole, &results))) return err;

  size_t chosen = 0;
  for (size_t i = whole.case_count; i--;)
    if (results[i].status != STATUS_PASS && results[i].status != STATUS_COMPILED) chosen = i;
  reducer->plain_case = plain[chosen];
  reducer->result = results[chosen];
  reducer->piece = whole;
  reducer->piece.cases += chosen;
  reducer->piece.case_count = 1;
  if (reducer->result.status == STATUS_INFRA)
    return error_new(ERROR_ENVIRONMENT, "%s", reducer->result.message);
  if (reducer->result.bad_input && !reducer_is_on_vulkan(reducer))
    return error_new(ERROR_INPUT, "%s", reducer->result.message);
  return NULL;
}

// ---- Running it again

const char *runs_describe_difference(const Reducer *reducer, const Tensor *outputs) {
  for (size_t i = 0; i < reducer->piece.output_count; i++) {
    const Tensor *a = &reducer->result.execution.outputs[i], *b = &outputs[i];
    Comparison change = compare_tensors(b, a, reducer->piece.cases->tolerances[i]);
    if (change.matches || !change.same_type) continue;
    return arena_printf(reducer->arena, "%s%s was %s in one run, and %s in another",
                        reducer->piece.outputs[i].name,
                        shape_describe_index(reducer->arena, &a->shape, change.worst),
                        compare_element_text(reducer->arena, a, change.worst),
                        compare_element_text(reducer->arena, b, change.worst));
  }
  return NULL;
}

static const char *describe_change(const Reducer *reducer, const Result *again) {
  const Result *first = &reducer->result;
  if (again->status != first->status)
    return arena_printf(reducer->arena, "one run gave %s, and another %s",
                        status_name(first->status), status_name(again->status));
  if (first->names_step && again->names_step && first->step != again->step)
    return arena_printf(reducer->arena, "one run failed at step %zu, and another at step %zu",
                        first->step, again->step);
  size_t count = reducer->piece.output_count;
  bool has_outputs =
      first->execution.output_count == count && again->execution.output_count == count;
  if (first->status != STATUS_MISMATCH || !has_outputs || !reducer_is_one_call(reducer))
    return NULL;
  return runs_describe_difference(reducer, again->execution.outputs);
}

Error *runs_repeat(Reducer *reducer, json_t *findings) {
  Status status = reducer->result.status;
  // From here on, triage checks the kernels itself, and not through the back end. But a
  // failure that came from that check can only be seen again with it.
  reducer->target.checks_kernels = reducer->result.kernel_check.message != NULL;
  if (status != STATUS_PASS && status != STATUS_MISMATCH && status != STATUS_CRASH) return NULL;
  Case copies[EXTRA_RUNS];
  for (size_t i = 0; i < EXTRA_RUNS; i++) copies[i] = *reducer->piece.cases;
  Artifact repeated = reducer->piece;
  repeated.cases = copies;
  repeated.case_count = EXTRA_RUNS;
  Result *results;
  Error *err = reducer_run(reducer, reducer->arena, &repeated, &results);
  reducer->target.checks_kernels = false;
  for (size_t i = 0; !err && i < EXTRA_RUNS; i++) {
    if (results[i].status == STATUS_INFRA)
      return error_new(ERROR_ENVIRONMENT, "%s", results[i].message);
    const char *change = describe_change(reducer, &results[i]);
    if (change)
      findings_conclude(findings, VERDICT_UNSTABLE,
                        "The result changes between runs on the same inputs: %s.", change);
  }
  return err;
}
