// For math=builtin: the driver's own functions, wherever Vulkan bounds their error. It promises
// nothing for NaN, infinities and denormals, nor where a step of the formula that defines a function
// may overflow or have no value. Such arguments go to the library's function.
//
// tank/interpret/builtin.c has the errors that the results may have.

// By its bits, so that it is false for NaN on any driver.
bool tank_is_within(float x, float low, float high) {
  return !any(bvec2(tank_precedes(x, low), tank_precedes(high, x)));
}

bool tank_is_positive_normal(float x) { return uint(floatBitsToInt(x) - 0x00800000) < 0x7f000000u; }

// ---- Exponentials, logarithms and powers

float tank_builtin_exp(float x) { return tank_is_within(x, -87, 88) ? exp(x) : tank_exp(x); }

float tank_builtin_exp2(float x) { return tank_is_within(x, -125, 127) ? exp2(x) : tank_exp2(x); }

float tank_builtin_log(float x) { return tank_is_positive_normal(x) ? log(x) : tank_log(x); }

float tank_builtin_log2(float x) { return tank_is_positive_normal(x) ? log2(x) : tank_log2(x); }

float tank_builtin_sqrt(float x) { return tank_is_positive_normal(x) ? sqrt(x) : tank_sqrt(x); }

float tank_builtin_rsqrt(float x) {
  return tank_is_positive_normal(x) ? inversesqrt(x) : tank_divide(1.0, tank_sqrt(x));
}

// A larger y would magnify the error of log2(x) until no digit was left.
float tank_builtin_pow(float x, float y) {
  bool is_bounded = tank_is_positive_normal(x) && tank_is_within(y, -1024, 1024) && abs(y * tank_log2(x)) <= 120;
  return is_bounded ? pow(x, y) : tank_pow(x, y);
}

// GLSL has no erf, so GELU reaches the driver through the exponential that erf is made of.
float tank_builtin_erf(float x) {
  if (!tank_is_within(tank_abs(x), 1.0 / 1024, 4)) return tank_erf(x);
  precise float size = 1 - exp(tank_log_erfc(abs(x)));
  return tank_copy_sign(size, x);
}

// ---- Hyperbolic functions

float tank_builtin_sinh(float x) { return tank_is_within(x, -87, 87) ? sinh(x) : tank_sinh(x); }

float tank_builtin_cosh(float x) { return tank_is_within(x, -87, 87) ? cosh(x) : tank_cosh(x); }

// The formula may be rearranged to have e^(2 x), which must be a divisor that Vulkan allows.
float tank_builtin_tanh(float x) { return tank_is_within(x, -43, 43) ? tanh(x) : tank_tanh(x); }

// Further below zero, x + sqrt(x^2 + 1) cancels.
float tank_builtin_asinh(float x) { return tank_is_within(x, -8, 1e18) ? asinh(x) : tank_asinh(x); }

float tank_builtin_acosh(float x) { return tank_is_within(x, 1.0000001, 1e18) ? acosh(x) : tank_acosh(x); }

bool tank_is_below_one(float x) { return tank_precedes(tank_abs(x), 1.0); }

float tank_builtin_atanh(float x) { return tank_is_below_one(x) ? atanh(x) : tank_atanh(x); }

// ---- Trigonometric functions

// A finite x less whole turns, in [-pi, pi] and within 2^-20.
float tank_within_a_turn(float x) {
  const float pi = 3.1415925;
  if (abs(x) <= pi) return x;
  int quarters;
  precise float rest = tank_reduce_angle(abs(x), quarters);
  precise float angle = (quarters - (quarters + rest > 2 ? 4 : 0) + rest) * 1.57079633;
  return clamp(x < 0 ? -angle : angle, -pi, pi);
}

bool tank_is_finite(float x) { return tank_precedes(tank_abs(x), tank_float_infinity()); }

float tank_builtin_sin(float x) { return tank_is_finite(x) ? sin(tank_within_a_turn(x)) : tank_float_nan(); }

float tank_builtin_cos(float x) { return tank_is_finite(x) ? cos(tank_within_a_turn(x)) : tank_float_nan(); }

// Near a pole, the error that the cosine may have is as large as the cosine.
float tank_builtin_tan(float x) {
  float angle = tank_within_a_turn(x);
  return tank_is_finite(x) && abs(abs(angle) - 1.57079633) > 1.0 / 64 ? tan(angle) : tank_tan(x);
}

// A side for which no quotient or square in atan2 leaves the normal range.
bool tank_is_moderate(float x) { return tank_is_within(tank_abs(x), 1e-18, 1e18); }

float tank_builtin_asin(float x) {
  return tank_is_moderate(x) && tank_is_below_one(x) ? asin(x) : tank_atan2(x, tank_cathetus(x));
}

float tank_builtin_acos(float x) {
  return tank_is_moderate(x) && tank_is_below_one(x) ? acos(x) : tank_atan2(tank_cathetus(x), x);
}

float tank_builtin_atan(float x) { return tank_is_moderate(x) ? atan(x) : tank_atan2(x, 1.0); }

float tank_builtin_atan2(float y, float x) {
  return tank_is_moderate(y) && tank_is_moderate(x) ? atan(y, x) : tank_atan2(y, x);
}
