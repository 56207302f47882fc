// Finds the first operation whose result is too large for f16.
#pragma once

#include "runner/triage/piece.h"

// Evaluates the model on the host. If f16 overflows, this sets the findings' `first_non_finite` and
// gives a sentence about it. Otherwise that is NULL.
MUST_CHECK Error *overflow_find(Arena *arena, const ParsedModel *model, json_t *findings,
                                const char **out_sentence);
