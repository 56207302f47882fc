// "Did you mean": finds the known name nearest to a misspelt one.
//
//     Suggestion suggestion = {.wanted = name};
//     for (...) suggestion_offer(&suggestion, models[i].name);
//     return suggestion_append(&suggestion, error_new(ERROR_INPUT, "no model \"%s\"", name));
#pragma once

#include <stddef.h>

#include "tank/base/error.h"

typedef struct {
  const char *wanted;
  const char *best;  // NULL while nothing is near.
  size_t distance;
  const char *offers[32];  // The first few.
  size_t offer_count;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);

// Ends the message with `; did you mean "best"?`, if a name was near, and returns `err`.
MUST_CHECK NEVER_NULL Error *suggestion_append(const Suggestion *suggestion, Error *err);

// The same, but if no name was near, the message ends with a list of those that were offered.
MUST_CHECK NEVER_NULL Error *suggestion_append_choices(const Suggestion *suggestion, Error *err);
