#include "nightly/figures.h"

#include <math.h>
#include <string.h>

#include "runner/measure.h"

const char *text_of_time(Arena *arena, double time_ms) {
  if (isnan(time_ms)) return "";
  if (time_ms >= 1e4) return arena_printf(arena, "%.1f s", time_ms / 1e3);
  int decimals = time_ms >= 100 ? 0 : time_ms >= 10 ? 1 : time_ms >= 1 ? 2 : 3;
  return arena_printf(arena, "%.*f ms", decimals, time_ms);
}

const char *text_of_times(Arena *arena, const Result *result) {
  Measures measures = measures_of_result(result);
  const char *text = "";
  FOR_EACH_TIME (measure)
    if (measure_is_followed(&measures, measure))
      text = arena_printf(arena, "%s%s%s%s", text, *text ? ", " : "",
                          text_of_time(arena, measures.of[measure]), measure_suffix(measure));
  return text;
}

const char *text_of_error(Arena *arena, double error) {
  return isnan(error) ? "" : error == 0 ? "0" : arena_printf(arena, "%.1e", error);
}

const char *text_of_share(Arena *arena, double share) {
  if (isnan(share)) return "";
  if (share >= 10) return arena_printf(arena, share < 1e6 ? "%.0f times" : "%.1e times", share);
  return arena_printf(arena, "%.*g%%", share < 0.1 ? 2 : 3, 100 * share);
}

const char *text_of_fact(Arena *arena, const char *value) {
  enum { PREFIX = sizeof "sha256:" - 1, DIGITS = 12 };
  if (!value || !*value) return "none";
  return strncmp(value, "sha256:", PREFIX) == 0
             ? arena_printf(arena, "%.*s", DIGITS, value + PREFIX)
             : value;
}
