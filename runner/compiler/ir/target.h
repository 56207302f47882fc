// What the compiler knows of the device: what it can do, where its driver needs special care, and
// what the user chose.
#pragma once

#include "tank/base/dtype.h"

// A product that one subgroup computes together: sums[rows][columns] += a[rows][depth] * b.
typedef struct {
  int64_t sides[2];  // Its rows and its columns.
  int64_t depth;
  DType factors[2], sum;
} MatrixShape;

typedef struct {
  MatrixShape *items;
  size_t count;
} MatrixShapes;

// As the device reports them, or less if the user asked for that.
typedef struct {
  bool is_cpu;
  bool has_int64;
  bool has_float64;
  bool has_buffer_arrays;  // Arrays of storage buffers can be indexed by workgroup.

  bool has_byte_storage;
  MatrixShapes matrix_shapes;

  int64_t subgroup_size;
  int64_t lanes;            // The same, from 4 to 64. On a CPU they are one vector.
  int64_t threads;          // The workgroups that a CPU device runs at once.
  int64_t busy_workgroups;  // So many keep the whole device at work.
  int64_t max_invocations;  // In a workgroup.
  int64_t max_job_steps;    // The work that surely ends before a GPU's watchdog resets it, or 0.
  size_t max_bindings;
  size_t max_binding_bytes;
  size_t max_texel_bytes;
  size_t max_allocation_bytes;
} Capabilities;

// legalize/quirks.c says what each is, which drivers have it, and what is done about it.
typedef enum {
  QUIRK_FOLDS_ZERO_PRODUCTS = 1 << 0,
  QUIRK_ENDS_LONG_LOOPS = 1 << 1,
  QUIRK_GATHERS_LANE_LOADS = 1 << 2,
  QUIRK_VECTORISES_ONLY_TEXELS = 1 << 3,
  QUIRK_COMPILES_AT_FIRST_DISPATCH = 1 << 4,
  QUIRK_SPILLS_LARGE_TILES = 1 << 5,
  QUIRK_UNPACKS_HALVES_EXACTLY = 1 << 6,
  QUIRK_MISCOMPARES_WIDENINGS = 1 << 7,
} Quirk;

typedef enum {
  TILING_CPU = 1 << 0,  // Large register tiles, a row for each invocation, no barriers.
  TILING_GPU = 1 << 1,  // Shared-memory tiles, a workgroup for each row.
} Tiling;

typedef enum {
  ADDRESSING_BINDINGS,  // Storage buffers. An operand too large for one is split over several.
  ADDRESSING_TEXELS,    // The same, but a matmul's factors come through texel buffers.
  ADDRESSING_POINTERS,  // Device addresses.
} Addressing;

// The user's flags, with the device's defaults where there was none.
typedef struct {
  Tiling tiling;
  Addressing addressing;
  const char *form;  // The form to take wherever it applies, or NULL.

  // Features to use, all of which the device has.
  bool matrices;   // Cooperative ones.
  bool half;       // f16 arithmetic, and narrow elements in memory.
  bool dot;        // Dot products of four bytes.
  bool subgroups;  // Reductions over a subgroup.

  bool builtin_math;  // The driver's own exp, log and the rest, in place of the library's.
} Choices;

typedef struct {
  Capabilities device;
  unsigned quirks;
  Choices choices;
} CompileTarget;

static inline bool target_uses_pointers(const CompileTarget *target) {
  return target->choices.addressing == ADDRESSING_POINTERS;
}

// Whether it pays to put the elements that a subgroup's lanes load side by side, and to say so.
static inline bool target_joins_lane_loads(const CompileTarget *target) {
  return target->quirks & QUIRK_GATHERS_LANE_LOADS && target_uses_pointers(target) &&
         target->choices.tiling == TILING_CPU;
}
