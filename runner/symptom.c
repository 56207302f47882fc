#include "runner/symptom.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

// One fault's error differs between builds only by their rounding, so this is generous.
#define ERROR_RATIO 1.5

bool symptom_word_may_vary(const char *word, size_t length) {
  for (size_t i = 0; i < length; i++)
    if (word[i] == '/' || (isdigit((uint8_t)word[i]) &&
                           (i == 0 || (!isalnum((uint8_t)word[i - 1]) && word[i - 1] != '_'))))
      return true;
  return false;
}

static bool messages_are_alike(const char *a, const char *b) {
  for (;;) {
    size_t a_length = strcspn(a, " \n"), b_length = strcspn(b, " \n");
    bool is_same = a_length == b_length && memcmp(a, b, a_length) == 0;
    if (!is_same && !(symptom_word_may_vary(a, a_length) && symptom_word_may_vary(b, b_length)))
      return false;
    a += a_length;
    b += b_length;
    if (*a != ' ' || *b != ' ') return *a != ' ' && *b != ' ';
    a += strspn(a, " ");
    b += strspn(b, " ");
  }
}

static bool is_wrong_in(const Result *result, const char *output) {
  for (size_t i = 0; i < result->bound_count; i++)
    if (strcmp(result->bounds[i].output, output) == 0) return !(result->bounds[i].used <= 1);
  return false;
}

static bool mismatches_are_alike(const Result *a, const Result *b) {
  const char *a_kernel = a->kernel_check.culprit, *b_kernel = b->kernel_check.culprit;
  if (a->names_step != b->names_step || (a->names_step && a->step != b->step)) return false;
  if (a_kernel || b_kernel) return a_kernel && b_kernel && strcmp(a_kernel, b_kernel) == 0;
  if (a->worst.output && !is_wrong_in(b, a->worst.output)) return false;
  double x = a->max_abs_error, y = b->max_abs_error;
  if (!isfinite(x) || !isfinite(y)) return !isfinite(x) && !isfinite(y);
  return fmax(x, y) <= ERROR_RATIO * fmin(x, y);
}

bool results_fail_alike(const Result *a, const Result *b) {
  if (a->status != b->status) return false;
  if (a->status == STATUS_MISMATCH) return mismatches_are_alike(a, b);
  return a->status == STATUS_TIMEOUT || messages_are_alike(a->message ?: "", b->message ?: "");
}
