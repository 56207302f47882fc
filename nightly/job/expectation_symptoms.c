// Makes an entry from a failure. It matches the same failure on later nights, and as few others as
// it can.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "nightly/job/expectation.h"
#include "nightly/job/glob.h"
#include "runner/symptom.h"
#include "tank/base/text.h"

enum { MAX_MESSAGE_BYTES = 200, ERROR_MARGIN = 2 };

// The start of the message, up to any of `ends`, with a star for each word that may vary.
static const char *glob_of_message(Arena *arena, const char *message, const char *ends) {
  const char *start = arena_strndup(arena, message ?: "", strcspn(message ?: "", ends));
  Text glob = {0};
  for (const char *word = start; *word && glob.size < MAX_MESSAGE_BYTES;) {
    size_t length = strcspn(word, " ");
    if (length > MAX_MESSAGE_BYTES || symptom_word_may_vary(word, length))
      text_puts(&glob, "*");
    else
      glob_append_literal(&glob, word, length);
    word += length;
    if (*word) text_append(&glob, word++, 1);
  }
  return glob.size ? text_finish(&glob, arena) : NULL;
}

Expectation expectation_of_result(Arena *arena, const Result *result) {
  Expectation entry = {.status_text = status_name(result->status)};
  // Where the time runs out depends on the machine's load.
  entry.has_step = result->names_step && result->status != STATUS_TIMEOUT;
  entry.step = result->step;
  if (result->status == STATUS_MISMATCH) {
    const char *culprit = result->kernel_check.culprit;
    double bound = strtod(arena_printf(arena, "%.2g", ERROR_MARGIN * result->max_abs_error), NULL);
    entry.has_max_error = true;
    entry.max_error = bound >= 0 ? bound : INFINITY;
    if (culprit) entry.kernel = glob_of_name(arena, culprit);
    if (!culprit && result->kernel_check.message)
      entry.message = glob_of_message(arena, result->kernel_check.message, ",");
    // Without a finite error to bound, only the message distinguishes a NaN, an infinity and a
    // wrong shape.
    if (!entry.message && isinf(entry.max_error))
      entry.message = glob_of_message(arena, result->message, ";\n");
  } else if (status_is_failure(result->status) && result->status != STATUS_TIMEOUT) {
    entry.message = glob_of_message(arena, result->message, "\n");
  }
  return entry;
}
