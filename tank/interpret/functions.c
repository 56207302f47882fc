#include "tank/interpret/functions.h"

#include <pthread.h>

#include "tank/base/portable_math.h"

double function_asin(double x) { return portable_atan2(x, sqrt((1 - x) * (1 + x))); }
double function_acos(double x) { return portable_atan2(sqrt((1 - x) * (1 + x)), x); }

double function_asinh(double x) {
  double size = fabs(x);
  return copysign(size > 1e150 ? portable_log(size) + M_LN2
                               : portable_log1p(size + size * size / (1 + sqrt(1 + size * size))),
                  x);
}

double function_acosh(double x) {
  if (x > 1e150) return portable_log(x) + M_LN2;
  return x < 1 ? NAN : portable_log1p(x - 1 + sqrt((x - 1) * (x + 1)));
}

// One step of Newton's method makes the cubes of whole numbers come out whole.
double function_cbrt(double x) {
  if (x == 0 || !isfinite(x)) return x;
  double root = copysign(portable_pow(fabs(x), 1.0 / 3), x);
  return root - (root - x / (root * root)) / 3;
}

// Far from zero, 1 - erf(x) has no digits left, and Laplace's continued fraction takes over. This
// differs from portable_erfc in the last bits, and artifacts' digests depend on those.
double function_erfc(double x) {
  if (!(x > 1.5)) return 1 - portable_erf(x);
  double fraction = x;
  for (int k = 120; k > 0; k--) fraction = x + k / (2 * fraction);
  return portable_exp(-x * x) * M_2_SQRTPI / (2 * fraction);
}

double function_exp2(double x) {
  double whole = rint(fmax(-2000, fmin(x, 2000)));
  return ldexp(portable_exp((x - whole) * M_LN2), (int)whole);
}

double function_log2(double x) {
  int exponent = 0;
  if (x > 2 || x < 0.5) x = frexp(x, &exponent);
  return exponent + portable_log(x) / M_LN2;
}

// erf and its slope at each multiple of 1 / ERF_STEPS. From ERF_END on, erf is 1.
enum { ERF_STEPS = 128, ERF_END = 6 };
static struct {
  double value, slope;
} erf_table[ERF_STEPS * ERF_END + 1];

static void tabulate_erf(void) {
  for (int i = 0; i <= ERF_STEPS * ERF_END; i++) {
    double x = (double)i / ERF_STEPS;
    erf_table[i].value = portable_erf(x);
    erf_table[i].slope = M_2_SQRTPI * portable_exp(-x * x);
  }
}

// The Taylor series about the nearest entry. Its coefficients are Hermite's polynomials.
double function_erf(double x) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, tabulate_erf);
  if (!(fabs(x) < ERF_END)) return portable_erf(x);
  int entry = ((int)(fabs(x) * 2 * ERF_STEPS) + 1) / 2;
  double at = entry * (1.0 / ERF_STEPS), h = fabs(x) - at, square = at * at;
  double tail = (4 * square * (square - 3) + 3) * (1.0 / 30) -
                h * at * (4 * square * (square - 5) + 15) * (1.0 / 90);
  double series =
      1 +
      h * (h * ((2 * square - 1) * (1.0 / 3) + h * (at * (3 - 2 * square) * (1.0 / 6) + h * tail)) -
           at);
  return copysign(erf_table[entry].value + erf_table[entry].slope * h * series, x);
}
