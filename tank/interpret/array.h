// The interpreter's tensors. Their elements are shared and counted, so that memory follows what is
// live, and an operation that holds the last reference writes in place.
#pragma once

#include "tank/tensor.h"

enum { MAX_LOOPS = 16 };

typedef struct {
  Tensor tensor;
  struct Storage *storage;  // NULL if the elements are borrowed.
} Array;

// Where the element of each point of a loop nest lies: at `offset` plus each index times its
// stride.
typedef struct {
  int64_t offset;
  int64_t strides[MAX_LOOPS];
} Layout;

// The dtype in which computed elements of `dtype` are kept: f64 for any float.
DType array_wide_dtype(DType dtype);

// Zeroed elements for an array whose dtype and shape are set.
MUST_CHECK Error *array_alloc(Array *array);

Array array_share(const Array *array);
void array_release(Array *array);  // Leaves it empty, and accepts an empty one.

// Hands this reference to `arena`.
Tensor array_finish(Array *array, Arena *arena);

// The elements of `source`, wide and held by nobody else. May leave `source` empty.
MUST_CHECK Error *array_take(Array *source, Array *out_array);

// Only for an array that came from array_alloc or array_take.
static inline void *array_elements(const Array *array) { return (void *)array->tensor.data; }

Layout layout_row_major(const Shape *shape);

// Copies an element for each point of `sizes`. The layouts must stay within their tensors.
void array_copy(Array *to, const Layout *to_layout, const Tensor *from, const Layout *from_layout,
                const Shape *sizes);
