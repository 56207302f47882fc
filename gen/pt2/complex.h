// Complex tensors, as their real and imaginary parts. The graph knows only those.
#pragma once

#include "gen/nn/fourier.h"
#include "gen/pt2/call.h"

// Any tensor or number, with parts of `call->dtype`.
Complex complex_read(Call *call, Value *value);

// The parts side by side, along a last axis of 2.
const Node *complex_pairs(Graph *graph, Complex z);

// Returns NULL, like call_yield.
const Node *complex_yield(Call *call, Complex z);

// call_translate for a call that has complex arguments or results, through the op's translation for
// reals. False, and nothing done, for any other call, or if the op's row takes complex tensors.
bool complex_translate(Call *call);
