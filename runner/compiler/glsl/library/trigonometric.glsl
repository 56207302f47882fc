// Trigonometric functions and their inverses. Each polynomial is a Chebyshev fit.

// ---- Reducing an angle, by the method of Payne and Hanek. Of the bits of 2 / pi, the earlier ones
// would only add whole turns to its product with x, and the later ones nothing that shows. So the
// mantissa is multiplied, as an integer, by a window of them that its exponent chooses.

// The r in [-1/2, 1/2] for which x = (quarters + r) pi / 2, less whole turns. x is at least 1/2.
float tank_reduce_angle(float x, out int quarters) {
  int bits = floatBitsToInt(x), start = (bits >> 23) - 120, shift = start & 31;
  uvec4 words = uvec4(0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
  words = mix(words, uvec4(words.yzw, 0xf534ddc0u), bvec4(start >= 32));
  words = mix(words, uvec4(words.yzw, 0xdb629599u), bvec4(start >= 64));
  words = mix(words, uvec4(words.yzw, 0x3c439041u), bvec4(start >= 96));
  words = mix(words, uvec4(words.yzw, 0xfe5163abu), bvec4(start >= 128));
  uvec3 high, low;
  umulExtended(uvec3(bits & 0x7fffff | 0x800000), words.xyz << shift | words.yzw >> 1 >> 31 - shift, high, low);
  uint carry, second = uaddCarry(low.y, high.z, carry), first = low.x + high.y + carry;
  quarters = int(first + (1u << 29) >> 30);
  int rest = int(first) - (quarters << 30), flip = rest >> 31;
  precise float size = float(rest ^ flip) + float(second ^ uint(flip)) * (1.0 / 4294967296.0);
  return size * mix(1.0 / (1 << 30), -1.0 / (1 << 30), rest < 0);
}

// Row `row` of the bits of 2 / pi, in rows of 128. The first after the point is bit 64. This is no
// array, since lavapipe 22 takes minutes to compile a few dozen reads of one at varying places.
uvec4 tank_two_over_pi(int row) {
  uvec4 words = uvec4(0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u);
  words = mix(words, uvec4(0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u), bvec4(row >= 1));
  words = mix(words, uvec4(0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u), bvec4(row >= 2));
  words = mix(words, uvec4(0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu), bvec4(row >= 3));
  words = mix(words, uvec4(0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u), bvec4(row >= 4));
  words = mix(words, uvec4(0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu), bvec4(row >= 5));
  words = mix(words, uvec4(0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu), bvec4(row >= 6));
  words = mix(words, uvec4(0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du), bvec4(row >= 7));
  words = mix(words, uvec4(0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau), bvec4(row >= 8));
  words = mix(words, uvec4(0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0x00000000u), bvec4(row >= 9));
  return words;
}

// Each column of the long multiplication is summed in an f64, which holds it exactly.
double tank_reduce_angle(double x, out int quarters) {
  ivec2 bits = tank_words(x);
  int start = max((bits.y >> 20) - 1013, 0), row = start >> 7, shift = start & 31;
  uvec4 early = tank_two_over_pi(row), late = tank_two_over_pi(row + 1);
  bvec4 skips_two = bvec4((start & 64) != 0), skips_one = bvec4((start & 32) != 0);
  early = mix(early, uvec4(early.zw, late.xy), skips_two);
  late = mix(late, uvec4(late.zw, tank_two_over_pi(row + 2).xy), skips_two);
  early = mix(early, uvec4(early.yzw, late.x), skips_one);
  late = mix(late, late.yzww, skips_one);
  uvec4 first = early << shift | uvec4(early.yzw, late.x) >> 1 >> 31 - shift;
  uvec2 more = late.xy << shift | late.yz >> 1 >> 31 - shift;
  uvec4 second = uvec4(first.yzw, more.x), third = uvec4(first.zw, more);
  uvec4 lower = uvec4(bits.x), upper = uvec4(bits.y & 0xfffff | 0x100000), carries, upper_carries, unused;
  umulExtended(lower, second, carries, unused);
  umulExtended(upper, third, upper_carries, unused);
  dvec4 columns = dvec4(lower * first) + dvec4(carries) + dvec4(upper * second) + dvec4(upper_carries);
  columns *= dvec4(tank_double_two_to(-30), tank_double_two_to(-62), tank_double_two_to(-94), tank_double_two_to(-126));
  precise double whole = roundEven(columns.x + columns.y);
  precise double rest = columns.x - whole + columns.y + columns.z + columns.w;
  quarters = int(whole);
  return rest;
}

// ---- Sines and cosines

// ((sin(r) - r) / r^3, (cos(r) - 1) / r^2), for z = r^2 and |r| up to pi / 4.
vec2 tank_sin_cos_tails(float z) {
  return vec2(fma(fma(fma(2.72498516e-06, z, -0.000198400862), z, 0.00833333187), z, -0.166666667),
              fma(fma(fma(2.44637068e-05, z, -0.00138875885), z, 0.0416666506), z, -0.5));
}

dvec2 tank_sin_cos_tails(double z) {
  double s = fma(fma(-7.5866824971577858e-13lf, z, 1.6058531370931902e-10lf), z, -2.505210623088241e-08lf);
  double c = fma(fma(-1.1367973821512816e-11lf, z, 2.0875886316733245e-09lf), z, -2.7557315563683487e-07lf);
  return dvec2(tank_horner(s, z, 2.7557319219334661e-06lf, -0.0001984126984126506lf, 0.0083333333333333315lf, -0.16666666666666666lf),
               tank_horner(c, z, 2.4801587293685802e-05lf, -0.0013888888888880764lf, 0.041666666666666637lf, -0.5lf));
}

real2 tank_sin_cos(real x) {
  int quarters;
  real size = tank_abs(x), reduced = tank_reduce_angle(size, quarters) * real(1.5707963267948966lf);
  bool is_small = size < 0.785;
  real r = mix(reduced, size, is_small), z = r * r;
  quarters = mix(quarters, 0, is_small);
  real2 tails = tank_sin_cos_tails(z), both = real2(fma(tails.x, z * r, r), fma(tails.y, z, real(1)));
  both = mix(both, real2(both.y, -both.x), bvec2((quarters & 1) != 0));
  both = mix(both, -both, bvec2(((quarters & 2) != 0) != tank_is_negative(x), (quarters & 2) != 0));
  return mix(real2(tank_or_itself(x, both.x), both.y), real2(tank_real_nan()), bvec2(isnan(x) || isinf(x)));
}

real tank_tan(real x) {
  real2 both = tank_sin_cos(x);
  return tank_divide(both.x, both.y);
}

// ---- Inverses

// (atan(t) - t) / t^3, for z = t^2 and |t| up to tan(pi / 8).
float tank_atan_tail(float z) {
  return tank_horner(-0.0644671946, z, 0.107421579, -0.142638098, 0.199995363, -0.333333317);
}

double tank_atan_tail(double z) {
  double p = fma(fma(-0.019140021905694565lf, z, 0.03920151873355892lf), z, -0.050844051701967326lf);
  p = tank_horner(p, z, 0.058579490516514059lf, -0.066644884117987385lf, 0.07692181553432291lf, -0.090909045075538403lf);
  return tank_horner(p, z, 0.11111111013517383lf, -0.14285714284644896lf, 0.19999999999995416lf, -0.33333333333333331lf);
}

real tank_atan2(real y, real x) {
  bool is_steep = tank_precedes(tank_abs(x), tank_abs(y));
  real low = tank_abs(is_steep ? x : y), high = tank_abs(is_steep ? y : x);
  real ratio = tank_is_zero(high) ? 0 : isinf(low) ? 1 : tank_divide(low, high);
  bool is_wide = ratio > 0.414213562;
  real t = is_wide ? tank_divide(ratio - 1, ratio + 1) : ratio;
  real angle = tank_or_itself(t, fma(tank_atan_tail(t * t), t * t * t, t));
  if (is_wide) angle += real(0.78539816339744831lf);
  if (is_steep) angle = real(1.5707963267948966lf) - angle;
  if (tank_is_negative(x)) angle = real(3.1415926535897932lf) - angle;
  return isnan(x) || isnan(y) ? tank_real_nan() : tank_copy_sign(angle, y);
}

// The other leg of a right triangle whose hypotenuse is 1.
real tank_cathetus(real x) {
  precise real square = (1 - x) * (1 + x);
  return tank_sqrt(square);
}
