// What the two IREE back ends share with code that speaks of IREE's own programs.
#pragma once

#include "runner/backends/external.h"
#include "runner/run.h"

extern const Backend iree_vulkan_backend, iree_cpu_backend;

static inline bool target_is_iree(const Target *target) {
  return target->backend == &iree_vulkan_backend || target->backend == &iree_cpu_backend;
}

// The flags that tank adds to the user's for iree-compile, each after a space. `device` is the name
// of the device.
const char *iree_default_flags(Arena *arena, const Artifact *artifact, const Target *target,
                               const char *device);

// Fills in the execution's profile, with the template `benchmark`, which must run two inferences.
MUST_CHECK Error *iree_profile(const External *session, Arena *arena, const Workspace *workspace,
                               const char *benchmark, Execution *execution);

// Shell lines that compile `ir_path` and run the artifact's first case with IREE alone, in the
// folder that folder_write made of it. They fail as `result` did. Small tensors are spelled out.
MUST_CHECK Error *iree_describe_commands(Arena *arena, const Artifact *artifact,
                                         const Target *target, const Result *result,
                                         const char *ir_path, const char **out_lines);
