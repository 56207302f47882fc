// Finds out whose code a process crashes in, so that tank's fault is not taken for a driver's.
#pragma once

#include <stdbool.h>

typedef struct {
  bool is_own;      // In tank's program, which MLIR and glslang are a part of.
  char place[160];  // Such as "in libvulkan_lvp.so". Empty if there was no crash.
} CrashSite;

// From now on, a crash fills in `site` before it ends the process. For another process to read it,
// it must be in shared memory. With NULL, the place is printed on stderr.
void crash_watch(CrashSite *site);
