// Dense row-major tensors. A Tensor is a view: its elements belong to an arena or a mapping.
#pragma once

#include "tank/base/arena.h"
#include "tank/base/dtype.h"

enum { MAX_RANK = 8, DIM_DYNAMIC = -1 };
#define MAX_TENSOR_BYTES ((size_t)1 << 38)

typedef struct {
  size_t rank;
  int64_t dims[MAX_RANK];  // Only a declared shape may hold DIM_DYNAMIC; a tensor's never does.
} Shape;

#define SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

typedef struct {
  DType dtype;
  Shape shape;
  const void *data;  // Aligned to the element's size.
} Tensor;

bool shape_equal(const Shape *a, const Shape *b);

// Whether `shape` is `declared` with a size for each dynamic dimension.
bool shape_fits(const Shape *shape, const Shape *declared);

// Refuses negative sizes and more than MAX_TENSOR_BYTES. Call it on any shape from outside, before
// shape_count.
MUST_CHECK Error *shape_check(const Shape *shape, DType dtype);

// The same for a declared shape, whose dynamic sizes count as 1.
MUST_CHECK Error *shape_check_declared(const Shape *shape, DType dtype);

size_t shape_count(const Shape *shape);

// "f32[2,?,384]".
const char *shape_describe(Arena *arena, const Shape *shape, DType dtype);

// "[0][3]", for the element at `index` in row-major order.
const char *shape_describe_index(Arena *arena, const Shape *shape, size_t index);

size_t tensor_size_bytes(const Tensor *tensor);

// Gives `tensor`, whose dtype and shape are set, zeroed elements, and the caller a way to write
// them.
MUST_CHECK Error *tensor_alloc(Arena *arena, Tensor *tensor, void **out_data);

static inline double tensor_f64(const Tensor *tensor, size_t index) {
  return dtype_load_f64(tensor->dtype, tensor->data, index);
}

static inline int64_t tensor_i64(const Tensor *tensor, size_t index) {
  return dtype_load_i64(tensor->dtype, tensor->data, index);
}
