// What a tokenizer's files say, whichever files they were.
#pragma once

#include "gen/text/tokenizer.h"
#include "tank/base/map.h"

enum { MAX_TOKEN_BYTES = 1024 };

// A token that is matched whole, before the text is split into words.
typedef struct {
  const char *text;
  int64_t id;
  bool normalized;   // Sought in the normalised text, not the raw.
  bool single_word;  // Not matched inside a word.
} AddedToken;

struct Tokenizer {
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
};

MUST_CHECK Error *vocabulary_read(Arena *arena, const Attachment *attachments,
                                  size_t attachment_count, Tokenizer *out_tokenizer);

const Attachment *attachment_find(const Attachment *attachments, size_t count, const char *path);
