// The root mean square of a stream of numbers, however large or small their squares are.
#pragma once

#include <math.h>
#include <stddef.h>

typedef struct {
  double largest;
  double squares;  // Their sum, in units of the largest.
  size_t count;
} Rms;

static inline void rms_add(Rms *rms, double value) {
  double size = fabs(value);
  rms->count++;
  if (size > rms->largest) {
    rms->squares = 1 + rms->squares * (rms->largest / size) * (rms->largest / size);
    rms->largest = size;
  } else if (size > 0 && size < INFINITY) {
    rms->squares += (size / rms->largest) * (size / rms->largest);
  }
}

static inline double rms_value(const Rms *rms) {
  return rms->count ? rms->largest * sqrt(rms->squares / (double)rms->count) : 0;
}
