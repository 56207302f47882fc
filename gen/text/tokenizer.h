// BERT's tokenizer: special tokens, normalising, splitting into words, and WordPiece. It gives the
// ids that Hugging Face's `tokenizers` gives, but never truncates, and pads only to the longest
// row.
#pragma once

#include "gen/text/vocabulary.h"

typedef struct {
  const char *first;
  const char *second;  // NULL unless the row is a pair.
} TextRow;

// Each is i64[rows, longest row].
typedef struct {
  Tensor input_ids;
  Tensor attention_mask;
  Tensor token_type_ids;
} TokenBatch;

// Reads TOKENIZER_JSON or else TOKENIZER_VOCAB, with the settings in TOKENIZER_CONFIG, from among
// `attachments`. The arena owns the result.
MUST_CHECK Error *tokenizer_open(Arena *arena, const Attachment *attachments,
                                 size_t attachment_count, const Tokenizer **out_tokenizer);

MUST_CHECK Error *tokenizer_encode(Arena *arena, const Tokenizer *tokenizer, const TextRow *rows,
                                   size_t row_count, TokenBatch *out_batch);

// Refuses a batch that is too large to make, once its rows are padded to `length`.
MUST_CHECK Error *tokens_check_batch(size_t row_count, size_t length);
