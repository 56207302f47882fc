#include "nightly/timestamp.h"

#include <ctype.h>
#include <time.h>

int64_t timestamp_now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

const char *timestamp_format(Arena *arena, int64_t time_ms, const char *format) {
  time_t seconds = time_ms / 1000;
  struct tm parts = {0};
  char text[64];
  gmtime_r(&seconds, &parts);
  return arena_strndup(arena, text, strftime(text, sizeof text, format, &parts));
}

const char *timestamp_text(Arena *arena, int64_t time_ms) {
  return arena_printf(arena, "%s.%03dZ", timestamp_format(arena, time_ms, "%FT%T"),
                      (int)(time_ms % 1000));
}

bool timestamp_parse(const char *text, int64_t *out_time_ms) {
  struct tm parts = {0};
  int64_t fraction_ms = 0;
  if (!(text = strptime(text, "%FT%T", &parts) ?: strptime(text, "%F %T", &parts))) return false;
  if (*text == '.')
    for (int unit_ms = 100; isdigit((uint8_t)*++text); unit_ms /= 10)
      fraction_ms += (*text - '0') * unit_ms;
  if (!(text = strptime(text, "%z", &parts)) || *text) return false;
  long offset_seconds = parts.tm_gmtoff;
  int64_t time_ms = (timegm(&parts) - offset_seconds) * 1000 + fraction_ms;
  if (time_ms > 0) *out_time_ms = time_ms;
  return time_ms > 0;
}
