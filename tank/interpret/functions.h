// The functions of the math dialect that tank/base/portable_math.h lacks, or computes too slowly
// for whole models. Like those, they give the same bits on every processor.
#pragma once

#include <math.h>

#include "tank/interpret/scalar.h"

double function_acos(double x);
double function_acosh(double x);
double function_asin(double x);
double function_asinh(double x);
double function_cbrt(double x);
double function_erf(double x);
double function_erfc(double x);
double function_exp2(double x);
double function_log2(double x);

// 2^n for a whole n from -1022 to 1023.
static inline double function_scale(double n) {
  return (Word){.i = (int64_t)((uint64_t)(Word){.f = n + (0x1p52 + 1023)}.i << 52)}.f;
}

// Computes e^x as 2^n e^r, where r is small. It has no branch, so a loop over it vectorises.
static inline double function_exp(double x) {
  double clamped = x < -750 ? -750 : x > 750 ? 750 : x;
  double n = clamped * M_LOG2E + 0x1.8p52 - 0x1.8p52, half = n / 2 + 0x1.8p52 - 0x1.8p52;
  double r = clamped - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  double series = 1.0 / 6227020800;
#pragma GCC unroll 13
  for (int64_t k = 13, factorial = 6227020800; k > 0; k--) {
    factorial /= k;
    series = series * r + 1.0 / (double)factorial;
  }
  return series * function_scale(half) * function_scale(n - half);
}
