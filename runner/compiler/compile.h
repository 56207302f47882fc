// The compiler: from a function of linalg, and arguments of known shapes, to a plan.
// docs/vulkan-compiler.md follows a small model through it.
#pragma once

#include "runner/compiler/compilation.h"
#include "runner/compiler/ir/target.h"
#include "runner/compiler/read/read.h"

// With `lists_passes`, the IR is printed and verified after each pass. The listings so far are
// there even after an error. Everything lives in `arena`.
//
// It fails as program_read does, or with ERROR_UNSUPPORTED if the device lacks something.
MUST_CHECK Error *compile(Arena *arena, const ReadRequest *request, const CompileTarget *target,
                          bool lists_passes, Compilation *out_compilation);

// Whether a pass's listing may have that name, as 01_read.txt does.
bool compile_is_listing_name(const char *file_name);

// Without shaderInt64, kernels read only the low half of an i64, so a tensor with a greater one is
// ERROR_UNSUPPORTED. `compile` checks the arguments that it is given.
MUST_CHECK Error *compile_check_upload(Arena *arena, const CompileTarget *target, const char *name,
                                       const Tensor *tensor);
