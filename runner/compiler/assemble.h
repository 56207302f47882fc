// Puts finished kernels in order, as the dispatches of a plan.
#pragma once

#include "runner/compiler/compilation.h"
#include "runner/compiler/schedule/form.h"
#include "tank/base/digest.h"

// A fusion and its kernel, which its repeats may share.
typedef struct {
  const Fusion *fusion;
  const Form *form;
  const Kernel *kernel;
  const char *glsl;  // For one instance.
  Digest digest;     // Of that.
  const char *listing;
} BuiltKernel;

// Fills in all of the compilation, and adds a listing for each shader whose kernel has one.
MUST_CHECK Error *assemble(Arena *arena, Program *program, const BuiltKernel *kernels, size_t count,
                           const CompileTarget *target, Compilation *compilation);
