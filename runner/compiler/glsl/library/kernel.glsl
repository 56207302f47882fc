// How a kernel reaches memory, and reports a check that fails.

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_ints { int at[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_floats { float at[]; };

layout(buffer_reference, std430, buffer_reference_align = 8) buffer tank_int64_ts { int64_t at[]; };

layout(buffer_reference, std430, buffer_reference_align = 8) buffer tank_doubles { double at[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_vec4s { vec4 at[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) buffer tank_ivec4s { ivec4 at[]; };

layout(buffer_reference, std430, buffer_reference_align = 1) buffer tank_int8_ts { int8_t at[]; };

layout(buffer_reference, std430, buffer_reference_align = 2) buffer tank_int16_ts { int16_t at[]; };

layout(buffer_reference, std430, buffer_reference_align = 2) buffer tank_float16_ts { float16_t at[]; };

// The last check that failed in this invocation, and the value that failed it.
ivec2 tank_fault = ivec2(0);

void tank_check(bool holds, int value, int site) {
  tank_fault = mix(ivec2(site + 1, value), tank_fault, bvec2(holds));
}

// Only the invocation that claims the site writes the value, so the two belong together. Under the
// Vulkan memory model glslang gives the exchange the queue family's scope, which needs no feature.
void tank_report() {
  if (tank_fault.x == 0) return;
  uint at = 2 * gl_WorkGroupID.z;
  if (atomicCompSwap(faults[at], 0, tank_fault.x) == 0) faults[at + 1] = tank_fault.y;
}

// Vulkan lets f64 be no more precise than f32, and the first square needs each of f64's 53 bits.
// No precision excuses a wrong sum of small whole numbers, so such a device is judged, and fails.
bool tank_can_judge_doubles(int one) {
  precise double x = one + 1.0lf / (1 << 26), last_bit = x * x - (1 + 1.0lf / (1 << 25));
  precise double three = 3 * one, eleven = three * three + three - one;
  return last_bit == 1.0lf / (1 << 26) / (1 << 26) || eleven != 11;
}
