// Typed values from a document's nodes. document_parse.c builds the tree.
#include "tank/formats/document.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/suggest.h"
#include "tank/base/text.h"

Error *document_error(const DocNode *node, const char *format, ...) {
  Text message = {0};
  va_list args;
  va_start(args, format);
  text_vprintf(&message, format, args);
  va_end(args);
  Error *err = error_new(ERROR_INPUT, "%s:%zu: %s", node->file, node->line, text_string(&message));
  text_free(&message);
  return err;
}

Error *document_wrap(const DocNode *node, Error *err) {
  return error_wrap(err, "%s:%zu", node->file, node->line);
}

static const char *subject(const DocNode *node) { return node->key ?: "the file"; }

static Error *expected(const DocNode *node, const char *wanted) {
  static const char *const kinds[] = {
      [DOC_NULL] = "empty", [DOC_LIST] = "a list", [DOC_MAPPING] = "a mapping"};
  if (node->kind == DOC_SCALAR)
    return document_error(node, "%s must be %s, not \"%.80s\"", subject(node), wanted, node->text);
  return document_error(node, "%s must be %s, not %s", subject(node), wanted, kinds[node->kind]);
}

const DocNode *document_get(const DocNode *mapping, const char *key) {
  if (!mapping || mapping->kind != DOC_MAPPING) return NULL;
  for (const DocNode *value = mapping->items; value < mapping->items + mapping->count; value++)
    if (strcmp(value->key, key) == 0) return value->kind == DOC_NULL ? NULL : value;
  return NULL;
}

DocItems document_list(const DocNode *node) {
  if (!node || node->kind == DOC_NULL) return (DocItems){0};
  return node->kind == DOC_LIST ? (DocItems){node->items, node->count} : (DocItems){node, 1};
}

Error *document_mapping(const DocNode *node, DocItems *out_values) {
  if (node && node->kind != DOC_MAPPING) return expected(node, "a mapping (key: value)");
  *out_values = node ? (DocItems){node->items, node->count} : (DocItems){0};
  return NULL;
}

static bool is_among(const char *name, const char *const *names) {
  for (; names && *names; names++)
    if (strcmp(name, *names) == 0) return true;
  return false;
}

// Refuses `wanted` with the nearest known name, or else with a list of them.
static Error *unknown(const DocNode *node, const char *what, const char *wanted,
                      const char *const *names, const char *const *more_names) {
  Suggestion suggestion = {.wanted = wanted};
  for (; names && *names; names++) suggestion_offer(&suggestion, *names);
  for (; more_names && *more_names; more_names++) suggestion_offer(&suggestion, *more_names);
  return suggestion_append_choices(&suggestion,
                                   document_error(node, "unknown %s \"%.80s\"", what, wanted));
}

Error *document_check_keys(const DocNode *mapping, const char *const *required,
                           const char *const *optional) {
  DocItems values = {0};
  Error *err = document_mapping(mapping, &values);
  if (err || !mapping) return err;
  for (size_t i = 0; i < values.count; i++) {
    const char *key = values.items[i].key;
    if (!is_among(key, required) && !is_among(key, optional))
      return unknown(&values.items[i], "key", key, required, optional);
  }
  for (; required && *required; required++)
    if (!document_get(mapping, *required))
      return document_error(mapping, "missing a value for \"%s\"", *required);
  return NULL;
}

// This is the only change that is made to a node after parsing.
static void set_read_as(const DocNode *node, const char *read_as) {
  ((DocNode *)node)->read_as = read_as;
}

Error *document_string(const DocNode *node, const char **value) {
  if (!node) return NULL;
  if (node->kind != DOC_SCALAR) return expected(node, "text");
  set_read_as(node, node->text);
  *value = node->text;
  return NULL;
}

Error *document_strings(Arena *arena, const DocNode *node, const char ***values, size_t *count) {
  if (!node) return NULL;
  DocItems list = document_list(node);
  const char **strings = arena_alloc(arena, list.count + 1, sizeof *strings);
  for (size_t i = 0; i < list.count; i++) {
    Error *err = document_string(&list.items[i], &strings[i]);
    if (err) return err;
  }
  *values = strings;
  *count = list.count;
  return NULL;
}

typedef struct {
  bool is_valid;
  bool is_integer;  // Exactly, however it is written.
  int64_t integer;
  double number;
} Number;

static Number parse_number(const DocNode *node) {
  char digits[64], *end;
  size_t length = 0;
  if (node->kind != DOC_SCALAR) return (Number){0};
  for (const char *at = node->text; *at; at++) {
    if (length + 1 == sizeof digits || !strchr("0123456789+-.eE_", *at)) return (Number){0};
    if (*at != '_' || !length) digits[length++] = *at;
  }
  digits[length] = '\0';

  Number result = {.number = strtod(digits, &end)};
  result.is_valid = length && !*end && isfinite(result.number);
  errno = 0;
  result.integer = strtoll(digits, &end, 10);
  result.is_integer = result.is_valid && !*end && !errno;
  if (result.is_valid && result.number == floor(result.number) && fabs(result.number) < 0x1p53) {
    result.is_integer = true;
    result.integer = (int64_t)result.number;
  }
  return result;
}

Error *document_integer(const DocNode *node, int64_t min, int64_t max, int64_t *value) {
  if (!node) return NULL;
  Number parsed = parse_number(node);
  if (!parsed.is_valid || parsed.number != floor(parsed.number))
    return expected(node, "a whole number");
  if (!parsed.is_integer || parsed.integer < min || parsed.integer > max)
    return document_error(node, "%s must be from %" PRId64 " to %" PRId64 ", not %s", subject(node),
                          min, max, node->text);
  *value = parsed.integer;
  return NULL;
}

Error *document_number(const DocNode *node, double min, double max, double *value) {
  if (!node) return NULL;
  Number parsed = parse_number(node);
  if (!parsed.is_valid) return expected(node, "a number");
  if (parsed.number < min || parsed.number > max)
    return document_error(node, "%s must be at %s %g, not %s", subject(node),
                          parsed.number < min ? "least" : "most", parsed.number < min ? min : max,
                          node->text);
  *value = parsed.number;
  return NULL;
}

static bool find_choice(const DocNode *node, const char *const *choices, size_t *out_index) {
  for (size_t i = 0; node->kind == DOC_SCALAR && choices[i]; i++)
    if (strcasecmp(node->text, choices[i]) == 0) {
      *out_index = i;
      return true;
    }
  return false;
}

Error *document_choice(const DocNode *node, const char *const *choices, size_t *value) {
  if (!node) return NULL;
  if (node->kind != DOC_SCALAR) return expected(node, "text");
  if (!find_choice(node, choices, value))
    return unknown(node, node->key ?: "value", node->text, choices, NULL);
  set_read_as(node, choices[*value]);
  return NULL;
}

static bool parse_bool(const DocNode *node, bool *out_value) {
  size_t index;
  if (!find_choice(node, KEYS("false", "true", "no", "yes", "off", "on"), &index)) return false;
  *out_value = index % 2;
  return true;
}

Error *document_bool(const DocNode *node, bool *value) {
  return !node || parse_bool(node, value) ? NULL : expected(node, "true or false");
}

static json_t *scalar_json(const DocNode *node) {
  bool truth;
  if (node->read_as) return json_of_text(node->read_as);
  if (parse_bool(node, &truth)) return json_boolean(truth);
  Number parsed = parse_number(node);
  if (parsed.is_integer) return json_integer(parsed.integer);
  return parsed.is_valid ? json_real(parsed.number) : json_of_text(node->text);
}

static json_t *node_json(const DocNode *node) {
  if (!node || node->kind == DOC_NULL) return json_null();
  if (node->kind == DOC_SCALAR) return scalar_json(node);
  json_t *value = node->kind == DOC_LIST ? json_array() : json_object();
  for (size_t i = 0; i < node->count; i++) {
    if (node->kind == DOC_LIST)
      json_array_append_new(value, node_json(&node->items[i]));
    else
      json_object_set_new(value, node->items[i].key, node_json(&node->items[i]));
  }
  return value;
}

json_t *document_json(Arena *arena, const DocNode *node) {
  return json_in_arena(arena, node_json(node));
}
