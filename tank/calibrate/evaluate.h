// Evaluates one call of a function in all the ways that calibration compares: in f64, as a few
// devices may, and with its near ties going the other way.
#pragma once

#include "tank/calibrate/calibrate.h"

enum { MAX_SAMPLES = 16 };

// The function's results in each evaluation. Those that are carried are corners.
typedef struct {
  Tensor *exact;  // NULL if `builtin_math` was asked for and the function has no such operation.
  Tensor *samples[MAX_SAMPLES];
  size_t sample_count;
  Tensor *other;  // In f64, had the near ties gone the other way. NULL if there are none.
} Evaluated;

typedef struct {
  MlirOperation function;
  const Tensor *arguments;
  bool builtin_math;  // The samples are exact but for the errors of the driver's functions.
  Progress *progress;

  // For a step of a model with carries. Each evaluation then goes on from its own results in the
  // step before, so that its errors add up as a device's do.
  const Artifact *artifact;
  size_t step_count;
  Evaluated previous;  // Empty for the first step.
} EvaluationRequest;

// The results belong to `arena`. Without carries, they may also view the arguments.
MUST_CHECK Error *evaluate_call(Arena *arena, const EvaluationRequest *request,
                                Evaluated *out_evaluated);
