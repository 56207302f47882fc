// Dates, as milliseconds since 1970.
#pragma once

#include "tank/base/arena.h"

#define HOUR_MS INT64_C(3600000)
#define DAY_MS (24 * HOUR_MS)

int64_t timestamp_now_ms(void);

// "2026-12-25T03:00:00.000Z".
const char *timestamp_text(Arena *arena, int64_t time_ms);

// In UTC, by one of strftime's formats.
const char *timestamp_format(Arena *arena, int64_t time_ms, const char *format);

// Takes RFC 3339, from 1970 on.
bool timestamp_parse(const char *text, int64_t *out_time_ms);
