// `--check kernels`: what a walk over the plan tells the parent process.
#pragma once

#include "runner/vulkan/probe.h"

// Runs a new probe to its end. `outputs` are those of a normal run of the same plan. One without
// data is not compared.
MUST_CHECK Error *check_kernels(Arena *arena, Probe *probe, const Tensor *outputs,
                                KernelCheck *out_check);
