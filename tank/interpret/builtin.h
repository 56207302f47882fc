// The errors that Vulkan permits a driver's own f32 functions, for a run with math=builtin.
#pragma once

#include "tank/interpret/scalar.h"

typedef struct BuiltinFunction BuiltinFunction;

// The one that computes `op` for results of `dtype`, or NULL if tank's own function always does.
const BuiltinFunction *builtin_find(const ScalarOp *op, DType dtype);

// How far the result may be from exact. 0 for operands that tank does not give to the driver.
double builtin_error(const BuiltinFunction *function, Word a, Word b);

// Moves each exact result by all the error that it may have. Seed 0 moves each up, seed 1 toward
// zero, and the others either way. Equal operands always give equal results.
void builtin_perturb(const BuiltinFunction *function, uint64_t seed, const Word *a, const Word *b,
                     size_t count, Word *results);
