#include "tank/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void reserve(Text *text, size_t extra) {
  if (text->data && text->size + extra < text->capacity) return;
  text->capacity = 2 * text->size + extra + 1;
  text->data = memory_resize(text->data, text->capacity, 1);
}

void text_append(Text *text, const void *data, size_t size) {
  reserve(text, size);
  if (size) memcpy(text->data + text->size, data, size);
  text->size += size;
  text->data[text->size] = '\0';
}

void text_puts(Text *text, const char *string) { text_append(text, string, strlen(string)); }

void text_vprintf(Text *text, const char *format, va_list args) {
  va_list again;
  va_copy(again, args);
  reserve(text, 64);
  size_t room = text->capacity - text->size;
  int length = vsnprintf(text->data + text->size, room, format, args);
  if (length < 0) abort();
  if ((size_t)length >= room) {
    reserve(text, (size_t)length);
    vsnprintf(text->data + text->size, (size_t)length + 1, format, again);
  }
  va_end(again);
  text->size += (size_t)length;
}

void text_printf(Text *text, const char *format, ...) {
  va_list args;
  va_start(args, format);
  text_vprintf(text, format, args);
  va_end(args);
}

const char *text_string(const Text *text) { return text->data ? text->data : ""; }

Bytes text_bytes(const Text *text) {
  return (Bytes){(const uint8_t *)text_string(text), text->size};
}

char *text_finish(Text *text, Arena *arena) {
  char *string = arena_strndup(arena, text_string(text), text->size);
  text_free(text);
  return string;
}

Bytes text_finish_bytes(Text *text, Arena *arena) {
  size_t size = text->size;
  return (Bytes){(const uint8_t *)text_finish(text, arena), size};
}

void text_free(Text *text) {
  free(text->data);
  *text = (Text){0};
}

const char *text_of_size(Arena *arena, uint64_t size_bytes) {
  static const char *const units[] = {"kB", "MB", "GB", "TB", "PB", "EB"};
  if (size_bytes < 1000) return arena_printf(arena, "%" PRIu64 " B", size_bytes);
  double size = (double)size_bytes / 1000;
  size_t unit = 0;
  for (; size >= 999.95; unit++) size /= 1000;
  return arena_printf(arena, "%.1f %s", size, units[unit]);
}

const char *text_of_count(Arena *arena, size_t count, const char *noun) {
  return arena_printf(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *text_after_prefix(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *text_after_prefix_any_case(const char *text, const char *prefix) {
  return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

int word_index(const char *words, char separator, const char *word) {
  size_t length = strlen(word);
  for (int index = 0;; index++) {
    const char *end = strchrnul(words, separator);
    if ((size_t)(end - words) == length && memcmp(words, word, length) == 0) return index;
    if (!*end) return -1;
    words = end + 1;
  }
}
