// A wrong kernel of the vulkan back end, as findings and as a piece of the model.
#pragma once

#include "runner/triage/piece.h"
#include "runner/vulkan/walk.h"

typedef struct {
  Probe *probe;
  Subject subject;  // The back end's own module.
  Walk walk;
} Examination;

// Walks over the kernels of the artifact's first case. This opens the device, so it belongs in a
// child of its own. All that it gives lasts until `arena` is destroyed.
MUST_CHECK Error *examine_kernels(Arena *arena, const Artifact *artifact, const Target *target,
                                  Examination *out_examination);

// Sets the findings' `kernels` and `first_non_finite`, and their `culprit` if there is a fault.
void examination_report(Arena *arena, const Examination *examination, json_t *findings);

// The piece that computes all that the fault's dispatch does, and so has the same shader, from what
// the device had.
MUST_CHECK Error *examination_cut(Arena *arena, const Examination *examination,
                                  Artifact *out_piece);
