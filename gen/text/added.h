// Added tokens, such as [SEP] or <|im_end|>, which are matched whole before a text is split.
#pragma once

#include "gen/text/files.h"

typedef struct {
  const char *text;
  int64_t id;
  bool normalized;                 // Sought in the normalised text, not the raw.
  bool single_word;                // Not matched inside a word.
  bool strips_left, strips_right;  // Takes the spaces on that side with it.
} AddedToken;

typedef struct {
  AddedToken *items;
  size_t count;
} AddedTokens;

// Append one token, and all the `added_tokens` of a tokenizer.json.
MUST_CHECK Error *added_read(Arena *arena, const json_t *token, int64_t id, AddedTokens *tokens);
MUST_CHECK Error *added_read_all(Arena *arena, const json_t *root, AddedTokens *tokens);

// Prepares them for added_find, once their texts are normalised.
void added_sort(AddedTokens *tokens);

typedef struct {
  const AddedToken *token;  // NULL if there is none, and then both ends are the text's end.
  const char *start, *end;
} AddedMatch;

// The first token of one kind in `text`, from `from` on. Of those that start there, the longest.
AddedMatch added_find(const AddedTokens *tokens, bool normalized, const char *text,
                      const char *from);
