// Tables that describe a struct's members. The JSON, SQL and CSV code all work from these tables.
#pragma once

#include "tank/formats/json.h"

enum { MAX_LOG_BYTES = 256 << 10 };  // A longer log loses its middle.

typedef enum {
  FIELD_TEXT,     // const char *, or NULL.
  FIELD_WORDS,    // The same, of words with spaces between. In JSON, a list.
  FIELD_LOG,      // A text that loses its middle past MAX_LOG_BYTES, and is stored compressed.
  FIELD_INTEGER,  // int64_t, not below 0.
  FIELD_COUNT,    // The same, or -1 if unknown.
  FIELD_INDEX,    // size_t, with a bool at `flag_offset` that says whether there is one.
  FIELD_TIME,     // int64_t milliseconds since 1970, or 0. In JSON, RFC 3339.
  FIELD_NUMBER,   // double, or NaN.
  FIELD_FLAG,     // bool.
  FIELD_CHOICE,   // An enum, by the names that `choice` gives.
  FIELD_OBJECT,   // json_t *, or NULL.
  FIELD_BYTES,    // Bytes. In JSON, base64.
  FIELD_NUMBERS,  // double *, with a size_t at `count_offset`.
  FIELD_LIST,     // Likewise, of the structs that `items` describes.
  FIELD_STRUCT,   // One such struct. It begins with a bool, which says whether it is there.
} FieldType;

// A table of these ends with a row without a name, whose `items` may point to another table that
// continues it.
typedef struct Field Field;
struct Field {
  const char *name;
  FieldType type;
  size_t offset;
  bool is_required;
  bool is_fact;                      // Compared when a result changes.
  const char *(*choice)(int value);  // NULL past the last value.
  size_t count_offset;
  size_t flag_offset;
  const Field *items;
  size_t item_size;
};

#define FIELD(key, kind, Struct, member) \
  .name = (key), .type = FIELD_##kind, .offset = offsetof(Struct, member)

#define FIELD_ITEMS(key, Struct, member, count, item_fields)                 \
  FIELD(key, LIST, Struct, member), .count_offset = offsetof(Struct, count), \
      .items = (item_fields), .item_size = sizeof(__typeof__(*((Struct *)0)->member))

#define FOR_EACH_FIELD(field, fields) \
  for (const Field *(field) = field_at(fields); (field); (field) = field_at((field) + 1))

static inline const Field *field_at(const Field *row) {
  while (row && !row->name) row = row->items;
  return row;
}

// The member itself, as an lvalue.
#define FIELD_MEMBER(Type, field, base) (*(Type *)((char *)(base) + (field)->offset))
#define FIELD_LENGTH(field, base) (*(size_t *)((char *)(base) + (field)->count_offset))
#define FIELD_IS_SET(field, base) (*(bool *)((char *)(base) + (field)->flag_offset))

// NULL if there is none.
const Field *field_find(const Field *fields, const char *name);

// Gives each member its value for "absent". The struct must be zeroed.
void fields_clear(const Field *fields, void *base);

// False if no value of a FIELD_CHOICE has that name.
bool field_choose(const Field *field, const char *name, void *base);

// A member of any of the types that hold a whole number. -1 if it is absent.
int64_t field_get_integer(const Field *field, const void *base);
void field_set_integer(const Field *field, void *base, int64_t value);

// Whether a list has no item, or a FIELD_STRUCT is absent.
bool field_is_empty(const Field *field, const void *base);

// New references.
json_t *field_to_json(const Field *field, const void *base);
json_t *fields_to_json(const Field *fields, const void *base);

// These borrow from the JSON. Keys that the table lacks are ignored, so that later releases can add
// keys.
MUST_CHECK Error *field_from_json(Arena *arena, const Field *field, const json_t *value,
                                  void *base);
MUST_CHECK Error *fields_from_json(Arena *arena, const Field *fields, const json_t *object,
                                   void *base);

// `log`, or its two ends if it is longer than MAX_LOG_BYTES.
const char *log_shorten(Arena *arena, const char *log);
