// What optional features of a device do.

// ---- Dot products of four bytes. glslang 12 has no names for these instructions.

spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int tank_signed_dot(int a, int b, spirv_literal int format);

spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4451)
uint tank_unsigned_dot(uint a, uint b, spirv_literal int format);

spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4452)
int tank_mixed_dot(int a, uint b, spirv_literal int format);

// ---- The greatest and least float of a subgroup. The driver's own would lose NaN, and may flush.

// Integers in the order of these floats. It is its own inverse.
int tank_ordered(int bits) { return bits ^ bits >> 31 & 0x7fffffff; }

float tank_subgroup_maximum(float x) {
  return intBitsToFloat(tank_ordered(subgroupMax(isnan(x) ? 0x7fffffff : tank_ordered(floatBitsToInt(x)))));
}

float tank_subgroup_minimum(float x) { return tank_negate(tank_subgroup_maximum(tank_negate(x))); }
