// What the compiler gives: a plan, and what ties it to the module that it came from.
#pragma once

#include <mlir-c/IR.h>

#include "runner/plan/kernels.h"

// One stage of the compiler's work, as text.
typedef struct {
  const char *file_name;
  const char *text;
} Listing;

typedef struct {
  Plan plan;  // Its shaders have no SPIR-V yet.

  // What ties the plan to the module and the weights.
  MlirValue *origins;  // For each tensor's id. Null for one that the compiler made up.
  Bytes *constants;    // For each buffer that is constant.

  Listing *listings;
  size_t listing_count;
} Compilation;
