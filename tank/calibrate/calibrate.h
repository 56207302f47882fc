// Measures how far rounding alone can take a healthy device from the right result, and makes that
// the tolerance. docs/verdicts.md gives the method.
//
// The IR is evaluated on the host: once in f64, and a few times as devices may evaluate it. Neither
// the goldens nor any device are used. The numbers are the same on every processor.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/base/progress.h"
#include "tank/interpret/interpret.h"

// What the user asks of an output's tolerance.
typedef struct {
  ToleranceOverride numbers;
  // Use the dtype's default tolerance instead of calibrating, even if no number is given.
  bool is_fixed;
} ToleranceRequest;

// A fixed tolerance, or else one that is still to be calibrated. Open elements may be added to it.
Tolerance calibrate_unless_fixed(const ToleranceRequest *request, DType dtype);

// Measures each tolerance of the artifact's cases that is to be calibrated. The IR is opened in a
// child process.
//
// Where the host cannot evaluate the IR, they become their dtypes' fixed tolerances, and
// `*out_warning` says why. Otherwise that is NULL.
MUST_CHECK Error *calibrate_artifact(Arena *arena, Artifact *artifact, Progress *progress,
                                     const char **out_warning);

// Gives a case that has goldens new tolerances, in `arena`. They are its own, fixed or calibrated,
// widened by what the errors that Vulkan permits a driver's own functions do to the results. A
// result that depends on no such function keeps its tolerance. The IR is opened in a child process.
MUST_CHECK Error *calibrate_builtin_math(Arena *arena, const Artifact *artifact, double timeout_ms,
                                         Case *item);

// ---- For a function that is open, with its calls inlined

// Calibrates one call. `tolerances` has one for each result, and comes with any elements that are
// open already. The f64 results are given too.
MUST_CHECK Error *calibrate_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                                     Progress *progress, Tolerance *tolerances,
                                     Tensor **out_results);

typedef struct {
  const Artifact *artifact;
  const Case *item;   // With goldens.
  bool builtin_math;  // Widen its tolerances, and do not replace them.
  Progress *progress;
} CaseCalibration;

typedef struct {
  Tolerance tolerance;
  Shape shape;  // The golden's, which for a carried output may have to grow.
} MeasuredBound;

// Gives a bound for each output of each step, in that order.
MUST_CHECK Error *calibrate_case(Arena *arena, const CaseCalibration *asked, MlirOperation function,
                                 MeasuredBound **out_bounds);
