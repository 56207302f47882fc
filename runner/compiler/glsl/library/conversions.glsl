// Conversions between types. Vulkan leaves their rounding to the driver unless a shader asks, and
// leaves a float that an integer cannot hold undefined.

// ---- To integers. A float is cut toward zero and saturates at the ends of int64, and NaN is 0.
// What is narrower takes the low bits of that.

// int(n) for a whole n below 2^22. lavapipe would convert lane by lane, to saturate.
int tank_small_int(float n) {
  precise float shifted = n + 12582912.0;
  return floatBitsToInt(shifted) - 0x4b400000;
}

// The low word of a finite x.
int tank_low_word(real x) {
  precise real size = tank_trunc(abs(x)), low = size - floor(size * (1.0 / 4294967296.0)) * 4294967296.0;
  return x < 0 ? -int(uint(low)) : int(uint(low));
}

int tank_to_int(real x) {
  return isnan(x) ? 0 : abs(x) < 9223372036854775808.0 ? tank_low_word(x) : -int(x > 0);
}

int64_t tank_to_int64_t(real x) {
  return isnan(x) ? 0 : abs(x) < 9223372036854775808.0 ? int64_t(x) : 0x7fffffffffffffffl + int(x < 0);
}

// These two saturate at the upper end of uint64.
int tank_to_unsigned_int(real x) {
  return abs(x) < 18446744073709551616.0 && !isnan(x) && x > 0 ? tank_low_word(x) : tank_to_int(x);
}

int64_t tank_to_unsigned_int64_t(real x) {
  return isnan(x) || x <= 0 ? tank_to_int64_t(x) : x < 18446744073709551616.0 ? int64_t(uint64_t(x)) : -1;
}

// ---- Between f32 and f64

double tank_to_double(float x) {
  double tiny = tank_magnified(x) * tank_double_two_to(-126);
  return tank_is_tiny(x) ? (tank_is_negative(x) ? tank_negate(tiny) : tiny) : double(x);
}

float tank_to_float(double x) {
  double steps = roundEven(abs(x) * tank_double_two_to(149));
  return isnan(x) || steps >= 0x800000 ? float(x) : intBitsToFloat(int(steps) | tank_top(x) & 1 << 31);
}

// ---- To f32, on the way to f16 or bf16. What is cut off sets the last bit, so that the second
// rounding gives what a single one would.

float tank_round_to_odd(uint x) {
  int spare = max(findMSB(x) - 23, 0);
  return float((x >> spare | uint(x >> spare << spare != x)) << spare);
}

float tank_round_to_odd(int x) { return sign(x) * tank_round_to_odd(uint(abs(x))); }

float tank_round_to_odd(uint64_t x) {
  int spare = max(40 - int(tank_leading_zeros(int64_t(x))), 0);
  return float(uint(x >> spare) | uint(x >> spare << spare != x)) * tank_float_two_to(spare);
}

float tank_round_to_odd(int64_t x) { return (x < 0 ? -1 : 1) * tank_round_to_odd(uint64_t(abs(x))); }

float tank_round_to_odd(double x) {
  float near = tank_to_float(x);
  double size = tank_abs(x), near_size = tank_abs(tank_to_double(near));
  if (isnan(x) || tank_words(size) == tank_words(near_size)) return near;
  return intBitsToFloat(floatBitsToInt(near) - int(tank_precedes(size, near_size)) | 1);
}

// ---- f16 and bf16, which are held in f32. GLSL's packHalf2x16 may round any way, and may flush.

float tank_f16_of_bits(int bits) {
  int magnitude = bits & 0x7fff, rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
  float denormal = float(magnitude) * (1.0 / 16777216.0);
  float value = mix(intBitsToFloat((magnitude << 13) + rebias), denormal, magnitude < 0x400);
  return intBitsToFloat(floatBitsToInt(value) | (bits & 0x8000) << 16);
}

int tank_f16_bits(float x) {
  int magnitude = floatBitsToInt(x) & 0x7fffffff, rebias = magnitude >= 0x7f800000 ? 0x70000000 : 0x38000000;
  int bits = magnitude < 0x38800000 ? tank_small_int(abs(x) * 16777216.0) : magnitude - rebias >> 13;
  return bits | floatBitsToInt(x) >> 16 & 0x8000;
}

// To nearest even, like the next. Neither branches: with dozens of branches in one loop, SwiftShader
// compiles for minutes.
float tank_round_f16(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  uint rounded = (magnitude + 0xfffu + (magnitude >> 13 & 1u)) & ~0x1fffu;
  uint denormal = floatBitsToUint(roundEven(abs(x) * 16777216.0) * (1.0 / 16777216.0));
  rounded = mix(rounded, denormal, magnitude < 0x38800000u);
  rounded = mix(rounded, mix(0x7f800000u, 0x7fc00000u, magnitude > 0x7f800000u), rounded > 0x477fe000u);
  return uintBitsToFloat(rounded | bits & 0x80000000u);
}

float tank_round_bf16(float x) {
  uint bits = floatBitsToUint(x);
  return mix(uintBitsToFloat((bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u), tank_float_nan(), isnan(x));
}
