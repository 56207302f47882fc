// Ops on x[mask], as in `x[mask] += 1` and `x[mask].sum()`, done on all of x.
#pragma once

#include "gen/pt2/call.h"

// x[mask], where the mask covers the axes of x from `first` on.
Value *selection_of(Graph *graph, const Node *x, const Node *mask, size_t first);

// The whole tensor, with its selected elements moved, in order, to where `mask` is true.
const Node *selection_read_at(Graph *graph, const Selection *selection, const Node *mask);

// call_translate for an elementwise op or a reduction that is given a selection, and writes to
// `destination` if that is not NULL. False, and nothing done, for any other call.
bool selection_translate(Call *call, Value *destination);
