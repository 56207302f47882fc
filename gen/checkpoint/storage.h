// PyTorch's tensors as files keep them: a strided view of a run of bytes.
#pragma once

#include "tank/allowance.h"
#include "tank/tensor.h"

typedef struct {
  DType dtype;
  Shape shape;
  int64_t strides[MAX_RANK];  // These and the offset count elements.
  int64_t offset;
} StorageView;

// Checks the view against the storage. The tensor points into it if the view is row-major and
// aligned, and is otherwise a copy, at the cost of `allowance`.
MUST_CHECK Error *storage_read(Arena *arena, Bytes storage, const StorageView *view,
                               Allowance *allowance, Tensor *out_tensor);

// The row-major view of `shape`, which must have passed shape_check.
StorageView storage_dense_view(DType dtype, Shape shape);

// A dtype's names in PyTorch's formats.
typedef struct {
  DType dtype;
  int code;                 // In torch.export's schema.
  const char *name;         // In the module torch.
  const char *storage;      // The class of its typed storage, if it has one.
  const char *safetensors;  // In a safetensors header.
} TorchDType;

// Ended by a row without a name.
extern const TorchDType torch_dtypes[];
