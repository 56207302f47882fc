// What the files of BERT's tokenizer say, whichever files they were.
#pragma once

#include "gen/text/added.h"
#include "tank/base/map.h"

typedef struct {
  Map ids;  // Of each piece, by its text.
  size_t longest_piece_bytes;
  const char *continuation;
  size_t max_word_characters;
  AddedTokens added;
  AddedToken unknown, classify, separate, pad;

  bool clean;
  bool isolate_ideographs;
  bool strip_accents;
  bool lowercase;
} Tokenizer;

MUST_CHECK Error *vocabulary_read(Arena *arena, const Attachment *attachments,
                                  size_t attachment_count, Tokenizer *out_tokenizer);
