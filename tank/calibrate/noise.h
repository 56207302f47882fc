// Derives a tensor's tolerance from its evaluations.
#pragma once

#include "tank/artifact/tolerance.h"

typedef struct {
  DType dtype;  // As declared.
  const Tensor *exact;
  const Tensor *samples;  // As devices may compute it. All have the shape of `exact`.
  size_t sample_count;
} Evaluations;

// Flags the elements on which the samples disagree in a way that no tolerance covers: integers that
// differ, and floats that overflow in only some of them.
void noise_mark_open(const Evaluations *evaluations, bool *is_open);

// The RMS of the samples' errors, over the finite elements that are not open in `open`.
double noise_measure(const Evaluations *evaluations, const Tolerance *open);

// Sets the numbers of a float tensor's tolerance, whose open elements are set.
void noise_set_bounds(const Evaluations *evaluations, Tolerance *tolerance);

// Adds to those numbers what covers the samples' errors, where each sample is a worst case.
void noise_widen_bounds(const Evaluations *evaluations, Tolerance *tolerance);
