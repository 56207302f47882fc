// Command lines as lists of words, and names against the patterns that users write for them.
#pragma once

#include "tank/base/arena.h"

// Splits `line` at white space, minding quotes and backslashes as a shell does, but expands
// nothing. The list is ended by NULL. An open quote is ERROR_INPUT.
MUST_CHECK Error *words_split(Arena *arena, const char *line, const char ***out_words,
                              size_t *out_count);

// `word`, quoted if need be, so that a shell or words_split reads it as one word.
const char *word_quote(Arena *arena, const char *word);

// Each word quoted, with spaces between.
const char *words_join(Arena *arena, const char *const *words, size_t count);

// In strcmp's order. `words` may be NULL if there are none.
void words_sort(const char **words, size_t count);

// Whether the glob `pattern` matches any part of `name`, in any letter case. This is how users
// choose devices and drivers: "llvmpipe", "RTX*4090". A NULL name matches nothing.
bool pattern_found_in(const char *pattern, const char *name);
