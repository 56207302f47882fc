#include "runner/sequence.h"

#include <sys/param.h>

#include "runner/wire.h"
#include "tank/artifact/constraint.h"
#include "tank/artifact/decoder.h"
#include "tank/artifact/state.h"
#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

// ---- Before the first step

static const Tensor *with_first_state(const Sequence *sequence, const Tensor *given) {
  const Artifact *artifact = sequence->artifact;
  Tensor *inputs = arena_copy(sequence->arena, given, artifact->input_count, sizeof *inputs);
  for (size_t i = 0; i < artifact->carry_count; i++)
    inputs[artifact->carries[i].input] = sequence->steps->inputs[artifact->carries[i].input];
  return inputs;
}

static const Tensor *feed_token(const Sequence *sequence, const SequenceStep *before,
                                int64_t token) {
  int64_t position = decoder_position_after(sequence->artifact, before->inputs);
  return with_first_state(
      sequence, decoder_make_inputs(sequence->arena, sequence->artifact, &token, 1, position));
}

// Until its token is chosen, a generated step has inputs that only stand for their shapes.
static Error *list_steps(Sequence *sequence) {
  size_t given_count = case_step_count(sequence->item);
  sequence->step_count = given_count + MAX(sequence->new_tokens, 1) - 1;
  SequenceStep *steps = sequence->steps =
      arena_alloc(sequence->arena, sequence->step_count, sizeof *steps);
  Error *err =
      state_whole_inputs(sequence->arena, sequence->artifact, case_step(sequence->item, 0)->inputs,
                         NULL, (Tensor **)&steps->inputs);
  for (size_t i = 1; !err && i < sequence->step_count; i++)
    steps[i].inputs = i < given_count ? with_first_state(sequence, sequence->item->steps[i].inputs)
                      : i == given_count ? feed_token(sequence, &steps[i - 1], 0)
                                         : steps[i - 1].inputs;
  return err;
}

static const char *describe_shapes(Arena *arena, const Artifact *artifact, const Tensor *inputs) {
  Text text = {0};
  for (size_t i = 0; i < artifact->input_count; i++)
    if (!carry_of_input(artifact, i))
      text_puts(&text, shape_describe(arena, &inputs[i].shape, inputs[i].dtype));
  return text_finish(&text, arena);
}

static Error *compile_step(const Sequence *sequence, size_t index) {
  SequenceStep *step = sequence_enter(sequence, index);
  Inference inference = {step->inputs, sequence->repeat, sequence->target->dump_directory};
  if (index && inference.dump_directory) {
    inference.dump_directory =
        arena_printf(sequence->arena, "%s/step_%zu", inference.dump_directory, index);
    Error *err = directory_make(inference.dump_directory);
    if (err) return err;
  }
  step->execution.dispatches = -1;
  return sequence->target->backend->compile(sequence->session, &inference, sequence->arena,
                                            &step->executable, &step->execution);
}

static Error *compile_steps(const Sequence *sequence) {
  Map by_shapes = {sequence->arena};
  Error *err = NULL;
  for (size_t i = 0; !err && i < sequence->step_count; i++) {
    SequenceStep *step = &sequence->steps[i];
    const char *shapes = describe_shapes(sequence->arena, sequence->artifact, step->inputs);
    const SequenceStep *first = map_get(&by_shapes, shapes);
    if (first) {
      step->executable = first->executable;
      step->execution = (Execution){.is_cached = first->execution.is_cached,
                                    .dispatches = first->execution.dispatches,
                                    .kinds = first->execution.kinds,
                                    .forms = first->execution.forms};
    } else {
      map_set(&by_shapes, shapes, step);
      err = compile_step(sequence, i);
    }
  }
  return err;
}

// ---- A step as an ordinary call

// An output of another shape could not be fed to the next step, and might be mistaken for a corner.
static Error *check_carried_outputs(Arena *arena, const Artifact *artifact,
                                    const Execution *execution) {
  for (size_t i = 0; i < artifact->carry_count; i++) {
    size_t output = artifact->carries[i].output;
    const Port *port = &artifact->outputs[output];
    if (output >= execution->output_count)
      return error_new(ERROR_CRASH, "the back end gave no %s to carry", port->name);
    const Tensor *got = &execution->outputs[output];
    if (!port_accepts(port, got))
      return error_new(ERROR_CRASH, "%s is %s, but the model carries %s", port->name,
                       shape_describe(arena, &got->shape, got->dtype),
                       shape_describe(arena, &port->shape, port->dtype));
  }
  return NULL;
}

// `previous` has the outputs of the step before.
static Error *call_step(const Sequence *sequence, SequenceStep *step, const Tensor *previous,
                        Arena *arena) {
  const Backend *backend = sequence->target->backend;
  Inference inference = {step->inputs, sequence->repeat};
  Executable *executable = step->executable;
  Error *err = NULL;
  if (step != sequence->steps) {
    inference.earlier = step->executable;
    err = state_whole_inputs(arena, sequence->artifact, step->inputs, previous,
                             (Tensor **)&inference.inputs)
              ?: backend->compile(sequence->session, &inference, arena, &executable,
                                  &step->execution);
  }
  return err ?: backend->execute(sequence->session, executable, &inference, arena, &step->execution)
             ?: check_carried_outputs(arena, sequence->artifact, &step->execution);
}

static Error *cut_carried_outputs(const Sequence *sequence) {
  const Artifact *artifact = sequence->artifact;
  Tensor *outputs = sequence->steps[sequence->step_count - 1].execution.outputs;
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->carry_count; i++) {
    Tensor *output = &outputs[artifact->carries[i].output];
    err = corner_cut(sequence->arena, output, output);
  }
  return err;
}

// ---- From one step to the next

static Error *choose_token(Sequence *sequence, size_t index) {
  const Artifact *artifact = sequence->artifact;
  SequenceStep *step = &sequence->steps[index];
  int64_t token = step->execution.token = step->execution.output_count == artifact->output_count
                                              ? decoder_top_token(artifact, step->execution.outputs)
                                              : NO_TOKEN;
  if (token == NO_TOKEN || decoder_stops_at(artifact, token)) sequence->step_count = index + 1;
  if (index + 1 == sequence->step_count) return NULL;
  step[1].inputs = feed_token(sequence, step, token);
  return constraints_check(artifact, step[1].inputs, artifact->input_count);
}

static Tensor *without_carried(Arena *arena, const Artifact *artifact, const Tensor *outputs,
                               size_t count) {
  Tensor *kept = outputs ? arena_copy(arena, outputs, count, sizeof *kept) : NULL;
  for (size_t i = 0; kept && i < artifact->carry_count; i++) {
    size_t output = artifact->carries[i].output;
    if (output < count) kept[output] = corner_of_zeros(&artifact->outputs[output]);
  }
  return kept;
}

// Copies what is wanted of a step that is not the last, so that its own arena can end.
static Error *keep_execution(const Sequence *sequence, Arena *scratch, Execution *execution) {
  size_t count = execution->output_count = sequence->new_tokens ? 0 : execution->output_count;
  execution->outputs = without_carried(scratch, sequence->artifact, execution->outputs, count);
  execution->timed_outputs =
      without_carried(scratch, sequence->artifact, execution->timed_outputs, count);
  return wire_copy_execution(sequence->arena, execution);
}

static Error *run_steps(Sequence *sequence) {
  const Backend *backend = sequence->target->backend;
  Arena *latest = arena_create();
  const Tensor *outputs = NULL;
  Error *err = NULL;
  for (size_t i = 0; !err && i < sequence->step_count; i++) {
    SequenceStep *step = sequence_enter(sequence, i);
    Arena *arena = arena_create();
    err = backend->execute_step ? backend->execute_step(sequence->session, sequence, i, arena)
                                : call_step(sequence, step, outputs, arena);
    outputs = step->execution.outputs;
    if (!err && sequence->new_tokens && i + 1 >= case_step_count(sequence->item))
      err = choose_token(sequence, i);
    if (!err && i + 1 < sequence->step_count)
      err = keep_execution(sequence, arena, &step->execution);
    arena_destroy(latest);
    latest = arena;
  }
  arena_adopt(sequence->arena, latest);
  return err;
}

static Error *finish_steps(Sequence *sequence) {
  const Backend *backend = sequence->target->backend;
  return backend->finish_steps ? backend->finish_steps(sequence->session, sequence)
                               : cut_carried_outputs(sequence);
}

Error *sequence_run(Sequence *sequence) {
  Error *err = list_steps(sequence) ?: compile_steps(sequence);
  if (err) return err;
  if (sequence->target->compiles_only)
    for (size_t i = 0; i < sequence->step_count; i++) sequence->steps[i].execution.output_count = 0;
  else
    err = run_steps(sequence) ?: finish_steps(sequence);
  if (!err) *sequence->current_step = NO_STEP;
  return err;
}
