#include "tank/base/tensor.h"

#include <inttypes.h>
#include <string.h>

#include "tank/base/text.h"

bool shape_equal(const Shape *a, const Shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

bool shape_fits(const Shape *shape, const Shape *declared) {
  bool fits = shape->rank == declared->rank;
  for (size_t i = 0; fits && i < shape->rank; i++)
    fits = declared->dims[i] == DIM_DYNAMIC || declared->dims[i] == shape->dims[i];
  return fits;
}

Error *shape_check(const Shape *shape, DType dtype) {
  if (shape->rank > MAX_RANK)
    return error_new(ERROR_INPUT, "a tensor has %zu dimensions; the limit is %d", shape->rank,
                     MAX_RANK);
  // An empty dimension counts as 1, so that strides cannot overflow either.
  size_t size_bytes = dtype_info(dtype)->size_bytes;
  for (size_t i = 0; i < shape->rank; i++) {
    int64_t dim = shape->dims[i];
    if (dim < 0) return error_new(ERROR_INPUT, "dimension %zu has size %" PRId64, i, dim);
    if (__builtin_mul_overflow(size_bytes, dim ? dim : 1, &size_bytes) ||
        size_bytes > MAX_TENSOR_BYTES) {
      Arena *arena = arena_create();
      Error *err = error_new(ERROR_INPUT, "%s is larger than the limit of %zu GiB for one tensor",
                             shape_describe(arena, shape, dtype), MAX_TENSOR_BYTES >> 30);
      arena_destroy(arena);
      return err;
    }
  }
  return NULL;
}

Error *shape_check_declared(const Shape *shape, DType dtype) {
  Shape least = *shape;
  for (size_t i = 0; i < least.rank && i < MAX_RANK; i++)
    if (least.dims[i] == DIM_DYNAMIC) least.dims[i] = 1;
  return shape_check(&least, dtype);
}

size_t shape_count(const Shape *shape) {
  size_t count = 1;
  for (size_t i = 0; i < shape->rank; i++) count *= (size_t)shape->dims[i];
  return count;
}

const char *shape_describe(Arena *arena, const Shape *shape, DType dtype) {
  Text text = {0};
  text_printf(&text, "%s[", dtype_info(dtype)->name);
  for (size_t i = 0; i < shape->rank; i++) {
    if (i) text_puts(&text, ",");
    if (shape->dims[i] == DIM_DYNAMIC)
      text_puts(&text, "?");
    else
      text_printf(&text, "%" PRId64, shape->dims[i]);
  }
  text_puts(&text, "]");
  return text_finish(&text, arena);
}

const char *shape_describe_index(Arena *arena, const Shape *shape, size_t index) {
  Text text = {0};
  size_t stride = shape_count(shape);
  for (size_t i = 0; i < shape->rank; i++) {
    stride /= (size_t)shape->dims[i];
    text_printf(&text, "[%zu]", index / stride);
    index %= stride;
  }
  return text_finish(&text, arena);
}

size_t tensor_size_bytes(const Tensor *tensor) {
  return shape_count(&tensor->shape) * dtype_info(tensor->dtype)->size_bytes;
}

Error *tensor_alloc(Arena *arena, Tensor *tensor, void **out_data) {
  Error *err;
  if ((err = shape_check(&tensor->shape, tensor->dtype))) return err;
  if ((err = arena_alloc_large(arena, tensor_size_bytes(tensor), out_data))) return err;
  tensor->data = *out_data;
  return NULL;
}
