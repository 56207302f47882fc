#include "tank/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "tank/text.h"

static void release(void *value) { json_decref(value); }

json_t *json_in_arena(Arena *arena, json_t *value) {
  arena_defer(arena, release, value);
  return value;
}

Error *json_parse(Arena *arena, const char *name, Bytes bytes, json_t **out_value) {
  bytes = bytes_without_bom(bytes);
  json_error_t fault;
  json_t *value = json_loadb((const char *)bytes.data, bytes.size, JSON_REJECT_DUPLICATES, &fault);
  if (!value)
    return error_new(ERROR_INPUT, "%s:%d:%d: %s", name, fault.line, fault.column, fault.text);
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
