#include "tank/interpret/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LONG_ROW = 16 };

struct Storage {
  size_t references;
  max_align_t elements[];
};

static Error *allocate(Array *array, bool is_zeroed) {
  Error *err = shape_check(&array->tensor.shape, array->tensor.dtype);
  if (err) return err;
  if (shape_count(&array->tensor.shape) > INT32_MAX)
    return error_new(ERROR_UNSUPPORTED, "a tensor has more than 2^31 elements");
  size_t size_bytes = sizeof *array->storage + tensor_size_bytes(&array->tensor);
  array->storage = is_zeroed ? calloc(1, size_bytes) : malloc(size_bytes);
  if (!array->storage)
    return error_new(ERROR_ENVIRONMENT, "not enough memory for %zu bytes", size_bytes);
  array->storage->references = 1;
  array->tensor.data = array->storage->elements;
  return NULL;
}

Error *array_alloc(Array *array) { return allocate(array, true); }
Error *array_reserve(Array *array) { return allocate(array, false); }

Array array_share(const Array *array) {
  if (array->storage) array->storage->references++;
  if (array->high_storage) array->high_storage->references++;
  return *array;
}

static void release_storage(void *resource) {
  struct Storage *storage = resource;
  if (storage && --storage->references == 0) free(storage);
}

void array_release(Array *array) {
  release_storage(array->storage);
  release_storage(array->high_storage);
  *array = (Array){0};
}

Tensor array_finish(Array *array, Arena *arena) {
  Tensor tensor = array->tensor;
  arena_defer(arena, release_storage, array->storage);
  arena_defer(arena, release_storage, array->high_storage);
  *array = (Array){0};
  return tensor;
}

Error *array_take(Array *source, Array *array) {
  array->tensor.shape = source->tensor.shape;
  if (source->storage && source->storage->references == 1 && !source->high &&
      source->tensor.dtype == array->tensor.dtype) {
    *array = *source;
    *source = (Array){0};
    return NULL;
  }
  Error *err = array_reserve(array);
  if (err) return err;
  Layout flat = {.strides = {1}};
  array_copy(array, &flat, &source->tensor, &flat,
             &SHAPE((int64_t)shape_count(&array->tensor.shape)));
  return NULL;
}

Array array_split(Array *array) {
  if (!array->high) return array_share(array);
  Array high = {{array->tensor.dtype, array->tensor.shape, array->high}, array->high_storage};
  *array = (Array){array->tensor, array->storage};
  return high;
}

void array_join(Array *array, Array *high) {
  *array = (Array){array->tensor, array->storage, high->tensor.data, high->storage};
  *high = (Array){0};
}

void array_drop_equal_ends(Array *array) {
  if (!array->high ||
      memcmp(array->high, array->tensor.data, tensor_size_bytes(&array->tensor)) != 0)
    return;
  Array high = array_split(array);
  array_release(&high);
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

// Always inlined, so that each size gets a loop of its own.
static inline __attribute__((always_inline)) void copy_sized(char *to, int64_t to_stride,
                                                             const char *from, int64_t from_stride,
                                                             int64_t count, int64_t size) {
  for (int64_t i = 0; i < count; i++)
    memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

static void copy_row(Array *to, Row to_row, const Tensor *from, Row from_row, int64_t count) {
  DType dtype = to->tensor.dtype;
  int64_t size = (int64_t)dtype_info(dtype)->size_bytes;
  char *target = (char *)array_elements(to) + to_row.offset * size;
  if (dtype != from->dtype && dtype_info(dtype)->is_float) {
    if (dtype == DTYPE_F64 && to_row.stride == 1)
      dtype_load_run(from->dtype, from->data, from_row.offset, from_row.stride, (size_t)count,
                     (double *)target);
    else
      for (int64_t i = 0; i < count; i++)
        dtype_store_f64(dtype, target + i * to_row.stride * size, 0,
                        tensor_f64(from, (size_t)(from_row.offset + i * from_row.stride)));
    return;
  }
  const char *source = (const char *)from->data + from_row.offset * size;
  if (to_row.stride == 1 && from_row.stride == 1)
    memcpy(target, source, (size_t)(count * size));
  else if (size == 8)
    copy_sized(target, to_row.stride, source, from_row.stride, count, 8);
  else if (size == 4)
    copy_sized(target, to_row.stride, source, from_row.stride, count, 4);
  else
    copy_sized(target, to_row.stride, source, from_row.stride, count, size);
}

void array_copy(Array *to, const Layout *to_layout, const Tensor *from, const Layout *from_layout,
                const Shape *sizes) {
  // The rows run along the last dimension that is long, or else along the longest.
  size_t along = 0, count = shape_count(sizes);
  for (size_t i = 1; i < sizes->rank; i++)
    if (sizes->dims[i] >= MIN(sizes->dims[along], LONG_ROW)) along = i;
  int64_t length = sizes->rank ? sizes->dims[along] : 1, indices[MAX_RANK] = {0};
  Row to_row = {to_layout->offset, to_layout->strides[along]};
  Row from_row = {from_layout->offset, from_layout->strides[along]};
  for (size_t done = 0; done < count; done += (size_t)length) {
    copy_row(to, to_row, from, from_row, length);
    for (size_t i = sizes->rank; i--;) {
      if (i == along) continue;
      int64_t step = ++indices[i] < sizes->dims[i] ? 1 : 1 - indices[i];
      to_row.offset += step * to_layout->strides[i];
      from_row.offset += step * from_layout->strides[i];
      if (step == 1) break;
      indices[i] = 0;
    }
  }
}
