// What is to be read: a function, and its arguments.
#pragma once

#include "tank/base/tensor.h"
#include "tank/mlir/module.h"

typedef struct {
  const char *name;
  Tensor tensor;
  bool is_resident;  // Its elements are final. Otherwise the program holds for any of its shape.

  // The plan leaves the function's result number `next` in a carried argument's buffer. That buffer
  // holds elements as kernels write them, which may be wider than on the host. Its tensor needs no
  // data.
  bool is_carried;
  size_t next;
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
