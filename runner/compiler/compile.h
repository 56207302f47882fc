// The compiler: from a function of linalg, and arguments of known shapes, to a plan.
// docs/vulkan.md follows a small model through it.
#pragma once

#include "runner/compiler/ir/target.h"
#include "runner/compiler/read/read.h"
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

// With `lists_stages`, each stage is printed and verified. The listings so far are there even after
// an error. Everything lives in `arena`.
//
// It fails as program_read does, or with ERROR_UNSUPPORTED if the device lacks something.
MUST_CHECK Error *compile(Arena *arena, const ReadRequest *request, const CompileTarget *target,
                          bool lists_stages, Compilation *out_compilation);
