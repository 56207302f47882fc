// jansson, with values that an arena owns.
#pragma once

#include <jansson.h>

#include "tank/base/arena.h"

// Hands the caller's reference to the arena, and returns `value`.
json_t *json_in_arena(Arena *arena, json_t *value);

enum { MAX_JSON_BYTES = 256 << 20, MAX_JSON_VALUES = 1 << 24, MAX_JSON_DEPTH = 128 };

// Parses an object or array, after any byte order mark. Errors give `name`, line and column.
MUST_CHECK Error *json_parse(Arena *arena, const char *name, Bytes bytes, json_t **out_value);

// json_unpack, with its error message as ERROR_INPUT.
MUST_CHECK Error *json_take(json_t *value, const char *format, ...);

bool json_is_list_of_strings(const json_t *value);

// `flags` are jansson's.
const char *json_format(Arena *arena, const json_t *value, size_t flags);

// New values for what JSON cannot hold. A NULL string, NaN and infinity become null, and bytes that
// are not UTF-8 become U+FFFD.
json_t *json_of_text(const char *text);
json_t *json_of_number(double number);

// A new array of the words that stand between the spaces of `text`, or null for NULL.
json_t *json_of_words(const char *text);
