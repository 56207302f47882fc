// The one rule by which an output is right. An element passes when |got - golden| <= atol + rtol *
// |golden|. Shape and dtype must match, integers exactly, and NaN and infinity must stand where the
// golden has them. A calibrated tolerance also bounds the RMS of the errors. Open elements (see
// tolerance.h) are not compared.
#pragma once

#include "tank/artifact/artifact.h"

#define NO_ELEMENT SIZE_MAX

typedef struct {
  bool matches;
  bool same_type;  // Shape and dtype. Otherwise no element was looked at.
  size_t wrong_count;

  // Over the elements. A NaN or infinity out of place is an infinite error.
  double max_abs_error;
  double rms_error;
  // The largest of each element's error and the RMS error, divided by what the tolerance allows.
  // Above 1 is wrong.
  double max_ratio;

  // Row-major indices, or NO_ELEMENT.
  size_t worst;             // The element that takes the most of its tolerance.
  size_t first_non_finite;  // The first NaN or infinity that the golden does not have.
} Comparison;

Comparison compare_tensors(const Tensor *got, const Tensor *golden, Tolerance tolerance);

// Whether two tensors have the same number, or both NaN, at `index`.
bool compare_elements(const Tensor *a, const Tensor *b, size_t index);

// What is wrong, for a comparison that does not match: "logits[3][0] is 0.5, but the golden is
// 0.25; 2 of 2048 elements are beyond atol 1e-05, rtol 1e-05".
const char *compare_describe(Arena *arena, const char *name, const Tensor *got,
                             const Tensor *golden, Tolerance tolerance);

// The element at `index`, with enough digits to tell it from its neighbours.
const char *compare_element_text(Arena *arena, const Tensor *tensor, size_t index);
