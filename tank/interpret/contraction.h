// Sums of products, as in matmul and convolution, where nearly all of a model's time goes.
#pragma once

#include "tank/interpret/machine.h"

typedef struct {
  const Loops *loops;  // None is empty.
  const Tensor *left, *right;
  Array *sums;  // f64, with the initial values.
  Layout left_layout, right_layout, sums_layout;
  bool rounds_to_f32;  // After each step of a sum.
} Contraction;

// For each point, sums += left * right. Each sum takes its terms in the order of the loops.
MUST_CHECK Error *contraction_run(Arena *arena, const Contraction *contraction);
