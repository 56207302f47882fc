// What triage found, kept as the JSON that it prints.
#pragma once

#include "runner/run.h"
#include "tank/mlir/module.h"

typedef enum {
  VERDICT_HEALTHY,
  VERDICT_KERNEL,
  VERDICT_ROUNDING,
  VERDICT_UNSTABLE,
  VERDICT_GOLDEN,
} Verdict;

// All the keys, with no verdict yet. `arena` owns the object.
json_t *findings_create(Arena *arena, const RunRequest *request, const Result *result);

// The summary starts with the findings' step, if they have one.
void findings_conclude(json_t *findings, Verdict verdict, const char *format, ...) PRINTF_LIKE(3);

// Takes over the list for the key `features`. From then on, each summary ends with what it shows.
void findings_set_features(json_t *findings, json_t *features);

// Says, after the conclusion, that the cause is the one that the findings `first` have.
void findings_share_cause(json_t *findings, const json_t *first);

bool findings_say(const json_t *findings, Verdict verdict);

// The string under `key`, or "".
const char *findings_text(const json_t *object, const char *key);

// An operation that has a result, without its name or sizes: "linalg.generic(math.sqrt) f32".
const char *op_describe_kind(Arena *arena, MlirOperation op);

// A new culprit, with no dispatch and no worst element, whose lists the next two add to.
json_t *culprit_create(const char *name, const char *kind);
void culprit_add_op(json_t *culprit, MlirOperation op, const Shape *shape);  // NULL: as declared.
void culprit_add_tensor(json_t *culprit, const char *list, const Tensor *tensor);
void culprit_set_worst(json_t *culprit, const Tensor *got, size_t index, const char *expected);

// "its result[0][3] is 0.5, but should be 0.25".
const char *culprit_describe_worst(Arena *arena, const json_t *culprit);

// A new `first_non_finite`, with no dispatch and no overflow.
json_t *non_finite_create(const char *name, const char *index, const char *value);
