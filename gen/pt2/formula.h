// Elementwise arithmetic, written as it reads:
//
//     where(self > 0, self, self * negative_slope=0.01)
//
// A name is an argument of the call, as `call->dtype` (`condition` and `mask` stay bool), and may
// be followed by its default. $0, $1... are nodes from the caller. A number takes the dtype of what
// it meets. From loose to tight, the operators are | ^ &, the comparisons, + -, * / %, and the
// prefixes - !. Functions are the graph's scalars, `signbit`, `copysign`, and `stored`, which is
// call_stored. Steps may have names:
//
//     gap := stored(self - target); gap * gap
//
// `self`, `other` and `exponent` are read by call_operand. Any other number is an option of the op,
// which PyTorch keeps in f32 beside f16 and bf16 tensors.
#pragma once

#include "gen/pt2/call.h"

const Node *formula_build(Call *call, const char *formula, const Node *const *nodes);

#define FORMULA(call, formula, ...) formula_build(call, formula, (const Node *[]){__VA_ARGS__})
