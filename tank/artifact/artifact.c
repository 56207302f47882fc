#include "tank/artifact/artifact.h"

Tensor *artifact_arguments(Arena *arena, const Artifact *artifact, const Tensor *inputs) {
  Tensor *arguments =
      arena_alloc(arena, artifact->input_count + artifact->weight_count, sizeof *arguments);
  for (size_t i = 0; i < artifact->input_count; i++) arguments[i] = inputs[i];
  for (size_t i = 0; i < artifact->weight_count; i++)
    arguments[artifact->input_count + i] = artifact->weights[i].tensor;
  return arguments;
}

bool artifact_has_state(const Artifact *artifact) {
  bool has_state = artifact->carry_count || artifact->decoder;
  for (size_t i = 0; i < artifact->case_count; i++) has_state |= artifact->cases[i].step_count > 0;
  return has_state;
}

int artifact_format(const Artifact *artifact) {
  if (artifact_has_state(artifact)) return 3;
  for (const Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++)
    for (size_t i = 0; item->goldens && i < artifact->output_count; i++)
      if (tolerance_is_extended(&item->tolerances[i])) return 2;
  return 1;
}
