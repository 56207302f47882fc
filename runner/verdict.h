// Turns what a back end reported of a case into its result. A case passes only if, in each step,
// every golden was matched by an output of the same type.
#pragma once

#include "runner/backend.h"
#include "runner/status.h"
#include "tank/artifact/compare.h"

typedef struct {
  const Artifact *artifact;
  const Target *target;
  const Case *cases;  // NULL: the artifact's own. A case without goldens gives STATUS_RAN.
  size_t case_count;
  size_t repeat;               // Timing samples for each case.
  double timeout_ms;           // For each case. 0: RUN_DEFAULT_TIMEOUT_MS.
  ToleranceOverride override;  // Replaces the stored tolerances.
  bool keep_outputs;
  bool has_final_bounds;  // The caller has seen to widening them for math=builtin.

  // For a decoder, on cases without goldens: after a case's own steps, choose this many tokens,
  // each the one with the highest score, or fewer if one ends the text.
  size_t new_tokens;
} RunRequest;

// One output's errors, and the tolerance that they were compared with.
typedef struct {
  const char *output;
  Tolerance tolerance;  // As it was applied, without the ranges of its open elements.
  size_t open_count;    // Of elements that were not compared.
  double max_abs_error;
  double rms_error;
  double used;  // The error divided by its bound. Above 1 is a mismatch.
} OutputBound;

typedef struct {
  const char *case_name;
  Status status;
  const char *message;  // Why, unless the status is pass or ran.
  bool bad_input;       // The back end refused the IR, a flag or an input. The status is crash.

  Platform platform;    // Its strings are NULL if no session was opened.
  Execution execution;  // Empty unless it ran. Outputs are there only with `keep_outputs`.
  double median_ms;     // NaN without samples.

  // For a case of steps, the execution's times and counts are those of all steps together, and its
  // outputs are the last step's. Each bound is that of the step which used the most of it.
  size_t step_count;      // 0 for a case of one call.
  bool names_step;        // The failure is that of one step, and the message starts "step 3: ".
  size_t step;            // The first that failed.
  double prompt_ms;       // The median time of the first step. NaN without steps or samples.
  double token_ms;        // The median, over the samples, of the later steps' mean time. Or NaN.
  Tensor **step_outputs;  // With `keep_outputs`: for each step, its outputs, or NULL. Only the
                          // last has the carried ones.
  int64_t *tokens;  // Those that were generated. The case's own steps then count as the first.
  size_t token_count;

  // Over all outputs; NaN if nothing was compared. See Comparison.
  double max_abs_error;
  double max_ratio;

  OutputBound *bounds;  // One for each output that was compared.
  size_t bound_count;
  const char *warning;  // Why a pass would prove little, such as a tolerance that zeros would meet.

  KernelCheck kernel_check;  // A copy of the execution's.

  // The element that is furthest beyond its tolerance, for a mismatch that has one.
  struct {
    const char *output;  // NULL if there is none.
    const char *index;   // "[0][3]".
    double got;
    double golden;
  } worst;

  uint64_t peak_bytes;  // Of the child, up to the end of this case.
  double wall_ms;
  const char *log;
} Result;

// One for each step that ran.
typedef struct {
  Execution *items;
  size_t count;
} Executions;

// Fills in a result that came from result_create. If this fails, its status means nothing.
MUST_CHECK Error *verdict_judge(Arena *arena, const RunRequest *request, const Case *item,
                                Executions steps, Result *result);

// Makes `err` the case's verdict. It names `step` if the case has such a step.
void verdict_take_error(Arena *arena, const RunRequest *request, const Case *item, size_t step,
                        const Error *err, Result *result);

// A result of which nothing is known yet.
Result result_create(Arena *arena, const char *case_name);

// The result for a case that could not run because of `err`. A NULL `case_name` stands for the
// whole model.
Result result_of_error(Arena *arena, const char *case_name, const Error *err);

// A new object, with the keys that docs/running.md lists for `tank run --json`, but for "model".
json_t *result_to_json(const Result *result);
