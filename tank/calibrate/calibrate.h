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

// The same for one call of a function that is open, with its calls inlined. `tolerances` has one
// for each result, and comes with any elements that are open already. The f64 results are given
// too.
MUST_CHECK Error *calibrate_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                                     Progress *progress, Tolerance *tolerances,
                                     Tensor **out_results);

// Widens `tolerances`, fixed or calibrated, by what the errors that Vulkan permits a driver's own
// functions do to the results. A result that depends on no such function keeps its tolerance.
MUST_CHECK Error *calibrate_builtin_math(Arena *arena, MlirOperation function,
                                         const Tensor *arguments, Tolerance *tolerances);
