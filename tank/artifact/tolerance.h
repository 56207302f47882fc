// How far an output may be from its golden. docs/verdicts.md explains the rule.
#pragma once

#include "tank/base/tensor.h"
#include "tank/formats/json.h"

// `count` elements from the one at `first`, in row-major order.
typedef struct {
  size_t first;
  size_t count;
} ElementRange;

// An element passes when |got - golden| <= atol + rtol * |golden|.
typedef struct {
  double atol;
  double rtol;

  bool is_calibrated;  // The tolerance was measured, and `rms` and `sensitivity` are set.
  double rms;          // The bound on the root mean square of the elements' errors.
  double sensitivity;  // An error of this RMS, as a share of the golden's RMS, is caught.

  // Open elements: those that have no single right value, such as an argmax over a near tie, and so
  // are not compared. The ranges are sorted, and do not overlap.
  const ElementRange *open;
  size_t open_range_count;

  bool is_widened;  // For one run, by what the driver's own functions may add. It is never stored.
} Tolerance;

// The numbers that a user gave.
typedef struct {
  bool has_atol;
  bool has_rtol;
  Tolerance tolerance;
} ToleranceOverride;

static inline bool override_is_given(const ToleranceOverride *override) {
  return override->has_atol || override->has_rtol;
}

// `stored` with the user's numbers in place of its own. Giving either number also removes the bound
// on the RMS.
Tolerance tolerance_override(const ToleranceOverride *override, Tolerance stored);

// The dtype's usual atol and rtol.
Tolerance tolerance_fixed(DType dtype);

// Whether the tolerance has more than atol and rtol, which is all that format 1 can hold.
static inline bool tolerance_is_extended(const Tolerance *tolerance) {
  return tolerance->is_calibrated || tolerance->open_range_count;
}

bool tolerance_equal(const Tolerance *a, const Tolerance *b);

// "atol 1e-05, rtol 1e-05", and what else it has.
const char *tolerance_describe(Arena *arena, const Tolerance *tolerance);

// ---- Open elements

size_t tolerance_count_open(const Tolerance *tolerance);

// Sets the flag of each open element.
void tolerance_mark_open(const Tolerance *tolerance, bool *is_open);

// Makes the flagged ones of `count` elements the open ones.
void tolerance_set_open(Arena *arena, Tolerance *tolerance, const bool *is_open, size_t count);

// Walks over the elements that are compared:
//
//     for (ElementWalk at = {&tolerance, count}; element_walk_next(&at);) use(at.index);
typedef struct {
  const Tolerance *tolerance;
  size_t count;
  size_t index;
  size_t next_index, next_range;
} ElementWalk;

static inline bool element_walk_next(ElementWalk *walk) {
  const Tolerance *tolerance = walk->tolerance;
  while (walk->next_range < tolerance->open_range_count &&
         tolerance->open[walk->next_range].first == walk->next_index)
    walk->next_index += tolerance->open[walk->next_range++].count;
  walk->index = walk->next_index++;
  return walk->index < walk->count;
}

// ---- In artifact.json, where these are keys of the golden's object

// False if a number is not finite.
bool tolerance_add_to_json(const Tolerance *tolerance, json_t *golden);

// Takes untrusted JSON, for a golden of `element_count` elements.
MUST_CHECK Error *tolerance_parse(Arena *arena, json_t *golden, size_t element_count,
                                  Tolerance *out_tolerance);
