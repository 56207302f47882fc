// YAML files that users write, as trees whose nodes know their file and line. Every fault is
// ERROR_INPUT and begins "file:line: ". Aliases and merge keys (`<<`) are already resolved.
//
// A getter takes what document_get gives, and leaves `*value` as it is when that is NULL:
//
//     if ((err = document_check_keys(spec, KEYS("name"), KEYS("rows", "labels"))) ||
//         (err = document_string(document_get(spec, "name"), &name)) ||
//         (err = document_integer(document_get(spec, "rows"), 1, MAX_ROWS, &rows)))
//       return err;
#pragma once

#include "tank/formats/json.h"

enum {
  MAX_DOCUMENT_BYTES = 16 << 20,  // As saved, and again with its aliases written out.
  MAX_DOCUMENT_NODES = 1 << 20,
  MAX_DOCUMENT_DEPTH = 32,
};

typedef enum { DOC_NULL, DOC_SCALAR, DOC_LIST, DOC_MAPPING } DocKind;

typedef struct DocNode DocNode;
struct DocNode {
  DocKind kind;
  const char *file;
  size_t line;          // From 1. For a mapping's value, the line of its key.
  const char *key;      // Of a mapping's value, or of the list that holds an item; else NULL.
  const char *text;     // Of a scalar.
  const char *read_as;  // The text or the choice that a getter returned for it, or NULL.
  bool is_quoted;
  const DocNode *items;  // A list's items or a mapping's values, in the file's order.
  size_t count;
};

// UTF-8, or UTF-16 with a byte order mark. A file with nothing in it is an empty mapping.
MUST_CHECK Error *document_parse(Arena *arena, const char *name, Bytes bytes,
                                 const DocNode **out_root);

// NULL if `mapping` is NULL or no mapping, or the key is missing or has no value.
const DocNode *document_get(const DocNode *mapping, const char *key);

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Checks for a mapping with all of `required` and no key but those and `optional`. Any of the three
// may be NULL.
MUST_CHECK Error *document_check_keys(const DocNode *mapping, const char *const *required,
                                      const char *const *optional);

MUST_CHECK Error *document_string(const DocNode *node, const char **value);
MUST_CHECK Error *document_integer(const DocNode *node, int64_t min, int64_t max, int64_t *value);
MUST_CHECK Error *document_number(const DocNode *node, double min, double max, double *value);
MUST_CHECK Error *document_bool(const DocNode *node, bool *value);

// The index in `choices` of the node's text, in any letter case. The node points to that string.
MUST_CHECK Error *document_choice(const DocNode *node, const char *const *choices, size_t *value);

typedef struct {
  const DocNode *items;
  size_t count;
} DocItems;

// A list's items. Anything else stands for a list of one, and NULL for an empty list.
DocItems document_list(const DocNode *node);

// The values of a mapping whose keys are the user's own. NULL gives none.
MUST_CHECK Error *document_mapping(const DocNode *node, DocItems *out_values);

// A list of scalars, or one scalar.
MUST_CHECK Error *document_strings(Arena *arena, const DocNode *node, const char ***values,
                                   size_t *count);

// What the node has been read as, so that `SUM` and `sum`, or "1e3" and 1000, give the same JSON. A
// scalar that no getter took for text is a bool or a number if it can be. The arena owns the JSON.
json_t *document_json(Arena *arena, const DocNode *node);

// A new error at the node's line, and another layer's error put there. NULL passes through.
MUST_CHECK NEVER_NULL Error *document_error(const DocNode *node, const char *format, ...)
    PRINTF_LIKE(2);
MUST_CHECK Error *document_wrap(const DocNode *node, Error *err);
