// Prepares an artifact's IR for other compilers: gives it static shapes, and inlines its weights.
//
// specialize_artifact opens the IR in a child process. Call the others in one (see
// tank/mlir/module.h).
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/mlir/module.h"

typedef struct {
  const Tensor *inputs;  // One for each input, whose shape it takes. NULL: shapes stay as they are.
  bool inlines_weights;  // The weights become constants, and the function takes only the inputs.
} Specialization;

// A copy of `artifact` for just `only_case`, with its shapes, or with NULL for all its cases.
MUST_CHECK Error *specialize_artifact(Arena *arena, const Artifact *artifact, const Case *only_case,
                                      bool inlines_weights, Artifact *out_artifact);

// Gives MLIR text. With nothing to change, that is the artifact's own IR.
MUST_CHECK Error *specialize_ir(Arena *arena, const Artifact *artifact, Specialization how,
                                Bytes *out_ir);

// These two ready a module for the interpreter, and so end with expand_module. The two above leave
// each operation as it is, for the compiler under test.

// Gives the first `count` arguments of `function` the shapes of `inputs`, and carries them through
// the body to the results. Sizes that depend on the data stay dynamic. This inlines calls and
// canonicalises, so of the module's operations only `function` itself is sure to remain.
MUST_CHECK Error *specialize_shapes(Module *module, MlirOperation function, const Tensor *inputs,
                                    size_t count);

// Inlines the calls in `function`, which stays even if it is private.
MUST_CHECK Error *specialize_inline(Module *module, MlirOperation function);

// ERROR_INPUT unless `function` takes the artifact's inputs and then its weights, and returns what
// it carries.
MUST_CHECK Error *specialize_check_signature(MlirOperation function, const Artifact *artifact);
