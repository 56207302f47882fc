#include "tank/interpret/array.h"

#include <stdlib.h>
#include <string.h>

struct Storage {
  size_t references;
  max_align_t elements[];
};

DType array_wide_dtype(DType dtype) { return dtype_info(dtype)->is_float ? DTYPE_F64 : dtype; }

Error *array_alloc(Array *array) {
  Error *err = shape_check(&array->tensor.shape, array->tensor.dtype);
  if (err) return err;
  size_t size_bytes = tensor_size_bytes(&array->tensor);
  array->storage = calloc(1, sizeof *array->storage + size_bytes);
  if (!array->storage)
    return error_new(ERROR_ENVIRONMENT, "not enough memory for %zu bytes", size_bytes);
  array->storage->references = 1;
  array->tensor.data = array->storage->elements;
  return NULL;
}

Array array_share(const Array *array) {
  if (array->storage) array->storage->references++;
  return *array;
}

static void release_storage(void *resource) {
  struct Storage *storage = resource;
  if (storage && --storage->references == 0) free(storage);
}

void array_release(Array *array) {
  release_storage(array->storage);
  *array = (Array){0};
}

Tensor array_finish(Array *array, Arena *arena) {
  Tensor tensor = array->tensor;
  arena_defer(arena, release_storage, array->storage);
  *array = (Array){0};
  return tensor;
}

Error *array_take(Array *source, Array *out_array) {
  Array array = {.tensor = {array_wide_dtype(source->tensor.dtype), source->tensor.shape}};
  if (source->storage && source->storage->references == 1 &&
      source->tensor.dtype == array.tensor.dtype) {
    *out_array = *source;
    *source = (Array){0};
    return NULL;
  }
  Error *err = array_alloc(&array);
  if (err) return err;
  Layout flat = {.strides = {1}};
  array_copy(&array, &flat, &source->tensor, &flat,
             &SHAPE((int64_t)shape_count(&array.tensor.shape)));
  *out_array = array;
  return NULL;
}

Layout layout_row_major(const Shape *shape) {
  Layout layout = {0};
  int64_t stride = 1;
  for (size_t i = shape->rank; i--; stride *= shape->dims[i]) layout.strides[i] = stride;
  return layout;
}

typedef struct {
  int64_t offset;
  int64_t stride;
} Row;

static void copy_row(Array *to, Row to_row, const Tensor *from, Row from_row, int64_t count) {
  DType dtype = to->tensor.dtype;
  int64_t size = (int64_t)dtype_info(dtype)->size_bytes;
  bool is_verbatim = dtype == from->dtype || !dtype_info(dtype)->is_float;
  char *elements = array_elements(to);
  if (is_verbatim && to_row.stride == 1 && from_row.stride == 1) {
    memcpy(elements + to_row.offset * size, (const char *)from->data + from_row.offset * size,
           (size_t)(count * size));
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    int64_t target = to_row.offset + i * to_row.stride;
    int64_t source = from_row.offset + i * from_row.stride;
    if (is_verbatim)
      memcpy(elements + target * size, (const char *)from->data + source * size, (size_t)size);
    else
      dtype_store_f64(dtype, elements, (size_t)target, tensor_f64(from, (size_t)source));
  }
}

void array_copy(Array *to, const Layout *to_layout, const Tensor *from, const Layout *from_layout,
                const Shape *sizes) {
  size_t last = sizes->rank ? sizes->rank - 1 : 0, count = shape_count(sizes);
  int64_t length = sizes->rank ? sizes->dims[last] : 1;
  for (size_t start = 0; start < count; start += (size_t)length) {
    Row to_row = {to_layout->offset, to_layout->strides[last]};
    Row from_row = {from_layout->offset, from_layout->strides[last]};
    int64_t rest = (int64_t)start / length;
    for (size_t i = last; i--; rest /= sizes->dims[i]) {
      to_row.offset += rest % sizes->dims[i] * to_layout->strides[i];
      from_row.offset += rest % sizes->dims[i] * from_layout->strides[i];
    }
    copy_row(to, to_row, from, from_row, length);
  }
}
