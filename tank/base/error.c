#include "tank/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/memory.h"
#include "tank/base/text.h"

// Expands to the formatted variadic arguments of the calling function, as `Text name`.
#define FORMATTED(name, format)        \
  Text name = {0};                     \
  va_list args;                        \
  va_start(args, format);              \
  text_vprintf(&(name), format, args); \
  va_end(args)

static Error *error_adopt(ErrorCode code, Text message) {
  Error *err = memory_alloc(1, sizeof *err);
  *err = (Error){.code = code, .message = message.data};
  return err;
}

Error *error_new(ErrorCode code, const char *format, ...) {
  FORMATTED(message, format);
  return error_adopt(code, message);
}

Error *error_from_errno(const char *format, ...) {
  int cause = errno;
  FORMATTED(message, format);
  text_printf(&message, ": %s", strerror(cause));
  if (cause == ENOENT) return error_adopt(ERROR_NOT_FOUND, message);
  bool wrong_kind = cause == EISDIR || cause == ENOTDIR || cause == ENAMETOOLONG;
  return error_adopt(wrong_kind ? ERROR_INPUT : ERROR_ENVIRONMENT, message);
}

Error *error_prefix(Error *err, const char *format, ...) {
  FORMATTED(message, format);
  text_printf(&message, ": %s", err->message);
  free(err->message);
  err->message = message.data;
  return err;
}

void error_free(Error *err) {
  if (!err) return;
  free(err->message);
  free(err);
}
