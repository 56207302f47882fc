#include "runner/measure.h"

#include <math.h>

static const struct {
  const char *key;
  const char *title;
  const char *suffix;
} names[MEASURE_COUNT] = {
    [MEASURE_STATUS] = {"status", "Status", ""},
    [MEASURE_MEDIAN] = {"median_ms", "Time", ""},
    [MEASURE_PROMPT] = {"prompt_ms", "Time of the prompt", " for the prompt"},
    [MEASURE_TOKEN] = {"token_ms", "Time per token", " a token"},
    [MEASURE_ERROR] = {"max_abs_error", "Largest error", ""},
};

const char *measure_choice(int value) { return value < MEASURE_COUNT ? names[value].key : NULL; }
const char *measure_title(Measure measure) { return names[measure].title; }
const char *measure_suffix(Measure measure) { return names[measure].suffix; }

Measures measures_of_result(const Result *result) {
  return (Measures){{
      [MEASURE_STATUS] = NAN,
      [MEASURE_MEDIAN] = result->median_ms,
      [MEASURE_PROMPT] = result->prompt_ms,
      [MEASURE_TOKEN] = result->token_ms,
      [MEASURE_ERROR] = result->max_abs_error,
  }};
}

bool measure_is_followed(const Measures *measures, Measure measure) {
  if (measure == MEASURE_MEDIAN && isfinite(measures->of[MEASURE_PROMPT])) return false;
  return isfinite(measures->of[measure]);
}

Measure measures_main_time(const Measures *measures) {
  if (isfinite(measures->of[MEASURE_TOKEN])) return MEASURE_TOKEN;
  return isfinite(measures->of[MEASURE_PROMPT]) ? MEASURE_PROMPT : MEASURE_MEDIAN;
}
