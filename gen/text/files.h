// A tokenizer's files, and the limits on the tokens in them.
#pragma once

#include "tank/artifact/artifact.h"

#define TOKENIZER_FOLDER "tokenizer/"
#define TOKENIZER_JSON TOKENIZER_FOLDER "tokenizer.json"
#define TOKENIZER_VOCAB TOKENIZER_FOLDER "vocab.txt"
#define TOKENIZER_CONFIG TOKENIZER_FOLDER "tokenizer_config.json"

enum { MAX_TOKEN_BYTES = 1024 };

const Attachment *attachment_find(const Attachment *attachments, size_t count, const char *path);

// Negative if `value` is not a valid id.
int64_t token_id_of(const json_t *value);

// Refuses a negative id, and a token past MAX_TOKEN_BYTES, since the time to match text grows with
// the longest.
MUST_CHECK Error *token_check(const char *text, size_t size, int64_t id);
