// Characters of a terminated string. All but is_utf8 take text that has passed it.
#pragma once

#include <utf8proc.h>

#include "tank/base/text.h"

typedef utf8proc_int32_t Character;

static inline bool is_utf8(const char *text, size_t size) {
  return utf8proc_decompose((const uint8_t *)text, (utf8proc_ssize_t)size, NULL, 0, 0) >= 0;
}

static inline Character next_character(const char **cursor) {
  Character character;
  *cursor += utf8proc_iterate((const uint8_t *)*cursor, -1, &character);
  return character;
}

static inline Character peek_character(const char *cursor) { return next_character(&cursor); }

static inline const char *previous_character(const char *cursor) {
  do cursor--;
  while ((*cursor & 0xC0) == 0x80);
  return cursor;
}

// The end of the run of characters, from `cursor` on, that `belongs` takes.
static inline const char *skip_characters(const char *cursor, bool (*belongs)(Character)) {
  while (*cursor && belongs(peek_character(cursor))) next_character(&cursor);
  return cursor;
}

static inline void put_character(Text *text, Character character) {
  uint8_t bytes[4];
  text_append(text, bytes, (size_t)utf8proc_encode_char(character, bytes));
}

static inline bool is_in(Character c, utf8proc_category_t first, utf8proc_category_t last) {
  utf8proc_category_t category = utf8proc_category(c);
  return category >= first && category <= last;
}

static inline bool is_space(Character c) {
  return (c >= '\t' && c <= '\r') || c == 0x85 ||
         is_in(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}
