// A wrong kernel of the vulkan back end, as findings and as a piece of the model.
#pragma once

#include "runner/triage/piece.h"
#include "runner/vulkan/walk.h"

typedef struct {
  Probe *probe;
  ParsedModel model;  // The back end's own module.
  Walk walk;
} ProbedRun;

// Walks over the kernels of the artifact's first case. This opens the device, so it belongs in a
// child of its own. All that it gives lasts until `arena` is destroyed.
MUST_CHECK Error *probed_run_open(Arena *arena, const Artifact *artifact, const Target *target,
                                  ProbedRun *out_probed);

// Sets the findings' `kernels` and `first_non_finite`, and their `culprit` if there is a fault.
void probed_run_report(Arena *arena, const ProbedRun *probed, json_t *findings);

// The piece that computes all that the fault's dispatch does, and so has the same shader, from what
// the device had.
MUST_CHECK Error *probed_run_cut(Arena *arena, const ProbedRun *probed, Artifact *out_piece);
