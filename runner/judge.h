// Judges a tensor that one of tank's kernels wrote, on the inputs that the kernel really got.
//
// The host runs the same operations on intervals, which gives each element the range of values
// that a healthy device can reach. docs/verdicts.md says what that allows.
#pragma once

#include "tank/artifact/compare.h"
#include "tank/interpret/interpret.h"

typedef struct {
  Tensor low, high;  // The ends of each element's range.
  bool is_right;
  // Elements whose range is bounded. The others may have any value, as after a near tie in an
  // argmax.
  size_t bounded_count;
  size_t wrong_count;

  // Errors are measured from the middle of the range. A ratio above 1 means that an element is
  // outside its range, or that the bias is too large.
  double max_abs_error;
  double max_ratio;
  size_t worst;             // Where that ratio is, or NO_ELEMENT.
  size_t first_non_finite;  // The first NaN or infinity that is wrong, or NO_ELEMENT.

  // For f16 and bf16: the mean of |element| - |middle of its range|, in units in the last place. A
  // device that truncates instead of rounding gives -0.5.
  double bias;
  bool is_biased;
} Judgement;

// `got` is the device's result for `value`, and may have a wider type. Where the host cannot
// evaluate the operations, no element is bounded. With `builtin_math`, the kernel called the
// driver's own functions. The tensors belong to `arena`.
MUST_CHECK Error *judge_tensor(Arena *arena, Bindings known, MlirValue value, const Tensor *got,
                               bool builtin_math, Judgement *out_judgement);

bool judgement_admits(const Judgement *judgement, const Tensor *got, size_t index);

// The middle of an element's range, as a tensor of rank 0.
Tensor judgement_expected(Arena *arena, const Judgement *judgement, DType dtype, size_t index);

// What is wrong: "its result[0][3] is 0.5, but should be 0.25. 2 of its 8 elements are ...".
const char *judgement_describe(Arena *arena, const Judgement *judgement, const Tensor *got,
                               DType dtype);
