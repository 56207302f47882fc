// PyTorch's tensors as files keep them: a strided view of a run of bytes.
#pragma once

#include "tank/base/allowance.h"
#include "tank/base/tensor.h"

typedef struct {
  DType dtype;
  Shape shape;
  int64_t strides[MAX_RANK];  // These and the offset count elements.
  int64_t offset;
  bool is_complex;  // The last dimension holds each number's real and imaginary part.
} StorageView;

// Checks the view against the storage. The tensor points into it if the view is row-major and
// aligned, and is otherwise a copy, at the cost of `allowance`.
MUST_CHECK Error *storage_read(Arena *arena, Bytes storage, const StorageView *view,
                               Allowance *allowance, Tensor *out_tensor);

// The row-major view of `shape`, which must have passed shape_check.
StorageView storage_dense_view(DType dtype, Shape shape);

// Turns a view that counts complex numbers into one of their parts, as torch.view_as_real does.
// False if that has too many dimensions.
bool storage_view_as_real(StorageView *view);

// A dtype's names in PyTorch's formats.
typedef struct {
  DType dtype;
  int code;                 // In torch.export's schema.
  const char *name;         // In the module torch.
  const char *storage;      // The class of its typed storage, if it has one.
  const char *safetensors;  // In a safetensors header, if tank reads it there.
  bool is_complex;          // Then `dtype` is that of its parts.
} TorchDType;

// Ended by a row without a name.
extern const TorchDType torch_dtypes[];
