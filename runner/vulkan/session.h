// One artifact on one device: its module, read once, and its weights, uploaded once.
#pragma once

#include "runner/vulkan/executable.h"
#include "tank/mlir/module.h"

typedef struct {
  Arena *arena;
  const Artifact *artifact;
  const Target *target;
  Module *module;
  MlirOperation function;
  Residents residents;
  double open_ms;  // Not yet counted in any case's compile time.
} VulkanSession;

MUST_CHECK Error *session_open(const Artifact *artifact, const Target *target,
                               VulkanSession **out_session, Platform *out_platform);
void session_close(VulkanSession *session);

// Compiles for the shapes of the inputs. The executable lives in `arena`, which must end first.
MUST_CHECK Error *session_compile(VulkanSession *session, Arena *arena, const Inference *inference,
                                  VulkanExecutable **out_executable);

// executable_collect, with the signs that the artifact gives its outputs and the IR does not.
MUST_CHECK Error *session_collect(const VulkanSession *session, const VulkanExecutable *executable,
                                  Arena *arena, Tensor **out_outputs);
