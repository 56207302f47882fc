// How a kernel reaches memory, and reports a check that fails.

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
  tank_check(isnan(estimate) || abs(estimate) < 2147483000.0, 0, site);
  return value;
}

// Vulkan lets f64 be no more precise than f32. This square needs each of f64's 53 bits.
void tank_check_doubles(int one, int site) {
  precise double x = one + 1.0lf / (1 << 26), last_bit = x * x - (1 + 1.0lf / (1 << 25));
  tank_check(last_bit == 1.0lf / (1 << 26) / (1 << 26), 0, site);
}
