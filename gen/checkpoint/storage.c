#include "gen/checkpoint/storage.h"

#include <string.h>

const TorchDType torch_dtypes[] = {
    {DTYPE_U8, 1, "uint8", "ByteStorage", "U8"},
    {DTYPE_I8, 2, "int8", "CharStorage", "I8"},
    {DTYPE_I16, 3, "int16", "ShortStorage", "I16"},
    {DTYPE_I32, 4, "int32", "IntStorage", "I32"},
    {DTYPE_I64, 5, "int64", "LongStorage", "I64"},
    {DTYPE_F16, 6, "float16", "HalfStorage", "F16"},
    {DTYPE_F32, 7, "float32", "FloatStorage", "F32"},
    {DTYPE_F64, 8, "float64", "DoubleStorage", "F64"},
    {DTYPE_BOOL, 12, "bool", "BoolStorage", "BOOL"},
    {DTYPE_BF16, 13, "bfloat16", "BFloat16Storage", "BF16"},
    {DTYPE_U16, 28, "uint16", NULL, "U16"},
    {DTYPE_U32, 34, "uint32", NULL, "U32"},
    {DTYPE_U64, 35, "uint64", NULL, "U64"},
    {DTYPE_F32, 10, "complex64", "ComplexFloatStorage", .is_complex = true},
    {DTYPE_F64, 11, "complex128", "ComplexDoubleStorage", .is_complex = true},
    {0},
};

StorageView storage_dense_view(DType dtype, Shape shape) {
  StorageView view = {dtype, shape};
  size_t stride = 1;
  for (size_t axis = shape.rank; axis-- > 0; stride *= (size_t)shape.dims[axis])
    view.strides[axis] = (int64_t)stride;
  return view;
}

// The result is negative if the count was negative or overflows.
static int64_t twice(int64_t count) { return count < 0 || count > INT64_MAX / 2 ? -1 : 2 * count; }

bool storage_view_as_real(StorageView *view) {
  size_t rank = view->shape.rank;
  if (rank == MAX_RANK) return false;
  view->offset = twice(view->offset);
  for (size_t axis = 0; axis < rank; axis++) view->strides[axis] = twice(view->strides[axis]);
  view->strides[rank] = 1;
  view->shape.dims[view->shape.rank++] = 2;
  view->is_complex = true;
  return true;
}

static bool fits(const StorageView *view, size_t element_count) {
  int64_t last = view->offset;
  if (last < 0) return false;
  for (size_t axis = 0; axis < view->shape.rank; axis++) {
    int64_t span;
    if (view->strides[axis] < 0 ||
        __builtin_mul_overflow(view->shape.dims[axis] - 1, view->strides[axis], &span) ||
        __builtin_add_overflow(last, span, &last))
      return false;
  }
  return (size_t)last < element_count;
}

static bool is_row_major(const StorageView *view) {
  StorageView dense = storage_dense_view(view->dtype, view->shape);
  for (size_t axis = 0; axis < view->shape.rank; axis++)
    if (view->shape.dims[axis] != 1 && view->strides[axis] != dense.strides[axis]) return false;
  return true;
}

// Copies the elements under dimension `axis`, and returns where the next ones go.
static uint8_t *copy_out(const StorageView *view, size_t axis, const uint8_t *from, uint8_t *to) {
  size_t size = dtype_info(view->dtype)->size_bytes;
  if (axis == view->shape.rank) return mempcpy(to, from, size);
  for (int64_t i = 0; i < view->shape.dims[axis]; i++)
    to = copy_out(view, axis + 1, from + (size_t)(i * view->strides[axis]) * size, to);
  return to;
}

Error *storage_read(Arena *arena, Bytes storage, const StorageView *view, Allowance *allowance,
                    Tensor *out_tensor) {
  Error *err = shape_check(&view->shape, view->dtype);
  if (err) return err;
  Tensor tensor = {view->dtype, view->shape};
  size_t size = dtype_info(view->dtype)->size_bytes;
  bool empty = shape_count(&view->shape) == 0;
  if (!empty && !fits(view, storage.size / size))
    return error_new(ERROR_INPUT, "a tensor of %s reaches outside its %zu bytes of storage",
                     shape_describe(arena, &view->shape, view->dtype), storage.size);

  const uint8_t *first = empty ? NULL : storage.data + (size_t)view->offset * size;
  if (!empty && is_row_major(view) && (uintptr_t)first % size == 0) {
    tensor.data = first;
  } else {
    void *data;
    if ((err = allowance_spend(allowance, tensor_size_bytes(&tensor))) ||
        (err = tensor_alloc(arena, &tensor, &data)))
      return err;
    if (!empty) copy_out(view, 0, first, data);
  }
  *out_tensor = tensor;
  return NULL;
}
