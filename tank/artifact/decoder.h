// Feeds tokens to a language model, and reads the next one from its logits. Each function takes an
// artifact that has a Decoder.
#pragma once

#include "tank/artifact/artifact.h"

enum { NO_TOKEN = -1 };

// The inputs of a step that takes `count` tokens after `position` others. The carried ones are
// empty corners.
Tensor *decoder_make_inputs(Arena *arena, const Artifact *artifact, const int64_t *ids,
                            size_t count, int64_t position);

// The steps, without goldens, that feed a prompt to an empty cache.
Case decoder_make_case(Arena *arena, const Artifact *artifact, const char *name, const int64_t *ids,
                       size_t count);

// How many tokens the cache holds after a step with these inputs.
int64_t decoder_position_after(const Artifact *artifact, const Tensor *inputs);

// The first token with the highest score. NO_TOKEN if a score is NaN, if the highest is not finite,
// or if the logits are not of their port's type.
int64_t decoder_top_token(const Artifact *artifact, const Tensor *outputs);

bool decoder_stops_at(const Artifact *artifact, int64_t token);

// ERROR_INPUT, with both lengths, unless the cache holds a prompt and what it takes to add
// `new_tokens` to it.
MUST_CHECK Error *decoder_check_room(const Artifact *artifact, int64_t prompt_length,
                                     size_t new_tokens);
