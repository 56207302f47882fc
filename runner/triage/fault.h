// Finds the first wrong kernel of the vulkan back end, and turns it into findings and into a piece
// of the model.
#pragma once

#include "runner/triage/piece.h"
#include "runner/vulkan/walk.h"

typedef struct {
  Probe *probe;
  ParsedModel model;  // The back end's own module.
  Walk walk;
} ProbedRun;

// Runs the artifact's first case one kernel at a time, and checks each against the host. This opens
// the device, so call it in a child process of its own. The result lasts until `arena` is
// destroyed.
MUST_CHECK Error *probed_run_open(Arena *arena, const Artifact *artifact, const Target *target,
                                  ProbedRun *out_probed);

// Sets the findings' `kernels` and `first_non_finite`, and their `culprit` if there is a fault.
void probed_run_report(Arena *arena, const ProbedRun *probed, json_t *findings);

// Cuts out a piece that computes the same values as the wrong dispatch, and so compiles to the same
// shader. Its inputs are the tensors that the device read.
MUST_CHECK Error *probed_run_cut(Arena *arena, const ProbedRun *probed, Artifact *out_piece);
