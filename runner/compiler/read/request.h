// What is to be read: a function, and its arguments.
#pragma once

#include "tank/base/tensor.h"
#include "tank/mlir/module.h"

typedef struct {
  const char *name;
  Tensor tensor;
  bool is_resident;  // Its elements are final. Otherwise the program holds for any of its shape.
} Argument;

typedef struct {
  MlirOperation function;
  const Argument *arguments;
  size_t argument_count;
  Arena *constants;  // For those that have to be converted.

  // For the program's pool. The compiler sets these.
  unsigned narrow_dtypes;
  size_t max_narrow_bytes;
} ReadRequest;
