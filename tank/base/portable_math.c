// Each function reduces its argument and sums a Taylor series.
#include "tank/base/portable_math.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// The high parts end in zeros, so that their products with small whole numbers are exact.
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const double HALF_PI[] = {0x1.921fb5p+0, 0x1.110b46p-26, 0x1.1a62633145c07p-54};

// To the nearest whole number, for |x| < 2^51.
static double nearest(double x) { return x + 0x1.8p52 - 0x1.8p52; }

// e^r - 1 for |r| <= ln(2) / 2, grouped so that the multiplications need not wait for each other.
static double expm1_small(double r) {
  double r2 = r * r, r4 = r2 * r2;
  double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  double high =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return r + r2 * (low + r4 * (middle + r4 * high));
}

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + 1023) << 52;
  return *(double *)memcpy(&(double){0}, &bits, sizeof bits);
}

double portable_exp(double x) {
  if (!(fabs(x) < 750)) return x < 0 ? 0 : x * INFINITY;
  double n = nearest(x * M_LOG2E);
  int half = (int)n / 2;
  return (1 + expm1_small(x - n * LN2_HIGH - n * LN2_LOW)) * power_of_two(half) *
         power_of_two((int)n - half);
}

double portable_expm1(double x) {
  return fabs(x) <= M_LN2 / 2 ? copysign(expm1_small(x), x) : portable_exp(x) - 1;
}

// log(1 + f) for 1 + f between sqrt(1/2) and sqrt(2), as 2 atanh(f / (2 + f)).
static double log1p_small(double f) {
  double s = f / (2 + f), sum = 0;
  for (int k = 21; k > 1; k -= 2) sum = (sum + 1.0 / k) * (s * s);
  return 2 * s + 2 * s * sum;
}

double portable_log(double x) {
  if (!(x > 0) || isinf(x)) return x == 0 ? -INFINITY : x < 0 ? NAN : x;
  int exponent;
  double fraction = frexp(x, &exponent);
  if (fraction < M_SQRT1_2) {
    fraction *= 2;
    exponent--;
  }
  return exponent * LN2_HIGH + (log1p_small(fraction - 1) + exponent * LN2_LOW);
}

double portable_log1p(double x) { return fabs(x) < 0.25 ? log1p_small(x) : portable_log(1 + x); }

double portable_pow(double x, double y) {
  bool is_whole = y == floor(y);
  if (is_whole && fabs(y) <= 64) {
    double power = 1;
    for (int bits = (int)fabs(y); bits; bits >>= 1, x *= x)
      if (bits & 1) power *= x;
    return y < 0 ? 1 / power : power;
  }
  if (x < 0 && isfinite(x) && !is_whole) return NAN;
  double magnitude = fabs(x) == 1 ? 1 : portable_exp(y * portable_log(fabs(x)));
  return signbit(x) && fabs(fmod(y, 2)) == 1 ? -magnitude : magnitude;
}

// 64 bits of 2/pi, from the one that is worth 2^-first on.
static uint64_t two_over_pi(int first) {
  static const uint64_t words[] = {0,
                                   0xA2F9836E4E441529,
                                   0xFC2757D1F534DDC0,
                                   0xDB6295993C439041,
                                   0xFE5163ABDEBBC561,
                                   0xB7246E3A424DD2E0,
                                   0x06492EEA09D1921C,
                                   0xFE1DEB1CB129A73E,
                                   0xE88235F52EBB4484,
                                   0xE99C7026B45F7E41,
                                   0x3991D639835339F4,
                                   0x9C845F8BBDF9283B,
                                   0x1FF897FFDE05980F,
                                   0xEF2F118B5A0A6D1F,
                                   0x6D367ECF27CB09B7,
                                   0x4F463F669E5FEA2D,
                                   0x7527BAC7EBE5F17B,
                                   0x3D0739F78A5292EA,
                                   0x6BFB5FB11F8D5D08,
                                   0x56033046FC7B6BAB};
  int word = (first + 63) / 64, shift = (first + 63) % 64;
  return words[word] << shift | words[word + 1] >> 1 >> (63 - shift);
}

// An angle as whole quarter turns, and a rest of at most pi/4.
typedef struct {
  int quarter_turns;
  double rest;
} Angle;

// Payne and Hanek's reduction. The bits of 2/pi that would only add whole turns are left out of the
// product, which then has two bits before its point and 126 after it.
static Angle reduce_large(double x) {
  int exponent;
  unsigned __int128 digits = (uint64_t)ldexp(frexp(fabs(x), &exponent), 53);
  int first = exponent - 54;
  unsigned __int128 product = (digits * two_over_pi(first) << 64) +
                              digits * two_over_pi(first + 64) +
                              (digits * two_over_pi(first + 128) >> 64);
  int turns = (int)((product >> 125) + 1) / 2;
  double rest = (double)(__int128)(product << 2) * 0x1p-128 * M_PI_2;
  return x < 0 ? (Angle){-turns, -rest} : (Angle){turns, rest};
}

static Angle reduce(double x) {
  if (fabs(x) > 1e8) return reduce_large(x);
  double n = nearest(x * M_2_PI);
  return (Angle){(int)n, x - n * HALF_PI[0] - n * HALF_PI[1] - n * HALF_PI[2]};
}

// sin(x + quarter_turns * pi/2).
static double sine(double x, int quarter_turns) {
  if (!isfinite(x)) return NAN;
  Angle angle = reduce(x);
  int quadrant = (angle.quarter_turns + quarter_turns) & 3, odd = quadrant & 1;
  double r = angle.rest;
  double sum = 1;
  for (int k = 18 - odd; k > 0; k -= 2) sum = 1 - sum * (r * r) / (k * (k + 1));
  if (!odd) sum *= r;
  return quadrant & 2 ? -sum : sum;
}

double portable_sin(double x) { return sine(x, 0); }
double portable_cos(double x) { return sine(x, 1); }

// For t between 0 and 1. Halving the angle three times makes the series short.
static double arctangent(double t) {
  for (int i = 0; i < 3; i++) t /= 1 + sqrt(1 + t * t);
  double sum = 0;
  for (int k = 17; k > 0; k -= 2) sum = 1.0 / k - sum * (t * t);
  return 8 * t * sum;
}

double portable_atan2(double y, double x) {
  double a = fabs(x), b = fabs(y);
  double angle = a == b  ? (a == 0 ? 0 : M_PI_4)
                 : b < a ? arctangent(b / a)
                         : M_PI_2 - arctangent(a / b);
  return copysign(signbit(x) ? M_PI - angle : angle, y);
}

double portable_tanh(double x) {
  double t = portable_expm1(-2 * fabs(x));
  return copysign(-t / (t + 2), x);
}

// 2/sqrt(pi) e^(-x^2) (x + 2x^3/3 + 4x^5/15 + ...), whose terms all have one sign.
double portable_erf(double x) {
  if (!(fabs(x) < 6)) return isnan(x) ? x : copysign(1, x);
  double ratio = 2 * x * x, term = 1, sum = 1;
  for (int k = 3; term > 0x1p-54 * sum; k += 4) {
    double first = term * (ratio / k);
    term *= ratio * ratio / (k * (k + 2));
    sum += first + term;
  }
  double magnitude = M_2_SQRTPI * fabs(x) * sum * portable_exp(-x * x);
  return copysign(magnitude < 1 ? magnitude : 1, x);
}

// Far from 0, where 1 - erf(x) would cancel, it is Laplace's continued fraction.
double portable_erfc(double x) {
  if (!(x > 1)) return 1 - portable_erf(x);
  if (x > 28) return 0;
  double fraction = x;
  for (int k = 12 + (int)(200 / (x * x)); k > 0; k--) fraction = x + 0.5 * k / fraction;
  double high = (float)x;  // Its square is exact.
  return M_2_SQRTPI / 2 / fraction * portable_exp((high - x) * (high + x)) *
         portable_exp(-high * high);
}
