// Narrow factors of a matmul, and the 32-bit words into which their elements are packed.
#pragma once

#include "runner/compiler/schedule/builder.h"

// The narrowest of f16, bf16, i8 and u8 that is known to hold `value`, or else its own dtype.
DType pack_find_dtype(const Expr *value);

static inline int64_t pack_count(DType dtype) {
  int64_t size_bytes = (int64_t)dtype_info(dtype)->size_bytes;
  return size_bytes < 4 ? 4 / size_bytes : 1;
}

// One word of pack_count(dtype) values, the first in its lowest bits. A wide value stays as it is.
Instruction *pack_word(Builder *builder, DType dtype, Instruction *const *values);

// How a matmul's factors are held: as bytes if dot products are to multiply them, or else as wide
// as its sums.
typedef struct {
  DType dtypes[2];
} Packing;

Packing pack_for_products(const Problem *problem);

// `sum` plus the products of a word of each factor.
Instruction *pack_multiply(Block *block, Packing packing, Instruction *const words[2],
                           Instruction *sum);
