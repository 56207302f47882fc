// The interpreter's tensors. Their elements are reference-counted, so they are freed after their
// last use, and an operation that holds the only reference writes in place.
#pragma once

#include "tank/base/tensor.h"

enum { MAX_LOOPS = 16 };

typedef struct {
  Tensor tensor;
  struct Storage *storage;  // NULL if the elements are borrowed.

  // For intervals, their upper ends, laid out like the lower ends in `tensor`. Otherwise NULL.
  const void *high;
  struct Storage *high_storage;
} Array;

// Where the element of each point of a loop nest lies: at `offset` plus each index times its
// stride.
typedef struct {
  int64_t offset;
  int64_t strides[MAX_LOOPS];
} Layout;

// Zeroed elements for an array whose dtype and shape are set.
MUST_CHECK Error *array_alloc(Array *array);

// The same, for a caller that writes every element.
MUST_CHECK Error *array_reserve(Array *array);

Array array_share(const Array *array);
void array_release(Array *array);  // Leaves it empty, and accepts an empty one.

// Hands this reference to `arena`.
Tensor array_finish(Array *array, Arena *arena);

// Gives `array`, whose dtype is set, the shape and elements of `source`, in storage that is not
// shared. May leave `source` empty. The upper ends of intervals are not taken.
MUST_CHECK Error *array_take(Array *source, Array *array);

// Takes the upper ends out of `array`. If it has none, they are its own elements.
Array array_split(Array *array);

// Moves `high`, which has the array's dtype and shape, in as its upper ends.
void array_join(Array *array, Array *high);

// Drops upper ends that are all equal to the lower ones.
void array_drop_equal_ends(Array *array);

// Only for an array that came from array_alloc, array_reserve or array_take.
static inline void *array_elements(const Array *array) { return (void *)array->tensor.data; }

Layout layout_row_major(const Shape *shape);

// Copies an element for each point of `sizes`. The layouts must stay within their tensors.
void array_copy(Array *to, const Layout *to_layout, const Tensor *from, const Layout *from_layout,
                const Shape *sizes);
