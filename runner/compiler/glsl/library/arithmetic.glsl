// Arithmetic that IEEE 754 defines exactly, and Vulkan does not. A driver's quotient may be 2.5
// units in the last place off, its square root more, and its fma may round twice. In f64 the first
// two may have only f32's precision.

// ---- Sums and products with their rounding errors, as (rounded, error)

real2 tank_sum(real a, real b) {
  precise real sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
  return real2(sum, error);
}

// The leading half of the digits of x. f64 has an odd number, so it is rounded: the sign of the rest
// then stands for one.
float tank_upper_half(float x) { return intBitsToFloat(floatBitsToInt(x) & -1 << 12); }

double tank_upper_half(double x) {
  uint carry, low = uaddCarry(uint(tank_words(x).x), 1u << 26, carry);
  return tank_of_words(ivec2(low & ~0u << 27, tank_words(x).y + int(carry)));
}

real2 tank_product(real a, real b) {
  precise real a1 = tank_upper_half(a), a2 = a - a1, b1 = tank_upper_half(b), b2 = b - b1;
  precise real product = a * b, error = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
  return real2(product, error);
}

// c - a b, for a c that is near that product.
real tank_remainder(real c, real a, real b) {
  real2 product = tank_product(a, b);
  precise real rest = c - product.x - product.y;
  return rest;
}

real tank_fma(real a, real b, real c) {
  real2 product = tank_product(a, b), sum = tank_sum(product.x, c);
  precise real error = sum.y + product.y, result = error == 0 ? sum.x : sum.x + error;
  return isnan(result) || isinf(result) ? fma(a, b, c) : result;
}

// Four steps of Horner's rule.
real tank_horner(real sum, real x, real a, real b, real c, real d) {
  return fma(fma(fma(fma(sum, x, a), x, b), x, c), x, d);
}

// ---- Division

// 1 / x within a few units in the last place, for an x far from the ends of the range.
float tank_reciprocal(float x) { return 1 / x; }

double tank_reciprocal(double x) {
  precise double rough = 1 / x, better = rough + rough * (1 - x * rough);
  precise double best = better + better * (1 - x * better);
  return best;
}

// a / b, for both in [1, 2). The remainder of the driver's guess is small, so its low word is all
// of it.
float tank_quotient(float a, float b) {
  bool is_below = a < b;
  float inverse = 1 / b, guess = clamp(mix(a, a + a, is_below) * inverse, 1, 2);
  int digits = floatBitsToInt(guess) - 0x3f000000, divisor = floatBitsToInt(b) - 0x3f000000;
  int rest = (floatBitsToInt(a) << 23 + int(is_below)) - digits * divisor;
  int steps = tank_small_int(floor(float(rest) * (inverse * (1.0 / 8388608.0))));
  digits += steps + int(2 * (rest - steps * divisor) > divisor);
  return intBitsToFloat(digits + mix(0x3f000000, 0x3e800000, is_below));
}

// The exact remainder of a guess gives a better one, and then tells whether that is the nearest.
double tank_quotient(double a, double b) {
  precise double inverse = tank_reciprocal(b), guess = a * inverse;
  guess += tank_remainder(a, guess, b) * inverse;
  double rest = tank_remainder(a, guess, b), unit = tank_double_two_to(a < b ? -53 : -52);
  return guess + (2 * abs(rest) > b * unit ? sign(rest) * unit : 0);
}

real tank_divide(real x, real y) {
  int up, down;
  real a = tank_mantissa(x, up), b = tank_mantissa(y, down);
  real size = tank_scale(tank_quotient(a, b), up - down);
  bool vanishes = any(bvec2(tank_is_zero(x), isinf(y))), explodes = any(bvec2(isinf(x), tank_is_zero(y)));
  size = mix(mix(size, real(0), vanishes), tank_real_infinity(), explodes);
  real quotient = tank_with_top(size, tank_top(size) | (tank_top(x) ^ tank_top(y)) & 1 << 31);
  return mix(quotient, tank_real_nan(), any(bvec3(isnan(x), isnan(y), vanishes && explodes)));
}

// A power of two that moves x away from the ends of the range. Scaled alike, a dividend leaves the
// range only if its quotient does.
float tank_balance(float x) { return tank_float_two_to(abs(x) > 1e20 ? -32 : abs(x) < 1e-20 ? 32 : 0); }

// part / total within two units in the last place. It is exactly 1 if part == total, and at most
// 1 for a smaller part.
float tank_share(float part, float total, float inverse) {
  precise float share = part * inverse;
  return mix(share, 1, all(bvec2(part == total, !isnan(share))));
}

// Long division of the mantissas, which is exact.
real tank_fmod(real x, real y) {
  if (isnan(x) || isnan(y) || isinf(x) || tank_is_zero(y)) return tank_real_nan();
  if (tank_precedes(tank_abs(x), tank_abs(y))) return x;
  int place, last;
  precise real rest = tank_mantissa(x, place), divisor = tank_mantissa(y, last);
  for (; place > last; place--) rest = 2 * mix(rest, rest - divisor, rest >= divisor);
  rest = mix(rest, rest - divisor, rest >= divisor);
  return tank_copy_sign(tank_scale(rest, last), x);
}

// ---- Square roots

// The root of an m in [1, 4), mended as a quotient is.
float tank_root(float m) {
  float guess = clamp(sqrt(m), 1, 2);
  int digits = floatBitsToInt(guess) - 0x3f000000, square = floatBitsToInt(m) << 23 + int(m >= 2);
  digits += tank_small_int(floor(float(square - digits * digits) / (guess * 16777216.0)));
  return intBitsToFloat(digits + int(square - digits * digits > digits) + 0x3f000000);
}

double tank_root(double m) {
  precise double rough = sqrt(m), guess = 0.5 * (rough + m * tank_reciprocal(rough));
  guess += tank_remainder(m, guess, guess) * (0.5 * tank_reciprocal(guess));
  double rest = tank_remainder(m, guess, guess), unit = tank_double_two_to(-52);
  return guess + (rest > guess * unit ? unit : rest <= -guess * unit ? -unit : 0);
}

real tank_sqrt(real x) {
  int exponent;
  real m = tank_mantissa(x, exponent);
  real root = tank_root(mix(m, m + m, (exponent & 1) != 0)) * tank_real_two_to(exponent >> 1);
  root = mix(mix(root, x, isinf(x)), tank_real_nan(), any(bvec2(isnan(x), tank_is_negative(x))));
  return mix(root, x, tank_is_zero(x));
}

// ---- The driver's own functions, but for a denormal, of which they may make 0

real tank_magnitude(real x) { return mix(abs(x), tank_abs(x), tank_is_tiny(x)); }

real tank_floor(real x) { return mix(floor(x), real(-1), tank_is_tiny(x) && tank_less(x, real(0))); }

real tank_ceil(real x) { return tank_negate(tank_floor(tank_negate(x))); }

real tank_round(real x) {
  precise real whole = tank_trunc(x), rounded = abs(x - whole) >= 0.5 ? whole + sign(x) : whole;
  return rounded;
}

// lavapipe's own roundEven() has the faults of its trunc().
real tank_round_even(real x) {
  precise real whole = floor(tank_abs(x)), rest = tank_abs(x) - whole, half_of_it = 0.5 * whole;
  bool goes_up = rest > 0.5 || (rest == 0.5 && half_of_it != floor(half_of_it));
  return tank_copy_sign(whole + real(goes_up), x);
}
