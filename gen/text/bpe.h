// Byte-level BPE, the tokenizer of GPT-2, Llama 3, Qwen2 and SmolLM2. It gives the ids and the text
// that Hugging Face's `tokenizers` gives, but never truncates or pads.
#pragma once

#include "tank/artifact/artifact.h"

typedef struct Bpe Bpe;

// Reads tokenizer/tokenizer.json from among `attachments`. A file that is missing, or that has a
// part or an option which tank lacks, is ERROR_INPUT. The arena owns the result.
MUST_CHECK Error *bpe_open(Arena *arena, const Attachment *attachments, size_t attachment_count,
                           const Bpe **out_bpe);

// The ids of `text`, which must be UTF-8, with any that the tokenizer puts around every text.
MUST_CHECK Error *bpe_encode(Arena *arena, const Bpe *bpe, const char *text, int64_t **out_ids,
                             size_t *out_count);

// The text of `ids`, special tokens included. An id that names no token gives nothing, and bytes
// that are not UTF-8 give U+FFFD. A zero byte follows the text, which may hold others.
Bytes bpe_decode(Arena *arena, const Bpe *bpe, const int64_t *ids, size_t count);
