// Text for a language model: from `tank run --text` to a case, and from new tokens to text.
#pragma once

#include "cli/command.h"
#include "runner/run.h"

// The case that feeds the one text to the artifact's decoder. A prompt that leaves no room for
// `new_tokens` is ERROR_INPUT.
MUST_CHECK Error *prompt_make_case(Arena *arena, const Artifact *artifact, Words texts,
                                   size_t new_tokens, Case *out_case);

// The text of the result's tokens, without one that ends it. NULL if the model has no tokenizer.
const char *prompt_continuation(Arena *arena, const Artifact *artifact, const Result *result);
