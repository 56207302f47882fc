// Errors as values. A fallible function returns NULL, or an Error that its caller must free or pass
// up. The code says what to do next; the message gains context from each layer that it crosses.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum {
  ERROR_INPUT,        // Bad usage or bad input: the user must change something.
  ERROR_NOT_FOUND,    // No such file, name, tag or blob.
  ERROR_NEWER,        // A later release of tank stored it: leave it as it is.
  ERROR_DAMAGED,      // Stored bytes are not what their digest says: fetch them again.
  ERROR_ENVIRONMENT,  // Disk, network, permissions, no device.
  ERROR_TRANSIENT,    // The environment, but worth another try.
  ERROR_CONFLICT,     // Another writer came first: read again and retry.
  ERROR_UNSUPPORTED,  // The device lacks something that the model needs.
  ERROR_COMPILE,      // A back end cannot compile valid IR.
  ERROR_CRASH,        // A child process died, or the device was lost.
  ERROR_TIMEOUT,      // A child process outlived its time limit.
} ErrorCode;

typedef struct {
  ErrorCode code;
  char *message;
} Error;

MUST_CHECK NEVER_NULL Error *error_new(ErrorCode code, const char *format, ...) PRINTF_LIKE(2);

// Appends errno's text. ENOENT becomes ERROR_NOT_FOUND, a path of the wrong kind ERROR_INPUT, and
// the rest ERROR_ENVIRONMENT.
MUST_CHECK NEVER_NULL Error *error_from_errno(const char *format, ...) PRINTF_LIKE(1);

// Puts "context: " before the message and gives `err` back. NULL passes through, and then the
// context is not evaluated.
#define error_wrap(err, ...)                                           \
  ({                                                                   \
    Error *error_wrapped_ = (err);                                     \
    error_wrapped_ ? error_prefix(error_wrapped_, __VA_ARGS__) : NULL; \
  })
MUST_CHECK NEVER_NULL Error *error_prefix(Error *err, const char *format, ...) PRINTF_LIKE(2);

// Changes the code, for a layer that knows better what the fault means. NULL passes through.
MUST_CHECK static inline Error *error_recode(Error *err, ErrorCode code) {
  if (err) err->code = code;
  return err;
}

static inline bool error_is(const Error *err, ErrorCode code) { return err && err->code == code; }

void error_free(Error *err);

// Gives `first` and frees `second`, or without a first gives `second`.
MUST_CHECK static inline Error *error_first(Error *first, Error *second) {
  if (first) error_free(second);
  return first ? first : second;
}

// Frees an error of any other code, and gives NULL for it.
MUST_CHECK static inline Error *error_only(Error *err, ErrorCode code) {
  if (error_is(err, code)) return err;
  error_free(err);
  return NULL;
}

// Frees an ERROR_NOT_FOUND and gives NULL for it, for callers that expect something may be missing.
MUST_CHECK static inline Error *error_unless_absent(Error *err) {
  if (!error_is(err, ERROR_NOT_FOUND)) return err;
  error_free(err);
  return NULL;
}
