// The formulas of gen/nn/formula.h, in which a name may also be an argument of the call:
//
//     where(self > 0, self, self * negative_slope=0.01)
//
// An argument is read as `call->dtype` (`condition` and `mask` stay bool), and may be followed by
// its default. A number that meets no node has that dtype too, and `stored` is call_stored.
//
// `self`, `other` and `exponent` are read by call_operand. Any other number is an option of the op,
// which PyTorch keeps in f32 beside f16 and bf16 tensors.
#pragma once

#include "gen/nn/formula.h"
#include "gen/pt2/call.h"

const Node *formula_build(Call *call, const char *formula, const Node *const *nodes);

#define FORMULA(call, formula, ...) formula_build(call, formula, (const Node *[]){__VA_ARGS__})
