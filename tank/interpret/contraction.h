// Sums of products, as in matmul and convolution, where nearly all of a model's time goes.
#pragma once

#include "tank/interpret/nest.h"

typedef enum { SIDE_LEFT, SIDE_RIGHT, SIDE_SUMS, SIDE_COUNT } Side;

typedef struct {
  const Loops *loops;               // None is empty.
  const Array *arrays[SIDE_COUNT];  // The sums are a prepared result, with their initial values.
  Layout layouts[SIDE_COUNT];
} Contraction;

// For each point, sums += left * right, where the sums' declared type is `dtype`. Each sum takes
// its terms in the order that arithmetic_term gives. Integers are summed in f64, which must be
// exact for them, and their sums are i32.
MUST_CHECK Error *contraction_run(Arena *arena, const Arithmetic *arithmetic, DType dtype,
                                  const Contraction *contraction);
