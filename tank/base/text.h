// A growing string. Start with `Text text = {0}`; end with text_finish or text_free.
#pragma once

#include <stdarg.h>

#include "tank/base/arena.h"

typedef struct {
  char *data;  // NULL until the first append, terminated after it.
  size_t size;
  size_t capacity;
} Text;

void text_append(Text *text, const void *data, size_t size);
void text_puts(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
__attribute__((format(printf, 2, 0))) void text_vprintf(Text *text, const char *format,
                                                        va_list args);

// Views that last until the next append. Never NULL.
const char *text_string(const Text *text);
Bytes text_bytes(const Text *text);

// Hands the string to `arena` and leaves `text` empty.
char *text_finish(Text *text, Arena *arena);
Bytes text_finish_bytes(Text *text, Arena *arena);
void text_free(Text *text);

// "133.5 MB", in decimal units.
const char *text_of_size(Arena *arena, uint64_t size_bytes);

// "1 model", "3 models".
const char *text_of_count(Arena *arena, size_t count, const char *noun);

// The rest of `text` after `prefix`, or NULL if it does not start with that.
const char *text_after_prefix(const char *text, const char *prefix);
const char *text_after_prefix_any_case(const char *text, const char *prefix);

// The place of `word` in `words`, which have `separator` between, or -1.
int word_index(const char *words, char separator, const char *word);
