#include "tank/formats/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "tank/base/text.h"

static void release(void *value) { json_decref(value); }

json_t *json_in_arena(Arena *arena, json_t *value) {
  arena_defer(arena, release, value);
  return value;
}

// jansson takes up to 250 bytes for a value that is written in three, so they are counted first.
static Error *check_limits(const char *name, Bytes bytes) {
  if (bytes.size > MAX_JSON_BYTES)
    return error_new(ERROR_INPUT, "%s is larger than the limit of %d MiB", name,
                     MAX_JSON_BYTES >> 20);
  int depth = 0, values = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < bytes.size; i++) {
    uint8_t c = bytes.data[i];
    if (c == '\\') i++;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    bool opens = c == '[' || c == '{';
    depth += opens - (c == ']' || c == '}');
    values += opens || c == ',';
    if (depth > MAX_JSON_DEPTH)
      return error_new(ERROR_INPUT, "%s is nested more than %d levels deep", name, MAX_JSON_DEPTH);
    if (values > MAX_JSON_VALUES)
      return error_new(ERROR_INPUT, "%s has more than the limit of %d values", name,
                       MAX_JSON_VALUES);
  }
  return NULL;
}

Error *json_parse(Arena *arena, const char *name, Bytes bytes, json_t **out_value) {
  bytes = bytes_without_bom(bytes);
  Error *err = check_limits(name, bytes);
  if (err) return err;
  json_error_t fault;
  json_t *value = json_loadb((const char *)bytes.data, bytes.size, JSON_REJECT_DUPLICATES, &fault);
  if (!value)
    return error_new(
        ERROR_INPUT, "%s:%d:%d: %s%s", name, fault.line, fault.column, fault.text,
        json_error_code(&fault) == json_error_invalid_utf8 ? "; save the file as UTF-8" : "");
  *out_value = json_in_arena(arena, value);
  return NULL;
}

Error *json_take(json_t *value, const char *format, ...) {
  json_error_t fault;
  va_list args;
  va_start(args, format);
  int status = json_vunpack_ex(value, &fault, 0, format, args);
  va_end(args);
  return status == 0 ? NULL : error_new(ERROR_INPUT, "%s", fault.text);
}

bool json_is_list_of_strings(const json_t *value) {
  for (size_t i = 0; i < json_array_size(value); i++)
    if (!json_is_string(json_array_get(value, i))) return false;
  return json_is_array(value);
}

const char *json_format(Arena *arena, const json_t *value, size_t flags) {
  char *text = json_dumps(value, flags | JSON_ENCODE_ANY);
  if (!text) abort();
  arena_defer(arena, free, text);
  return text;
}

json_t *json_of_text(const char *text) {
  if (!text) return json_null();
  Text valid = {0};
  while (*text) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    if (size > 0)
      text_append(&valid, text, (size_t)size);
    else
      text_puts(&valid, "\uFFFD");
    text += size > 0 ? size : 1;
  }
  json_t *value = json_string(text_string(&valid));
  text_free(&valid);
  return value;
}

json_t *json_of_number(double number) { return isfinite(number) ? json_real(number) : json_null(); }

json_t *json_of_words(const char *text) {
  if (!text) return json_null();
  Arena *arena = arena_create();
  json_t *words = json_array();
  for (size_t length; *(text += strspn(text, " ")); text += length) {
    length = strcspn(text, " ");
    json_array_append_new(words, json_of_text(arena_strndup(arena, text, length)));
  }
  arena_destroy(arena);
  return words;
}
