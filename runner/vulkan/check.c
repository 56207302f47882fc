#include "runner/vulkan/check.h"

#include <math.h>
#include <sys/param.h>

#include "runner/vulkan/walk.h"
#include "tank/artifact/state.h"

// Vulkan promises the same results for the same commands, so what was judged is what the normal run
// computed. Otherwise the check would say nothing about that run.
static const char *describe_change(Arena *arena, const Artifact *artifact, const Tensor *normal,
                                   const Tensor *stepped) {
  for (size_t i = 0; i < artifact->output_count; i++) {
    if (!normal[i].data) continue;
    Comparison change = compare_tensors(&normal[i], &stepped[i], (Tolerance){0});
    if (change.matches || !change.same_type) continue;
    return arena_printf(arena,
                        "No kernel is wrong when they run one at a time, but %s%s is then %s, and "
                        "it was %s in the normal run.",
                        artifact->outputs[i].name,
                        shape_describe_index(arena, &normal[i].shape, change.worst),
                        compare_element_text(arena, &stepped[i], change.worst),
                        compare_element_text(arena, &normal[i], change.worst));
  }
  return NULL;
}

// Runs a new probe to its end. `outputs` are those of the normal run. One without data is not
// compared.
static Error *check_kernels(Arena *arena, Probe *probe, const Tensor *outputs,
                            KernelCheck *out_check) {
  Arena *scratch = arena_create();
  Walk walk;
  Error *err = walk_kernels(scratch, probe, &walk);
  if (!err) {
    *out_check = (KernelCheck){
        .has_run = true,
        .dispatches = walk.score_count,
        .coverage =
            walk.element_count ? (double)walk.bounded_count / (double)walk.element_count : 1};
    for (size_t i = 0; i < walk.score_count; i++)
      out_check->used = fmax(out_check->used, walk.scores[i].max_ratio);
    if (walk.fault) {
      out_check->used = fmax(out_check->used, walk.fault->judgement.max_ratio);
      out_check->culprit = arena_strdup(arena, fault_name(scratch, walk.fault));
    }
    out_check->message = walk.fault
                             ? fault_describe(arena, walk.fault)
                             : describe_change(arena, probe_artifact(probe), outputs, walk.outputs);
  }
  arena_destroy(scratch);
  return error_wrap(err, "checking the kernels");
}

// The outputs of the normal run, as check_kernels takes them.
static Error *normal_outputs(const Sequence *sequence, size_t index, Arena *arena,
                             Tensor **out_outputs) {
  const Artifact *artifact = sequence->artifact;
  const Execution *execution = &sequence->steps[index].execution;
  Tensor *outputs = *out_outputs = arena_alloc(arena, artifact->output_count, sizeof *outputs);
  Error *err = NULL;
  for (size_t i = 0; !err && i < MIN(execution->output_count, artifact->output_count); i++) {
    if (!carry_of_output(artifact, i))
      outputs[i] = execution->outputs[i];
    else if (index + 1 == sequence->step_count)
      err = corner_resize(arena, &execution->outputs[i], &artifact->outputs[i].shape, &outputs[i]);
  }
  return err;
}

// The host must know what each kernel got, so here the carried tensors do go through it. They come
// from `*previous`, which is NULL for the first step, and are left there in `arena`.
static Error *check_step(VulkanSession *session, const Sequence *sequence, size_t index,
                         Arena *arena, Tensor **previous) {
  SequenceStep *step = sequence_enter(sequence, index);
  KernelCheck *check = &step->execution.kernel_check;
  Tensor *inputs = NULL, *normal = NULL;
  Probe *probe = NULL;
  Error *err = state_whole_inputs(arena, sequence->artifact, step->inputs, *previous, &inputs)
                   ?: normal_outputs(sequence, index, arena, &normal)
                   ?: probe_attach(session, step->executable, inputs, &probe)
                   ?: check_kernels(sequence->arena, probe, normal, check);
  if (!err && !check->message && index + 1 < sequence->step_count)
    err = probe_outputs(probe, arena, previous);
  probe_close(probe);
  return err;
}

// What a wrong kernel leaves would mislead the check of the later steps, so it ends there.
Error *check_steps(VulkanSession *session, const Sequence *sequence) {
  Arena *latest = arena_create();
  Tensor *outputs = NULL;
  bool has_fault = false;
  Error *err = NULL;
  for (size_t i = 0; !err && i < sequence->step_count; i++) {
    KernelCheck *check = &sequence->steps[i].execution.kernel_check;
    *check = (KernelCheck){.has_run = true, .coverage = 1};
    if (has_fault) continue;
    Arena *arena = arena_create();
    err = check_step(session, sequence, i, arena, &outputs);
    has_fault = check->message;
    arena_destroy(latest);
    latest = arena;
  }
  arena_destroy(latest);
  return err;
}
