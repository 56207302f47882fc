#include "tank/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/memory.h"

// Expands to the formatted variadic arguments of the calling function, as `char *name`, for free().
#define FORMATTED(name, format)                      \
  char *(name);                                      \
  va_list args;                                      \
  va_start(args, format);                            \
  if (vasprintf(&(name), format, args) < 0) abort(); \
  va_end(args)

// "context: rest". Frees `context`.
static char *join(char *context, const char *rest) {
  char *message;
  if (asprintf(&message, "%s: %s", context, rest) < 0) abort();
  free(context);
  return message;
}

static Error *error_adopt(ErrorCode code, char *message) {
  Error *err = memory_alloc(1, sizeof *err);
  *err = (Error){.code = code, .message = message};
  return err;
}

Error *error_new(ErrorCode code, const char *format, ...) {
  FORMATTED(message, format);
  return error_adopt(code, message);
}

Error *error_from_errno(const char *format, ...) {
  int cause = errno;
  FORMATTED(context, format);
  char *message = join(context, strerror(cause));
  if (cause == ENOENT) return error_adopt(ERROR_NOT_FOUND, message);
  bool wrong_kind = cause == EISDIR || cause == ENOTDIR || cause == ENAMETOOLONG;
  return error_adopt(wrong_kind ? ERROR_INPUT : ERROR_ENVIRONMENT, message);
}

Error *error_prefix(Error *err, const char *format, ...) {
  FORMATTED(context, format);
  char *message = join(context, err->message);
  free(err->message);
  err->message = message;
  return err;
}

void error_free(Error *err) {
  if (!err) return;
  free(err->message);
  free(err);
}
