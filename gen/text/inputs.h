// From the strings of `tank run --text` to a model's inputs.
#pragma once

#include "tank/artifact/artifact.h"

// Among a model's attachments, this says that each row is a pair, written "query [SEP] passage".
extern const Attachment text_pairs_attachment;

// Makes one batch of `texts` with the artifact's tokenizer: a tensor for each of its inputs, in
// their order and dtypes. Rows are padded to the longest, or to the length of a static input. Only
// the artifact's name, inputs and attachments are read.
MUST_CHECK Error *text_make_inputs(Arena *arena, const Artifact *artifact, const char *const *texts,
                                   size_t text_count, const Tensor **out_inputs);
