// The state that an import asks for: which tensors are carried, and what makes the model a decoder.
#pragma once

#include "gen/import/importer.h"

// The request's carries that are patterns for what a .pt2 writes, and not "OUTPUT=INPUT".
const char *const *carries_find_patterns(Arena *arena, const StateRequest *request,
                                         size_t *out_count);

// Whether the request asks for anything.
bool carries_are_requested(const StateRequest *request);

// Adds the request's other carries to the artifact, and its decoder with the tokenizer.
MUST_CHECK Error *carries_add(Importer *importer);
