#include "tank/os/clock.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <sys/random.h>

void clock_sleep_ms(double duration_ms) {
  struct timespec left = {(time_t)(duration_ms / 1e3), (long)(fmod(duration_ms, 1e3) * 1e6)};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}

double clock_back_off_ms(double first_ms, double max_ms, int failures) {
  uint16_t chance;
  if (getrandom(&chance, sizeof chance, 0) < 0) chance = 0;
  return fmin(ldexp(first_ms, failures - 1), max_ms) * (1 - 0.5 * chance / UINT16_MAX);
}
