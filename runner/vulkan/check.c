#include "runner/vulkan/check.h"

#include <math.h>

#include "runner/vulkan/walk.h"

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

Error *check_kernels(Arena *arena, Probe *probe, const Tensor *outputs, KernelCheck *out_check) {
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
