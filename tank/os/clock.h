// A monotonic clock, for measuring durations.
#pragma once

#include <time.h>

static inline double clock_now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void clock_sleep_ms(double duration_ms);

// How long to wait after so many failures in a row. It doubles from `first_ms` up to `max_ms`, less
// a random part of up to half, so that clients which failed together do not all retry together.
double clock_back_off_ms(double first_ms, double max_ms, int failures);
