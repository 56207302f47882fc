// What a tokenizer's files say, whichever files they were.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/base/map.h"

#define TOKENIZER_FOLDER "tokenizer/"
#define TOKENIZER_JSON TOKENIZER_FOLDER "tokenizer.json"
#define TOKENIZER_VOCAB TOKENIZER_FOLDER "vocab.txt"
#define TOKENIZER_CONFIG TOKENIZER_FOLDER "tokenizer_config.json"

enum { MAX_TOKEN_BYTES = 1024 };

// A token that is matched whole, before the text is split into words.
typedef struct {
  const char *text;
  int64_t id;
  bool normalized;   // Sought in the normalised text, not the raw.
  bool single_word;  // Not matched inside a word.
} AddedToken;

typedef struct {
  Map ids;  // Of each piece, by its text.
  size_t longest_piece_bytes;
  const char *continuation;
  size_t max_word_characters;
  AddedToken *added;  // tokenizer_open sorts them by `normalized`, then by text.
  size_t added_count;
  AddedToken unknown, classify, separate, pad;

  bool clean;
  bool isolate_ideographs;
  bool strip_accents;
  bool lowercase;
} Tokenizer;

MUST_CHECK Error *vocabulary_read(Arena *arena, const Attachment *attachments,
                                  size_t attachment_count, Tokenizer *out_tokenizer);

const Attachment *attachment_find(const Attachment *attachments, size_t count, const char *path);
