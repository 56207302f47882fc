// Steps through the very plan that the vulkan back end runs, and shows what each step read and
// wrote. Like a back end, a probe belongs in a child process.
#pragma once

#include "runner/vulkan/session.h"

// A tensor as the device held it.
typedef struct {
  MlirValue value;  // Null for what only the compiler knows of, such as partial sums.
  const char *name;
  Tensor tensor;      // Integers are signless, so they come as the signed dtype.
  DType declared;     // A kernel writes f16 and bf16 as f32, and the tensor then has that dtype.
  bool is_last_read;  // No later dispatch reads it, and it is not an output.
  const PlanTensor *place;
} ProbeTensor;

// Fused ops that compute one tensor. A kernel with several results is shown once for each. Between
// `reads` and `written` the IR may have more ops than `ops` lists: views and constants are folded
// into indexing.
typedef struct {
  const char *name;
  MlirOperation *ops;
  size_t op_count;
  ProbeTensor *reads;
  size_t read_count;
  ProbeTensor written;
} ProbeKernel;

// One of the plan's buffers, as a step found it and left it.
typedef struct {
  size_t index;
  Bytes before;
  Bytes after;  // Empty unless the step writes it.
} ProbeBuffer;

// One dispatch, or all those of a loop. The values in a loop change from step to step, and so it
// shows no kernels.
typedef struct {
  size_t first, end;  // In the plan.
  ProbeKernel *kernels;
  size_t kernel_count;
  ProbeBuffer *buffers;
  size_t buffer_count;
} ProbeStep;

typedef struct Probe Probe;

// Compiles for `inputs`, which must outlive the probe, as must the artifact and the target.
// Carried inputs and outputs are whole.
MUST_CHECK Error *probe_open(const Artifact *artifact, const Target *target, const Tensor *inputs,
                             Probe **out_probe);

// The same for what a session has compiled already. Both must outlive the probe.
MUST_CHECK Error *probe_attach(VulkanSession *session, const VulkanExecutable *executable,
                               const Tensor *inputs, Probe **out_probe);
void probe_close(Probe *probe);

// The artifact, and its inputs and weights.
const Artifact *probe_artifact(const Probe *probe);
const Tensor *probe_arguments(const Probe *probe);

// The module that the values and ops belong to, after the back end's passes, and its entry
// function.
Module *probe_module(const Probe *probe);
MlirOperation probe_function(const Probe *probe);

// Whether its kernels call the driver's own functions.
bool probe_uses_builtin_math(const Probe *probe);

// With the plan, and the device.
const Player *probe_player(const Probe *probe);

// Takes the next step, which for a new probe is the first, on poisoned buffers. What it gives
// belongs to `arena`, or to the probe.
MUST_CHECK Error *probe_step(Probe *probe, Arena *arena, ProbeStep *out_step);

// After the last step: one tensor for each of the artifact's outputs.
MUST_CHECK Error *probe_outputs(Probe *probe, Arena *arena, Tensor **out_outputs);
