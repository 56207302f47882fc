#include "gen/text/files.h"

#include <string.h>

const Attachment *attachment_find(const Attachment *attachments, size_t count, const char *path) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(attachments[i].path, path) == 0) return &attachments[i];
  return NULL;
}

int64_t token_id_of(const json_t *value) {
  return json_is_integer(value) ? json_integer_value(value) : -1;
}

Error *token_check(const char *text, size_t size, int64_t id) {
  if (id < 0)
    return error_new(ERROR_INPUT, "the id of \"%.20s\" must be a whole number, in plain digits",
                     text);
  if (size <= MAX_TOKEN_BYTES) return NULL;
  return error_new(ERROR_INPUT, "the token \"%.20s...\" is longer than the limit of %d bytes", text,
                   MAX_TOKEN_BYTES);
}
