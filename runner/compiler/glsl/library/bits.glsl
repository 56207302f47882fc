// Floats, taken apart and put together by their bits. Any instruction on floats may take a denormal
// for zero, or give zero for one. These functions never do.

// OpBitcast. GLSL's own way to these words may flush, or needs shaderInt64.
spirv_instruction(id = 124) ivec2 tank_words(double x);

spirv_instruction(id = 124) double tank_of_words(ivec2 words);

int tank_bitcast_to_int(float x) { return floatBitsToInt(x); }

float tank_bitcast_to_float(int x) { return intBitsToFloat(x); }

int64_t tank_bitcast_to_int64_t(double x) { return doubleBitsToInt64(x); }

double tank_bitcast_to_double(int64_t x) { return int64BitsToDouble(x); }

// The word that has the sign, the exponent and TOP_BITS bits of the fraction.
int tank_top(float x) { return floatBitsToInt(x); }

int tank_top(double x) { return tank_words(x).y; }

float tank_with_top(float x, int top) { return intBitsToFloat(top); }

double tank_with_top(double x, int top) { return tank_of_words(ivec2(tank_words(x).x, top)); }

real tank_real_infinity() { return tank_with_top(real(0), 2 * BIAS + 1 << TOP_BITS); }

real tank_real_nan() { return tank_with_top(real(0), 4 * BIAS + 3 << TOP_BITS - 1); }

// ---- Signs

bool tank_is_negative(real x) { return tank_top(x) < 0; }

real tank_abs(real x) { return tank_with_top(x, tank_top(x) & 0x7fffffff); }

real tank_negate(real x) { return tank_with_top(x, tank_top(x) ^ 1 << 31); }

// Write tank_copy_sign(c ? x : y, x), and not c ? x : tank_copy_sign(y, x). On AVX-512, LLVM and so
// lavapipe may give the second form the wrong bits (llvm-project issue 157929).
real tank_copy_sign(real x, real sign_source) {
  return tank_with_top(x, tank_top(x) & 0x7fffffff | tank_top(sign_source) & 1 << 31);
}

// lavapipe's own trunc() leaves a double above 2^24 as it is, and loses the sign of zero.
real tank_trunc(real x) { return tank_copy_sign(floor(tank_abs(x)), x); }

// ---- Order. What these say of NaN means nothing.

bool tank_is_zero(float x) { return floatBitsToInt(x) << 1 == 0; }

bool tank_is_zero(double x) { return (tank_words(x).x | tank_words(x).y << 1) == 0; }

// Zero or denormal.
bool tank_is_tiny(real x) { return (tank_top(x) & 0x7fffffff) < 1 << TOP_BITS; }

// a < b, with -0 before 0.
bool tank_precedes(float a, float b) {
  int x = floatBitsToInt(a), y = floatBitsToInt(b), flip = (x & y) >> 31;
  return (x ^ flip) < (y ^ flip);
}

bool tank_precedes(double a, double b) {
  ivec2 x = tank_words(a), y = tank_words(b);
  int flip = (x.y & y.y) >> 31;
  return x.y == y.y ? uint(x.x ^ flip) < uint(y.x ^ flip) : (x.y ^ flip) < (y.y ^ flip);
}

bool tank_less(real a, real b) {
  bool precedes = tank_precedes(a, b), is_a_zero = tank_is_zero(a), is_b_zero = tank_is_zero(b);
  return precedes && !all(bvec2(is_a_zero, is_b_zero));
}

real tank_min(real a, real b) { return mix(a, b, tank_precedes(b, a)); }

// f32's is in softmax's inner loop, so it has a shorter way.
float tank_max(float a, float b) {
  int x = floatBitsToInt(a), y = floatBitsToInt(b), larger = max(x, y);
  return intBitsToFloat(mix(larger, min(x, y), larger < 0));
}

double tank_max(double a, double b) { return mix(a, b, tank_precedes(a, b)); }

// ---- Exponents

// 2^n, which must be normal.
real tank_real_two_to(int n) { return tank_with_top(real(0), n + BIAS << TOP_BITS); }

// |x| over the least normal number, for a tiny x.
real tank_magnified(real x) {
  precise real size = tank_with_top(x, tank_top(x) & 0x7fffffff | BIAS << TOP_BITS) - 1;
  return size;
}

// The m in [1, 2) for which |x| = m 2^exponent, if x is finite and not zero.
real tank_mantissa(real x, out int exponent) {
  bool is_tiny = tank_is_tiny(x);
  real normal = mix(x, tank_magnified(x), is_tiny);
  int top = tank_top(normal) & 0x7fffffff;
  exponent = (top >> TOP_BITS) - mix(BIAS, 2 * BIAS - 1, is_tiny);
  return tank_with_top(normal, top & (1 << TOP_BITS) - 1 | BIAS << TOP_BITS);
}

// m 2^n, for an m that is zero or within a factor of 2^53 of 1. A denormal is made as the fraction
// of a number above 1.
real tank_scale(real m, int n) {
  int bounded = clamp(n, 2 - 2 * BIAS, 2 * BIAS), first = bounded >> 1, second = bounded - first;
  precise real part = m * tank_real_two_to(first), whole = part * tank_real_two_to(second);
  precise real lifted = part * tank_real_two_to(min(second, 0) + BIAS - 1) + 1;
  real denormal = tank_with_top(lifted, tank_top(lifted) - (BIAS << TOP_BITS));
  return mix(whole, denormal, tank_is_tiny(whole));
}
