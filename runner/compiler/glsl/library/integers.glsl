// Operations on integers that GLSL lacks. Vulkan counts and finds bits only in 32-bit words.

int tank_count_ones(int x) { return bitCount(x); }

int64_t tank_count_ones(int64_t x) { return bitCount(int(x)) + bitCount(int(x >> 32)); }

int tank_leading_zeros(int x) { return 31 - findMSB(uint(x)); }

int64_t tank_leading_zeros(int64_t x) {
  return x >> 32 == 0 ? 32 + tank_leading_zeros(int(x)) : tank_leading_zeros(int(x >> 32));
}

int tank_trailing_zeros(int x) { return x == 0 ? 32 : findLSB(x); }

int64_t tank_trailing_zeros(int64_t x) {
  return int(x) == 0 ? 32 + tank_trailing_zeros(int(x >> 32)) : tank_trailing_zeros(int(x));
}

intN tank_integer_power(intN base, intN exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  intN result = 1;
  for (uintN bits = uintN(exponent); bits != 0; bits >>= 1, base *= base)
    if ((bits & 1) != 0) result *= base;
  return result;
}
