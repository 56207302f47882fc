// The things about a case that each have a history of their own.
#pragma once

#include "runner/run.h"

typedef enum {
  MEASURE_STATUS,  // The rest are numbers.
  MEASURE_MEDIAN,
  MEASURE_PROMPT,
  MEASURE_TOKEN,
  MEASURE_ERROR,
} Measure;
enum { MEASURE_COUNT = MEASURE_ERROR + 1 };

#define FOR_EACH_TIME(measure) \
  for (Measure measure = MEASURE_MEDIAN; (measure) <= MEASURE_TOKEN; (measure)++)
#define FOR_EACH_NUMBER(measure) \
  for (Measure measure = MEASURE_MEDIAN; (measure) <= MEASURE_ERROR; (measure)++)

// A result's numbers, by Measure. NaN where it has none.
typedef struct {
  double of[MEASURE_COUNT];
} Measures;

Measures measures_of_result(const Result *result);

// Whether that number is followed from night to night. The time of a case of steps is followed in
// its two parts, and not as a whole too, which would report each slowdown twice.
bool measure_is_followed(const Measures *measures, Measure measure);

// The one time that stands for a result where there is no room for two.
Measure measures_main_time(const Measures *measures);

const char *measure_choice(int value);       // Its key in a result: "token_ms".
const char *measure_title(Measure measure);  // "Time per token".

// What follows a time, to say which it is: " a token", or "".
const char *measure_suffix(Measure measure);
