// ONNX's element types, and the elements of a TensorProto in each of the ways that it holds them.
#pragma once

#include "gen/onnx/external.h"
#include "tank/base/tensor.h"

typedef struct {
  DType dtype;
  int bits;  // 4 or 2 for an integer that is narrower than the i8 or u8 that holds it; else 0.
} ElementType;

// The error names a type that tank lacks.
MUST_CHECK Error *element_type_of(int64_t code, ElementType *out_type);

typedef struct {
  ElementType type;
  Shape shape;
  Tensor tensor;       // For narrow integers, a vector of u8 that is filled from the low bits up.
  bool is_transposed;  // `tensor` is then the transpose of the matrix of `shape`.
} StoredTensor;

// The elements may point into `proto` or into external data.
MUST_CHECK Error *stored_tensor_read(Arena *arena, ExternalData *external, const TensorProto *proto,
                                     StoredTensor *out_stored);

// For a matrix of whole bytes that was read from `proto`, whose own bytes it may overwrite.
MUST_CHECK Error *stored_tensor_transpose(Arena *arena, ExternalData *external,
                                          const TensorProto *proto, StoredTensor *stored);
