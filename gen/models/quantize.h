// Matrices that are stored as small integers and scales: how they are made, and used in a graph.
#pragma once

#include "gen/ops/ops.h"

typedef enum {
  QUANTIZATION_NONE,

  // Blocks of 32 along a row, each with an f16 scale: the numbers of ggml's Q8_0 and Q4_0. The
  // values are i8[rows, blocks, 32], or i32[rows, blocks, 4] as graph_dequantize reads nibbles.
  // They are turned back into floats for a product.
  QUANTIZATION_Q8,
  QUANTIZATION_Q4,

  // i8[rows, columns] from -127 to 127, for arithmetic on integers alone. Each row has an i32
  // scale, in units of 2^-15.
  QUANTIZATION_INT8,
} Quantization;

// As a spec names them, ended by NULL.
extern const char *const quantization_names[];

// A line is the run of elements that share a scale.
typedef struct {
  Tensor values, scales;  // Without elements.
  size_t line_length;
} QuantizedLayout;

// Refuses columns that are no whole number of blocks.
MUST_CHECK Error *quantize_lay_out(Quantization quantization, int64_t rows, int64_t columns,
                                   QuantizedLayout *out_layout);

// Writes line number `line` of `values`, which start as zeros, and of `scales`. False if an element
// is NaN, or too large for the scale's type.
bool quantize_line(Quantization quantization, const double *elements, size_t length, size_t line,
                   void *values, void *scales);

// A weight of [rows, columns], quantized or not.
typedef struct {
  Quantization quantization;
  const Node *values;
  const Node *scales;  // NULL unless it is quantized.
} Matrix;

// The floats that the matrix stands for, and only the rows that `ids` name, as [..., columns].
// Neither takes QUANTIZATION_INT8.
const Node *matrix_expand(Graph *graph, Matrix matrix, DType dtype);
const Node *matrix_rows(Graph *graph, Matrix matrix, const Node *ids, DType dtype);
