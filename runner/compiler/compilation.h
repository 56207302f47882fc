// What the compiler gives: a plan, and what ties it to the module that it came from.
#pragma once

#include <mlir-c/IR.h>

#include "runner/plan/kernels.h"

// The program or a kernel after a pass, as text.
typedef struct {
  const char *file_name;
  const char *text;
} PassListing;

typedef struct {
  Plan plan;  // Its shaders have no SPIR-V yet.

  // What ties the plan to the module and the weights.
  MlirValue *origins;  // For each tensor's id. Null for one that the compiler made up.
  Bytes *constants;    // For each buffer that is constant.

  PassListing *listings;
  size_t listing_count;
} Compilation;
