// What the compiler knows of a device: what it can do, and which forms of kernel suit it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  TILING_CPU,  // Large register tiles, a row for each invocation, no barriers.
  TILING_GPU,  // Shared-memory tiles, a workgroup for each row.
} Tiling;

typedef enum {
  ADDRESSING_BINDINGS,  // Storage buffers. An operand too large for one is split over several.
  ADDRESSING_TEXELS,    // The same, but a matmul's factors come through texel buffers.
  ADDRESSING_POINTERS,  // Device addresses.
} Addressing;

typedef struct {
  Tiling tiling;
  Addressing addressing;
  bool has_int64;
  bool has_float64;
  bool has_buffer_arrays;  // Arrays of storage buffers can be indexed by workgroup.

  int64_t lanes;  // The width of a CPU device's vectors.

  // The driver turns a choice among neighbouring elements by lane into one vector load, where it
  // would gather them if each lane computed its own address. Needs ADDRESSING_POINTERS.
  bool joins_lane_loads;

  int64_t max_invocations;  // In a workgroup.
  int64_t max_loop_steps;   // After which the driver silently ends an invocation's loops, or 0.
  int64_t max_job_steps;    // Shader.steps that are surely done before a watchdog barks, or 0.
  size_t max_bindings;
  size_t max_binding_bytes;
  size_t max_texel_bytes;
  size_t max_allocation_bytes;
} Tuning;

static inline bool tuning_uses_pointers(const Tuning *tuning) {
  return tuning->addressing == ADDRESSING_POINTERS;
}
