// Evaluates linalg on tensors on the host, straight from MLIR's own objects. It shares no code with
// the Vulkan compiler, so that it can judge it.
//
// Calls must be inlined; no other pass is needed. Shapes may be dynamic. An operation that it lacks
// is ERROR_UNSUPPORTED. A failed assertion is ERROR_INPUT, and so is a result that depends on a
// read out of bounds or on an integer division by zero. Results do not depend on the thread count.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/interpret/arithmetic.h"

// A scalar is a tensor of rank 0.
typedef struct {
  MlirValue value;
  Tensor tensor;
  const void *high;  // For a wanted interval, the upper ends. NULL if they equal the lower.
} Binding;

typedef struct {
  Binding *items;
  size_t count;
} Bindings;

// A new list with both.
Bindings bindings_join(Arena *arena, Bindings first, Bindings second);

// The block's arguments, with one of `tensors` each.
Bindings interpret_bind_arguments(Arena *arena, MlirBlock block, const Tensor *tensors);

// Fills in the tensors of `wanted` by running only the operations that lie between them and
// `known`. All the values belong to one function's own block. A float result is f32 or f64, unless
// it merely rearranges given elements. Results belong to `arena`, or view `known` or the module.
MUST_CHECK Error *interpret_values(Arena *arena, Bindings known, Arithmetic arithmetic,
                                   Bindings wanted);

// Runs all of `function`, with its assertions. Results are as above.
MUST_CHECK Error *interpret_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                                     Arithmetic arithmetic, Tensor **out_results);

// The artifact's entry function, with its calls inlined, until `arena` is destroyed. This and the
// next open the IR in this process, so call them in a child (tank/mlir/module.h says why).
MUST_CHECK Error *interpret_open(Arena *arena, const Artifact *artifact,
                                 MlirOperation *out_function);

// The artifact's outputs, computed in f64 and rounded once.
MUST_CHECK Error *interpret_artifact(Arena *arena, const Artifact *artifact, const Tensor *inputs,
                                     Tensor **out_outputs);

// A copy of a result, rounded to `dtype`.
MUST_CHECK Error *interpret_round(Arena *arena, const Tensor *result, DType dtype,
                                  Tensor *out_tensor);
