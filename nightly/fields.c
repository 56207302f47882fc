#include "nightly/fields.h"

#include <math.h>
#include <openssl/evp.h>
#include <string.h>

#include "nightly/timestamp.h"
#include "tank/base/text.h"

const Field *field_find(const Field *fields, const char *name) {
  FOR_EACH_FIELD (field, fields)
    if (field->name[0] == name[0] && strcmp(field->name, name) == 0) return field;
  return NULL;
}

void fields_clear(const Field *fields, void *base) {
  FOR_EACH_FIELD (field, fields) {
    if (field->type == FIELD_NUMBER) FIELD_MEMBER(double, field, base) = NAN;
    if (field->type == FIELD_COUNT) FIELD_MEMBER(int64_t, field, base) = -1;
  }
}

bool field_choose(const Field *field, const char *name, void *base) {
  for (int value = 0; name && field->choice(value); value++)
    if (strcmp(field->choice(value), name) == 0) {
      FIELD_MEMBER(int, field, base) = value;
      return true;
    }
  return false;
}

int64_t field_get_integer(const Field *field, const void *base) {
  if (field->type == FIELD_INDEX && !FIELD_IS_SET(field, base)) return -1;
  return FIELD_MEMBER(int64_t, field, base);
}

void field_set_integer(const Field *field, void *base, int64_t value) {
  FIELD_MEMBER(int64_t, field, base) = value;
  if (field->type == FIELD_INDEX) FIELD_IS_SET(field, base) = true;
}

bool field_is_empty(const Field *field, const void *base) {
  if (field->type != FIELD_STRUCT) return FIELD_LENGTH(field, base) == 0;
  return !FIELD_MEMBER(bool, field, base);
}

const char *log_shorten(Arena *arena, const char *log) {
  // Leaves room for the notice, so a shortened log is not shortened again.
  enum { KEPT = MAX_LOG_BYTES / 2 - 64 };
  size_t size = log ? strlen(log) : 0;
  if (size <= MAX_LOG_BYTES) return log;
  return arena_printf(arena, "%.*s\n[%zu bytes left out]\n%s", KEPT, log, size - 2 * KEPT,
                      log + size - KEPT);
}

// For the types whose JSON is a string that needs formatting: logs, times and bytes.
static json_t *formatted_to_json(const Field *field, const void *base) {
  Arena *arena = arena_create();
  const char *text = NULL;
  if (field->type == FIELD_LOG) {
    text = log_shorten(arena, FIELD_MEMBER(const char *, field, base));
  } else if (field->type == FIELD_TIME) {
    int64_t time_ms = FIELD_MEMBER(int64_t, field, base);
    if (time_ms) text = timestamp_text(arena, time_ms);
  } else if (FIELD_MEMBER(Bytes, field, base).size) {
    Bytes bytes = FIELD_MEMBER(Bytes, field, base);
    uint8_t *encoded = arena_alloc(arena, bytes.size / 3 + 2, 4);
    EVP_EncodeBlock(encoded, bytes.data, (int)bytes.size);
    text = (const char *)encoded;
  }
  json_t *value = json_of_text(text);
  arena_destroy(arena);
  return value;
}

static json_t *array_to_json(const Field *field, const void *base) {
  json_t *array = json_array();
  const void *items = FIELD_MEMBER(const void *, field, base);
  for (size_t i = 0; i < FIELD_LENGTH(field, base); i++)
    json_array_append_new(
        array, field->items
                   ? fields_to_json(field->items, (const char *)items + i * field->item_size)
                   : json_of_number(((const double *)items)[i]));
  return array;
}

json_t *field_to_json(const Field *field, const void *base) {
  switch (field->type) {
    case FIELD_TEXT: return json_of_text(FIELD_MEMBER(const char *, field, base));
    case FIELD_WORDS: return json_of_words(FIELD_MEMBER(const char *, field, base));
    case FIELD_LOG:
    case FIELD_TIME:
    case FIELD_BYTES: return formatted_to_json(field, base);
    case FIELD_INTEGER:
    case FIELD_INDEX:
    case FIELD_COUNT: {
      int64_t integer = field_get_integer(field, base);
      return integer < 0 ? json_null() : json_integer(integer);
    }
    case FIELD_NUMBER: return json_of_number(FIELD_MEMBER(double, field, base));
    case FIELD_FLAG: return json_boolean(FIELD_MEMBER(bool, field, base));
    case FIELD_CHOICE: return json_string(field->choice(FIELD_MEMBER(int, field, base)));
    case FIELD_OBJECT: return json_incref(FIELD_MEMBER(json_t *, field, base)) ?: json_null();
    case FIELD_STRUCT:
      return field_is_empty(field, base)
                 ? json_null()
                 : fields_to_json(field->items, &FIELD_MEMBER(char, field, base));
    case FIELD_NUMBERS:
    case FIELD_LIST: break;
  }
  return array_to_json(field, base);
}

json_t *fields_to_json(const Field *fields, const void *base) {
  json_t *object = json_object();
  FOR_EACH_FIELD (field, fields)
    json_object_set_new_nocheck(object, field->name, field_to_json(field, base));
  return object;
}

static Error *require(bool holds, const Field *field, const char *wanted) {
  return holds ? NULL : error_new(ERROR_INPUT, "\"%s\" must be %s", field->name, wanted);
}

static bool base64_decode(Arena *arena, const char *text, Bytes *out_bytes) {
  size_t length = text ? strlen(text) : 0;
  if (!length || length % 4) return false;
  uint8_t *data = arena_alloc(arena, length / 4, 3);
  int size = EVP_DecodeBlock(data, (const uint8_t *)text, (int)length);
  if (size < 3) return false;
  *out_bytes =
      (Bytes){data, (size_t)(size - (text[length - 1] == '=') - (text[length - 2] == '='))};
  return true;
}

// Items are allocated one by one as they are read, since a few bytes of JSON can stand for a large
// struct.
static Error *array_from_json(Arena *arena, const Field *field, const json_t *array, void *base) {
  Error *err = require(json_is_array(array), field, "a list");
  for (size_t i = 0; !err && i < json_array_size(array); i++) {
    const json_t *value = json_array_get(array, i);
    void *item = arena_push(arena, &FIELD_MEMBER(void *, field, base), &FIELD_LENGTH(field, base),
                            field->items ? field->item_size : sizeof(double));
    if (field->items)
      err =
          error_wrap(fields_from_json(arena, field->items, value, item), "%s[%zu]", field->name, i);
    else if (!(err = require(json_is_number(value), field, "a list of numbers")))
      *(double *)item = json_number_value(value);
  }
  return err;
}

static Error *words_from_json(Arena *arena, const Field *field, const json_t *array, void *base) {
  Text words = {0};
  bool is_list = json_is_array(array);
  for (size_t i = 0; is_list && i < json_array_size(array); i++) {
    const char *word = json_string_value(json_array_get(array, i));
    is_list = word && *word && !strchr(word, ' ');
    if (is_list) text_printf(&words, "%s%s", i ? " " : "", word);
  }
  FIELD_MEMBER(const char *, field, base) = text_finish(&words, arena);
  return require(is_list, field, "a list of words");
}

Error *field_from_json(Arena *arena, const Field *field, const json_t *value, void *base) {
  const char *text = json_string_value(value);
  switch (field->type) {
    case FIELD_TEXT:
    case FIELD_LOG:
      FIELD_MEMBER(const char *, field, base) = text;
      return require(text != NULL, field, "a string");
    case FIELD_WORDS: return words_from_json(arena, field, value, base);
    case FIELD_INTEGER:
    case FIELD_INDEX:
    case FIELD_COUNT:
      field_set_integer(field, base, json_integer_value(value));
      return require(json_is_integer(value) && json_integer_value(value) >= 0, field,
                     "a whole number, not below 0");
    case FIELD_TIME:
      return require(text && timestamp_parse(text, &FIELD_MEMBER(int64_t, field, base)), field,
                     "a time such as 2026-12-25T03:00:00Z");
    case FIELD_NUMBER:
      FIELD_MEMBER(double, field, base) = json_number_value(value);
      return require(json_is_number(value), field, "a number");
    case FIELD_FLAG:
      FIELD_MEMBER(bool, field, base) = json_is_true(value);
      return require(json_is_boolean(value), field, "true or false");
    case FIELD_CHOICE:
      if (field_choose(field, text, base)) return NULL;
      return error_new(ERROR_INPUT, "unknown %s \"%.80s\"", field->name, text ?: "");
    case FIELD_OBJECT:
      FIELD_MEMBER(const json_t *, field, base) = value;
      return require(json_is_object(value), field, "an object");
    case FIELD_BYTES:
      return require(base64_decode(arena, text, &FIELD_MEMBER(Bytes, field, base)), field,
                     "base64");
    case FIELD_STRUCT:
      FIELD_MEMBER(bool, field, base) = true;
      return error_wrap(
          fields_from_json(arena, field->items, value, &FIELD_MEMBER(char, field, base)), "%s",
          field->name);
    case FIELD_NUMBERS:
    case FIELD_LIST: break;
  }
  return array_from_json(arena, field, value, base);
}

Error *fields_from_json(Arena *arena, const Field *fields, const json_t *object, void *base) {
  if (!json_is_object(object)) return error_new(ERROR_INPUT, "expected an object");
  fields_clear(fields, base);
  FOR_EACH_FIELD (field, fields) {
    const json_t *value = json_object_get(object, field->name);
    Error *err = value && !json_is_null(value) ? field_from_json(arena, field, value, base)
                                               : require(!field->is_required, field, "given");
    if (err) return err;
  }
  return NULL;
}
