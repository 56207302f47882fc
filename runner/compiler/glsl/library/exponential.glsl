// Exponentials, logarithms, powers, and the functions that are made of them. Unless a comment says
// otherwise, a polynomial is a Chebyshev fit over the range that it is given.

// ---- Exponentials

// (e^r - 1 - r) / r^2, for |r| up to ln(2) / 2.
float tank_exp_tail(float r) {
  return fma(fma(fma(fma(0.0013926376, r, 0.00836333308), r, 0.0416665535), r, 0.166665761), r, 0.5);
}

double tank_exp_tail(double r) {
  double p = fma(fma(2.091488256348507e-09lf, r, 2.5105490906986696e-08lf), r, 2.7557273171941026e-07lf);
  p = tank_horner(p, r, 2.7557254740405416e-06lf, 2.4801587325920163e-05lf, 0.00019841269875342141lf, 0.0013888888888883642lf);
  return tank_horner(p, r, 0.0083333333333259849lf, 0.041666666666666671lf, 0.16666666666666671lf, 0.5lf);
}

// The p for which e^(x + extra) = (1 + p) 2^n, for |x| up to BIAS and a small `extra`. The first
// part of ln(2) has few enough bits for its product to be exact.
real tank_exp_parts(real x, real extra, out int n) {
  real steps = roundEven(x * 1.44269504);
  precise real r = x - steps * 0.693359375 + (steps * real(2.1219444005469057e-4lf) + extra);
  n = tank_small_int(float(steps));
  return fma(tank_exp_tail(r), r * r, r);
}

// e^(x + extra) 2^shift.
real tank_exp_scaled(real x, real extra, int shift) {
  int n;
  real m = 1 + tank_exp_parts(clamp(x, -BIAS, BIAS), extra, n);
  return mix(tank_scale(m, n + shift), x, isnan(x));
}

real tank_exp(real x) { return tank_exp_scaled(x, real(0), 0); }

real tank_exp2(real x) {
  precise real bounded = clamp(x, -2 * BIAS, 2 * BIAS), n = roundEven(bounded), rest = bounded - n;
  real power = tank_exp_scaled(rest * real(0.69314718055994531lf), real(0), tank_small_int(float(n)));
  return isnan(x) ? x : power;
}

// e^x - 1, for an x from -40 to just past where that overflows. 2^n itself may not be finite.
real tank_growth(real x) {
  int n;
  precise real p = tank_exp_parts(x, real(0), n), half_scale = tank_real_two_to(n - 1);
  precise real grown = 2 * (half_scale * p + (half_scale - 0.5));
  return grown;
}

// For a function that is x near zero and keeps NaN: `value`, or else x with its sign and its bits.
real tank_or_itself(real x, real value) { return mix(value, x, any(bvec2(abs(x) < 1e-18, isnan(x)))); }

real tank_expm1(real x) { return tank_or_itself(x, tank_growth(clamp(x, -40, (BIAS + 1.4) * 0.693147))); }

// ---- Logarithms. They are found to more digits than the type has, so that the result is nearly
// always the nearest, and exact where it can be: floor(log10(1000)) is 3.

// (2 atanh(s) - 2 s) / s^3, for z = s^2 up to 0.0295.
float tank_log_tail(float z) { return fma(fma(fma(0.233329128, z, 0.285507308), z, 0.400001226), z, 0.666666666); }

double tank_log_tail(double z) {
  double p = tank_horner(0, z, 0.13089629160674623lf, 0.13268485680654427lf, 0.15386250447940189lf, 0.18181795442371984lf);
  return tank_horner(p, z, 0.2222222239356661lf, 0.28571428570795432lf, 0.4000000000000089lf, 0.66666666666666663lf);
}

// ln |x| as a sum of two, for a finite x that is not zero. With x = (1 + f) 2^n and s = f / (2 + f),
// that is n ln(2) + 2 atanh(s).
real2 tank_log_pair(real x) {
  int exponent;
  real m = tank_mantissa(x, exponent);
  bool is_high = m > 1.41421356;
  precise real n = exponent + int(is_high), f = mix(m, 0.5 * m, is_high) - 1;
  precise real inverse = tank_reciprocal(2 + f), s = f * inverse, z = s * s;
  real2 head = tank_sum(n * 0.693359375, 2 * s);
  precise real near = f - 2 * s, s_error = tank_remainder(near, s, f) * inverse;
  precise real rest = 2 * s_error * (1 + z) + s * z * tank_log_tail(z) - n * real(2.1219444005469057e-4lf);
  return tank_sum(head.x, head.y + rest);
}

// `logarithm`, unless x is one that has no finite logarithm.
real tank_log_or_limit(real x, real logarithm) {
  real finite = mix(mix(logarithm, x, isinf(x) || isnan(x)), tank_real_nan(), tank_is_negative(x));
  return mix(finite, tank_negate(tank_real_infinity()), tank_is_zero(x));
}

real tank_log(real x) { return tank_log_or_limit(x, tank_log_pair(x).x); }

// ln(x) times a constant, which is given as an exact part and a small one.
real tank_log_times(real x, real exact, real rest) {
  real2 logarithm = tank_log_pair(x), product = tank_product(logarithm.x, exact);
  precise real result = product.x + (product.y + logarithm.x * rest + logarithm.y * (exact + rest));
  return tank_log_or_limit(x, result);
}

real tank_log2(real x) { return tank_log_times(x, real(1.4423828125), real(3.1222838896340736e-4lf)); }

real tank_log10(real x) { return tank_log_times(x, real(0.434326171875), real(-3.1689971748172349e-5lf)); }

real tank_log1p(real x) {
  real2 sum = tank_sum(real(1), x), logarithm = tank_log_pair(sum.x);
  precise real result = logarithm.x + (logarithm.y + tank_divide(sum.y, sum.x));
  return tank_or_itself(x, tank_log_or_limit(sum.x, result));
}

// ---- Powers

// size^count by multiplying, or 0 if that rounds, or comes near the ends of the range.
real tank_exact_power(real size, int count) {
  real2 result = real2(1, 0), square = real2(size, 0);
  for (; count != 0; count >>= 1, square = tank_product(square.x, square.x)) {
    if ((count & 1) != 0) result = tank_product(result.x, square.x);
    if (square.y != 0 || result.y != 0) return 0;
  }
  return result.x > 1e-30 && result.x < 1e30 ? result.x : 0;
}

// size^y, for a size that is not negative and a y that is not zero.
real tank_positive_power(real size, real y) {
  if (y == 0.5) return tank_sqrt(size);
  real exact = y == tank_trunc(y) && abs(y) <= 64 && !isinf(size) ? tank_exact_power(size, int(abs(y))) : 0;
  if (exact != 0) return y < 0 ? tank_divide(real(1), exact) : exact;
  real2 logarithm = tank_log_pair(size), product = tank_product(y, tank_log_or_limit(size, logarithm.x));
  return tank_exp_scaled(product.x, abs(product.x) < BIAS ? product.y + y * logarithm.y : 0, 0);
}

real tank_pow(real x, real y) {
  if (tank_is_zero(y) || (!isnan(x) && x == 1)) return 1;
  y = tank_copy_sign(tank_is_tiny(y) ? real(1e-30) : y, y);  // As good, and never flushed.
  bool is_whole = y == tank_trunc(y), is_odd = is_whole && 0.5 * y != tank_trunc(0.5 * y);
  if (isnan(x) || isnan(y) || (tank_less(x, real(0)) && !isinf(x) && !is_whole)) return tank_real_nan();
  real size = x == -1 ? 1 : tank_positive_power(tank_abs(x), y);
  return tank_copy_sign(size, is_odd ? x : real(1));
}

// One step of Newton's method makes an exact root exact.
real tank_cbrt(real x) {
  int exponent;
  real m = tank_mantissa(x, exponent);
  int third = (exponent + 3000) / 3 - 1000;
  m *= tank_real_two_to(exponent - 3 * third);
  real guess = tank_exp(tank_log(m) * real(1.0lf / 3));
  real2 square = tank_product(guess, guess), cube = tank_product(square.x, guess);
  precise real root = guess - (cube.x - m + cube.y + square.y * guess) * tank_reciprocal(3 * square.x);
  return tank_copy_sign(tank_is_zero(x) || isinf(x) || isnan(x) ? x : root * tank_real_two_to(third), x);
}

// ---- Hyperbolic functions

real tank_tanh(real x) {
  precise real grown = tank_growth(2 * min(abs(x), 20)), total = grown + 2;
  real size = mix(min(grown * tank_reciprocal(total), 1), real(1), total == grown);
  return tank_copy_sign(tank_or_itself(x, size), x);
}

real tank_sinh(real x) {
  real grown = tank_growth(min(abs(x), 20));
  real size = abs(x) < 20 ? 0.5 * (grown + tank_divide(grown, grown + 1)) : tank_exp_scaled(abs(x), real(0), -1);
  return tank_copy_sign(tank_or_itself(x, size), x);
}

real tank_cosh(real x) {
  real rising = tank_exp_scaled(tank_abs(x), real(0), -1);
  return rising + tank_divide(real(0.25), rising);
}

real tank_asinh(real x) {
  real size = abs(x), square = size * size;
  size = size > 1e9 ? tank_log(size) + real(0.69314718055994531lf)
                    : tank_log1p(size + tank_divide(square, 1 + tank_sqrt(1 + square)));
  return tank_copy_sign(tank_or_itself(x, size), x);
}

real tank_acosh(real x) {
  if (isnan(x) || x < 1) return tank_real_nan();
  precise real excess = x - 1, rest = excess + tank_sqrt(excess * (x + 1));
  return x > 1e9 ? tank_log(x) + real(0.69314718055994531lf) : tank_log1p(rest);
}

real tank_atanh(real x) {
  real size = abs(x) > 1 ? tank_real_nan() : 0.5 * tank_log1p(tank_divide(2 * abs(x), 1 - abs(x)));
  return tank_copy_sign(tank_or_itself(x, size), x);
}

// ---- Error functions

// (1 + 2 x) e^(x^2) erfc(x), for u = (x - 4) / (x + 4) and x up to where erfc(x) vanishes.
float tank_erfc_scaled(float u) {
  u = min(u, 7.0 / 15);
  float p = fma(fma(0.000742842785, u, 0.0065980025), u, -0.0162923571);
  p = tank_horner(p, u, 0.0363834737, -0.0665093782, 0.0938634879, -0.10100143);
  return tank_horner(p, u, 0.068088399, 0.0153775926, -0.139620936, 1.23299513);
}

double tank_erfc_scaled(double u) {
  double p = fma(fma(-1.8206098680308682e-09lf, u, -1.3670989863347383e-08lf), u, -7.7154186144178302e-09lf);
  p = tank_horner(p, u, 1.1534943745754157e-07lf, 6.2707271571983109e-08lf, -8.3516196886968469e-07lf, 3.0135049944875397e-07lf);
  p = tank_horner(p, u, 5.7178872846321855e-06lf, -1.1224789135154701e-05lf, -2.4403169244974074e-05lf, 0.00015062224394830299lf);
  p = tank_horner(p, u, -0.00019925550755614952lf, -0.00075777334141333lf, 0.005031969755895426lf, -0.016197734059115006lf);
  p = tank_horner(p, u, 0.037167515562492863lf, -0.066330365811529388lf, 0.09373283499679412lf, -0.10103906603635213lf);
  return tank_horner(p, u, 0.068097054254737319lf, 0.015379652102620741lf, -0.13962111684056289lf, 1.2329951186255526lf);
}

// erfc(|x|).
real tank_erfc_tail(real x) {
  int n;
  real size = min(abs(x), 28), u = tank_divide(size - 4, size + 4);
  real2 square = tank_product(size, size);
  real decay = 1 + tank_exp_parts(max(-square.x, -BIAS), -square.y, n);
  return tank_scale(tank_divide(decay * tank_erfc_scaled(u), 1 + 2 * size), n);
}

// ln(erfc(x)) as x p(x), with p a weighted least-squares fit on [0, 4].
float tank_log_erfc(float size) {
  float p = 6.3253331e-06;
  p = fma(p, size, -9.14574729e-05);
  p = fma(p, size, 0.00054016488);
  p = fma(p, size, -0.00150039289);
  p = fma(p, size, -1.60395163e-06);
  p = fma(p, size, 0.0192364923);
  p = fma(p, size, -0.102798332);
  p = fma(p, size, -0.636617551);
  p = fma(p, size, -1.1283792);
  return size * p;
}

float tank_erf(float x) {
  return tank_copy_sign(mix(tank_growth(tank_log_erfc(min(abs(x), 4))), x, isnan(x)), x);
}

// Up to 1, the polynomial is erf(x) / x.
double tank_erf(double x) {
  double z = x * x, p = 5.9571761477489113e-11lf;
  p = tank_horner(p, z, -1.1372848856791674e-09lf, 1.4659775274047436e-08lf, -1.6350312701054695e-07lf, 1.6461000484121368e-06lf);
  p = tank_horner(p, z, -1.4925595266831182e-05lf, 0.0001205533111164271lf, -0.000854832698083379lf, 0.0052239776248180145lf);
  p = tank_horner(p, z, -0.026866170645076792lf, 0.11283791670954879lf, -0.37612638903183748lf, 1.1283791670955126lf);
  return tank_copy_sign(isnan(x) ? x : z < 1 ? x * p : 1 - tank_erfc_tail(x), x);
}

real tank_erfc(real x) { return isnan(x) ? x : x < 0.5 ? 1 - tank_erf(x) : tank_erfc_tail(x); }
