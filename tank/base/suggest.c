#include "tank/base/suggest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tank/base/text.h"

enum { MAX_LENGTH = 128 };

// Levenshtein's distance, ignoring case, one row at a time.
static size_t edit_distance(const char *a, const char *b) {
  size_t row[MAX_LENGTH + 1], length = strlen(b);
  for (size_t j = 0; j <= length; j++) row[j] = j;
  for (; *a; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t replace = diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]));
      size_t skip = MIN(row[j], row[j - 1]) + 1;
      diagonal = row[j];
      row[j] = MIN(replace, skip);
    }
  }
  return row[length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
  size_t length = strlen(suggestion->wanted);
  if (suggestion->offer_count < COUNT_OF(suggestion->offers))
    suggestion->offers[suggestion->offer_count] = candidate;
  suggestion->offer_count++;
  if (length > MAX_LENGTH || strlen(candidate) > MAX_LENGTH) return;
  size_t distance = edit_distance(suggestion->wanted, candidate);
  if (distance > (length + 3) / 3) return;
  if (suggestion->best && distance >= suggestion->distance) return;
  suggestion->best = candidate;
  suggestion->distance = distance;
}

Error *suggestion_append(const Suggestion *suggestion, Error *err) {
  if (!suggestion->best) return err;
  Text message = {0};
  text_printf(&message, "%s; did you mean \"%s\"?", err->message, suggestion->best);
  free(err->message);
  err->message = message.data;
  return err;
}

Error *suggestion_append_choices(const Suggestion *suggestion, Error *err) {
  if (suggestion->best) return suggestion_append(suggestion, err);
  Text message = {0};
  text_puts(&message, err->message);
  size_t shown = MIN(suggestion->offer_count, COUNT_OF(suggestion->offers));
  for (size_t i = 0; i < shown; i++)
    text_printf(&message, "%s%s", i ? ", " : "; expected one of ", suggestion->offers[i]);
  if (shown < suggestion->offer_count)
    text_printf(&message, " and %zu more", suggestion->offer_count - shown);
  free(err->message);
  err->message = message.data;
  return err;
}
