// Steps through the vulkan back end's plan, and holds each kernel against the host's evaluation of
// its operations, on the tensors that the device really had. This opens the device, so it belongs
// in a child of its own.
#pragma once

#include "runner/triage/expect.h"
#include "runner/triage/piece.h"
#include "runner/vulkan/probe.h"

// The first tensor that is wrong.
typedef struct {
  // Those that made it, of which the last wrote it. Any others left partial results.
  ProbeDispatch *dispatches;
  size_t dispatch_count;
  size_t dispatch_index;  // Of the last, in the plan.
  const ProbeKernel *kernel;
  ProbeTensor got;
  Bindings reads;  // What the expectation rests on, besides the function's arguments.
  Expectation expectation;
  Comparison comparison;
  bool is_on_arrival;  // The kernel did not write it, but found it so.
} Fault;

typedef struct {
  Subject subject;  // The back end's own module.
  json_t *kernels;  // As the findings hold these two.
  json_t *first_non_finite;
  const Fault *fault;  // NULL if there is none.
  Tensor *outputs;     // May be NULL after a fault.
} Walk;

// Runs the artifact's first case. All that it gives lasts until `arena` is destroyed.
MUST_CHECK Error *walk_kernels(Arena *arena, const Artifact *artifact, const Target *target,
                               Walk *out_walk);

// A new culprit for the findings.
json_t *fault_describe(Arena *arena, const Walk *walk);

// The piece that computes all that the fault's dispatch does, and so has the same shader, from what
// the device had.
MUST_CHECK Error *fault_cut(Arena *arena, const Walk *walk, Artifact *out_piece);
