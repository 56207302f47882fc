// The passes that adapt a kernel to a device: to what it lacks, and to its driver's quirks.
#pragma once

#include "runner/compiler/ir/kernel.h"
#include "runner/compiler/ir/target.h"

void kernel_remove_unused(Kernel *kernel);

// ---- The user's choices

void kernel_use_half(Kernel *kernel);
void kernel_use_builtin_math(Kernel *kernel);

// ---- Capabilities. These fail with ERROR_UNSUPPORTED.

// Without shaderInt64, an i64 is held in 32 bits, and whatever would not fit is a fault.
MUST_CHECK Error *kernel_narrow_longs(Kernel *kernel);

// Vulkan lets f64 be as imprecise as f32. This adds a check that it is not.
MUST_CHECK Error *kernel_check_doubles(Kernel *kernel, const Capabilities *device);

// ---- Quirks

typedef struct {
  Quirk quirk;
  const char *name;
  const char *driver;
  long first_version, last_version;  // Major ones.
  const char *test;                  // That fails, or the benchmark that slows, without the row.
  void (*pass)(Kernel *kernel, const CompileTarget *target);  // NULL if it only affects a choice.
} QuirkRow;

// It ends with a row that has no name.
extern const QuirkRow quirk_rows[];

unsigned quirks_of_driver(const char *driver, long major_version);

void kernel_hide_zero_factors(Kernel *kernel, const CompileTarget *target);
void kernel_hide_widenings(Kernel *kernel, const CompileTarget *target);
void kernel_guard_long_loops(Kernel *kernel, const CompileTarget *target);
void kernel_unpack_halves(Kernel *kernel, const CompileTarget *target);
void kernel_join_lane_loads(Kernel *kernel, const CompileTarget *target);
