// Steps through the vulkan back end's plan, and judges each kernel on the tensors that the device
// really had. `--check kernels` and triage both do this.
#pragma once

#include "runner/judge.h"
#include "runner/vulkan/probe.h"

// The first tensor that is wrong.
typedef struct {
  // The steps that made it, of which the last wrote it. Any others left partial results.
  ProbeStep *steps;
  size_t step_count;
  const PlanDispatch *dispatch;  // That of the last.
  size_t dispatch_index;         // In the plan.
  const ProbeKernel *kernel;
  ProbeTensor got;
  Bindings reads;  // What the judgement rests on, besides the function's arguments.
  Judgement judgement;
  bool is_on_arrival;  // It was already wrong when `kernel` read it.
} KernelFault;

// One dispatch, over all its tensors.
typedef struct {
  const char *name;
  const char *kind;
  double max_abs_error;
  double max_ratio;
} DispatchScore;

typedef struct {
  const char *kernel;  // NULL if there is none.
  size_t dispatch_index;
  const char *index;  // "[0][3]".
  const char *value;
} NonFinite;

typedef struct {
  Bindings arguments;  // Of the back end's own function, and the sizes that follow from them.
  DispatchScore *scores;
  size_t score_count;
  size_t element_count;  // Of the tensors that were judged.
  size_t bounded_count;
  NonFinite first_non_finite;
  const KernelFault *fault;  // NULL if there is none.
  Tensor *outputs;           // May be NULL after a fault.
} Walk;

// Runs a new probe to its end. All that it gives lasts while both the probe and `arena` do.
MUST_CHECK Error *walk_kernels(Arena *arena, Probe *probe, Walk *out_walk);

// Whether a value of the probe's function has one meaning, so that it can be judged. One inside a
// loop does not.
bool walk_can_judge(const Probe *probe, MlirValue value);

// The model's name for what is wrong: the kernel, or the operation whose result arrived wrong.
const char *fault_name(Arena *arena, const KernelFault *fault);

// One or two sentences, which say where the fault is and what it does.
const char *fault_describe(Arena *arena, const KernelFault *fault);
