// Functions for kernels. A kernel gets the paragraphs that it names, and those that they name, so
// each paragraph defines one thing, after all that it uses. Vulkan allows GLSL's own exp, log, sin
// and the like errors above tank's tolerances; these stay within a few units in the last place.

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_ints { int at[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_floats { float at[]; };

layout(buffer_reference, std430, buffer_reference_align = 8) buffer tank_int64_ts { int64_t at[]; };

layout(buffer_reference, std430, buffer_reference_align = 8) buffer tank_doubles { double at[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_vec4s { vec4 at[]; };

// This lane's element of a quad.
#define tank_own(q) mix(mix(q.x, q.y, lane_has_1), mix(q.z, q.w, lane_has_1), lane_has_2)

// The last check that failed in this invocation, and the value that failed it.
ivec2 tank_fault = ivec2(0);

void tank_check(bool holds, int value, int site) {
  tank_fault = mix(ivec2(site, value), tank_fault, bvec2(holds));
}

void tank_report() {
  if (tank_fault.x != 0) faults[gl_WorkGroupID.z] = tank_fault;
}

int tank_bound(int index, int limit, int site) {
  bool holds = uint(index) < uint(limit);
  tank_check(holds, index, site);
  return mix(0, index, holds);
}

int tank_fit(int value, float estimate, int site) {
  tank_check(abs(estimate) < 2147483000.0, 0, site);
  return value;
}

float tank_nan() { return uintBitsToFloat(0x7fc00000u); }

float tank_infinity() { return uintBitsToFloat(0x7f800000u); }

bool tank_is_negative(float x) { return floatBitsToInt(x) < 0; }

int tank_bitcast_to_int(float x) { return floatBitsToInt(x); }

float tank_bitcast_to_float(int x) { return intBitsToFloat(x); }

int64_t tank_bitcast_to_int64_t(double x) { return doubleBitsToInt64(x); }

double tank_bitcast_to_double(int64_t x) { return int64BitsToDouble(x); }

int tank_count_ones_int(int x) { return bitCount(x); }

int64_t tank_count_ones_int64_t(int64_t x) { return bitCount(int(x)) + bitCount(int(x >> 32)); }

int tank_power_int(int base, int exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  int result = 1;
  for (uint bits = uint(exponent); bits != 0; bits >>= 1, base *= base)
    if ((bits & 1) != 0) result *= base;
  return result;
}

int64_t tank_power_int64_t(int64_t base, int64_t exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  int64_t result = 1;
  for (uint64_t bits = uint64_t(exponent); bits != 0; bits >>= 1, base *= base)
    if ((bits & 1) != 0) result *= base;
  return result;
}

// By hand, since drivers may flush what unpackHalf2x16 gives for the smallest values.
float tank_f16_of_bits(int bits) {
  int magnitude = bits & 0x7fff, rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
  float value = mix(intBitsToFloat((magnitude << 13) + rebias), float(magnitude) / 16777216.0, magnitude < 0x400);
  return intBitsToFloat(floatBitsToInt(value) | (bits & 0x8000) << 16);
}

// To nearest even. packHalf2x16 may round any way.
float tank_round_f16(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  uint rounded = (magnitude + 0xfffu + (magnitude >> 13 & 1u)) & ~0x1fffu;
  if (magnitude < 0x38800000u) rounded = floatBitsToUint(roundEven(abs(x) * 16777216.0) / 16777216.0);
  if (rounded > 0x477fe000u) rounded = magnitude > 0x7f800000u ? 0x7fc00000u : 0x7f800000u;
  return uintBitsToFloat(rounded | bits & 0x80000000u);
}

float tank_round_bf16(float x) {
  uint bits = floatBitsToUint(x);
  return isnan(x) ? tank_nan() : uintBitsToFloat((bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u);
}

// int(n) for a whole n below 2^22. lavapipe would convert lane by lane, to saturate.
int tank_small_int(float n) { return floatBitsToInt(n + 12582912.0) - 0x4b400000; }

// (e^r - 1 - r) / r^2, for |r| up to ln(2) / 2.
float tank_exp_tail(float r) {
  return fma(fma(fma(fma(fma(1.0 / 5040, r, 1.0 / 720), r, 1.0 / 120), r, 1.0 / 24), r, 1.0 / 6), r, 0.5);
}

// e^(x + extra) = 2^n e^r. The first part of ln(2) has few enough bits for its product to be exact.
float tank_exp_sum(float x, float extra) {
  float clamped = clamp(x, -104.0, 89.0), n = roundEven(clamped * 1.44269504);
  precise float r = clamped - n * 0.693359375 + (n * 2.12194440e-4 + extra);
  int whole = tank_small_int(n), half_n = whole >> 1;  // 2^n itself may not be a float.
  precise float result = (fma(tank_exp_tail(r), r * r, r) + 1) * intBitsToFloat(half_n + 127 << 23) *
                         intBitsToFloat(whole - half_n + 127 << 23);
  return mix(result, x, isnan(x));
}

float tank_exp_float(float x) { return tank_exp_sum(x, 0); }

double tank_exp_double(double x) {
  double clamped = clamp(x, -746, 710), n = roundEven(clamped * 1.4426950408889634lf), series = 1;
  precise double r = clamped - n * 0.693145751953125lf - n * 1.4286068203094173e-6lf;
  for (int term = 13; term > 0; term--) series = 1 + series * r / term;
  int half_n = int(n) >> 1;
  precise double result = series * packDouble2x32(uvec2(0, half_n + 1023 << 20)) *
                          packDouble2x32(uvec2(0, int(n) - half_n + 1023 << 20));
  return isnan(x) ? x : result;
}

float tank_exp2(float x) {
  float n = clamp(roundEven(x), -200, 200);
  return isinf(x) || isnan(x) ? tank_exp_float(x) : tank_exp_sum(n * 0.693359375, clamp(x - n, -1, 1) * 0.693147181 - n * 2.12194440e-4);
}

float tank_expm1(float x) {
  return mix(tank_exp_float(x) - 1, fma(tank_exp_tail(x), x * x, x), abs(x) < 0.34);
}

// For a positive finite x = m 2^n, with m near 1: (ln(m), n).
vec2 tank_log_parts(float x) {
  bool is_tiny = x < 1.17549435e-38;
  int bits = floatBitsToInt(is_tiny ? x * 16777216.0 : x) - 0x3f3504f3;
  float m = intBitsToFloat((bits & 0x7fffff) + 0x3f3504f3), s = (m - 1) / (m + 1), z = s * s;
  float tail = fma(fma(fma(2.0 / 9, z, 2.0 / 7), z, 2.0 / 5), z, 2.0 / 3);
  return vec2(fma(tail * z, s, 2 * s), (bits >> 23) - (is_tiny ? 24 : 0));
}

float tank_log_or_limit(float x, float logarithm) {
  return x < 0 ? tank_nan() : x == 0 ? -tank_infinity() : isnan(x) || isinf(x) ? x : logarithm;
}

float tank_log_float(float x) {
  vec2 parts = tank_log_parts(x);
  return tank_log_or_limit(x, fma(parts.y, 0.693147181, parts.x));
}

double tank_log_double(double x) {
  uvec2 bits = unpackDouble2x32(x);
  int high = int(bits.y) - 0x3fe6a09e;
  double m = packDouble2x32(uvec2(bits.x, (high & 0xfffff) + 0x3fe6a09e)), s = (m - 1) / (m + 1), series = 0;
  for (int term = 21; term > 0; term -= 2) series = 2.0lf / term + series * s * s;
  double logarithm = (high >> 20) * 0.6931471805599453lf + series * s;
  return x < 0 ? tank_nan() : x == 0 ? -tank_infinity() : isnan(x) || isinf(x) ? x : logarithm;
}

float tank_log2(float x) {
  vec2 parts = tank_log_parts(x);
  return tank_log_or_limit(x, fma(parts.x, 1.44269504, parts.y));
}

// The rounding of 1 + x is made up for by the same rounding in the divisor.
float tank_log1p(float x) {
  precise float sum = 1 + x, kept = sum - 1;
  return kept == 0 ? x : tank_log_float(sum) * (isinf(x) ? 1 : x / kept);
}

// Small whole powers are multiplied out, so that they are exact where they can be.
float tank_pow(float x, float y) {
  bool is_whole = y == trunc(y), is_odd = is_whole && abs(y) < 16777216.0 && (int(y) & 1) != 0;
  float size = abs(x), result = 1;
  if (is_whole && abs(y) <= 16) {
    for (int bits = int(abs(y)); bits != 0; bits >>= 1, size *= size)
      if ((bits & 1) != 0) result *= size;
    if (y < 0) result = 1 / result;
  } else if (size != 1) {
    result = tank_exp_float(y * tank_log_float(size));
  }
  if (x != 1 && (isnan(y) || (x < 0 && !isinf(x) && !is_whole))) return tank_nan();
  return is_odd && tank_is_negative(x) ? -result : result;
}

// Long division, which is exact.
float tank_fmod(float x, float y) {
  if (isnan(x) || isnan(y) || isinf(x) || y == 0) return tank_nan();
  precise float rest = abs(x), part = abs(y);
  while (part <= 0.5 * rest) part *= 2;
  for (; rest >= abs(y); part *= 0.5)
    if (rest >= part) rest -= part;
  return tank_is_negative(x) ? -rest : rest;
}

float tank_tanh(float x) {
  float grown = tank_expm1(2 * min(abs(x), 10));
  return isnan(x) ? x : sign(x) * grown / (grown + 2);
}

float tank_sinh(float x) {
  float grown = tank_expm1(abs(x));
  return isinf(grown) ? x * grown : sign(x) * 0.5 * (grown + grown / (grown + 1));
}

float tank_asinh(float x) {
  float size = abs(x);
  return sign(x) * (size > 1e9 ? tank_log_float(size) + 0.693147181
                               : tank_log1p(size + size * size / (1 + sqrt(1 + size * size))));
}

float tank_acosh(float x) {
  if (x < 1) return tank_nan();
  return x > 1e9 ? tank_log_float(x) + 0.693147181 : tank_log1p(x - 1 + sqrt((x - 1) * (x + 1)));
}

// 1 - e^(x p(x)), with p a weighted least-squares fit to ln(erfc(x)) / x on [0, 4].
float tank_erf(float x) {
  float size = min(abs(x), 4);
  float p = 6.3253331e-06;
  p = fma(p, size, -9.14574729e-05);
  p = fma(p, size, 0.00054016488);
  p = fma(p, size, -0.00150039289);
  p = fma(p, size, -1.60395163e-06);
  p = fma(p, size, 0.0192364923);
  p = fma(p, size, -0.102798332);
  p = fma(p, size, -0.636617551);
  p = fma(p, size, -1.1283792);
  return mix(-sign(x) * tank_expm1(size * p), x, isnan(x));
}

// t e^(p(t) - x^2) for t = 2 / (2 + x), with p a least-squares fit for x in [0, 11].
float tank_erfc(float x) {
  float size = min(abs(x), 11), t = 2 / (2 + size);
  float p = 0.0676856769;
  p = fma(p, t, -0.502105897);
  p = fma(p, t, 1.36608401);
  p = fma(p, t, -1.65846283);
  p = fma(p, t, 0.768497467);
  p = fma(p, t, -0.201180477);
  p = fma(p, t, 0.430598868);
  p = fma(p, t, 0.994139613);
  p = fma(p, t, -1.26525665);
  float tail = t * tank_exp_float(p - size * size);
  return isnan(x) ? x : x < 0 ? 2 - tail : tail;
}

// The angle is reduced by multiples of pi / 2, in four parts of which the first three multiply exactly.
vec2 tank_sin_cos(float x) {
  float n = roundEven(x * 0.636619772);
  precise float r = x - n * 1.5703125 - n * 4.825592041015625e-4 - n * 1.2665987014770508e-6 - n * 9.92093629e-10;
  float z = r * r;
  float sine = fma(fma(fma(fma(1.0 / 362880, z, -1.0 / 5040), z, 1.0 / 120), z, -1.0 / 6), z * r, r);
  float cosine = fma(fma(fma(fma(fma(-1.0 / 3628800, z, 1.0 / 40320), z, -1.0 / 720), z, 1.0 / 24), z, -0.5), z, 1);
  vec2 turned = (int(n) & 1) != 0 ? vec2(cosine, -sine) : vec2(sine, cosine);
  return (int(n) & 2) != 0 ? -turned : turned;
}

float tank_tan(float x) {
  vec2 both = tank_sin_cos(x);
  return both.x / both.y;
}

// The other leg of a right triangle whose hypotenuse is 1.
float tank_cathetus(float x) { return abs(x) > 1 ? tank_nan() : sqrt((1 - x) * (1 + x)); }

// The ratio is brought within tan(pi / 8) of zero, where the series converges fast.
float tank_atan2(float y, float x) {
  float low = min(abs(x), abs(y)), high = max(abs(x), abs(y));
  float ratio = high == 0 ? 0 : low == high ? 1 : low / high, series = 0;
  float t = ratio > 0.414213562 ? (ratio - 1) / (ratio + 1) : ratio;
  for (int term = 17; term > 0; term -= 2) series = 1.0 / term - series * t * t;
  float angle = series * t + (ratio > 0.414213562 ? 0.785398163 : 0);
  if (abs(y) > abs(x)) angle = 1.57079633 - angle;
  if (tank_is_negative(x)) angle = 3.14159265 - angle;
  return isnan(x) || isnan(y) ? tank_nan() : tank_is_negative(y) ? -angle : angle;
}
