// Affine quantization: integers, called levels, that stand for (level - zero) * scale.
#pragma once

#include "gen/nn/convolution.h"

// The scale and the zero broadcast to the levels' shape.
typedef struct {
  const Node *levels;
  const Node *scale;
  const Node *zero;  // Optional.
} Affine;

// The levels nearest to x, ties to even, as `dtype`. They saturate at the ends of that, or of an
// integer of so many `bits` if that is not 0. The quotient is rounded to the scale's dtype first.
const Node *graph_quantize_affine(Graph *graph, const Node *x, const Node *scale, const Node *zero,
                                  DType dtype, int bits);

// In f32, or in f64 if the scale is.
const Node *graph_dequantize_affine(Graph *graph, Affine x);

// Levels of u8, with the one scale and zero that just cover x and 0.
Affine graph_quantize_to_range(Graph *graph, const Node *x);

// Each of the u8 `bytes` as integers of 2, 4 or 8 `bits`, from its low end, along the last axis.
// `dtype` is u8, or i8 if they are signed.
const Node *graph_unpack_bits(Graph *graph, const Node *bytes, int bits, DType dtype);

// ---- Products of 8-bit levels less their zeros, as i32. The scales are not read. The levels
// themselves are multiplied, as i8, and the zeros are made up for afterwards.

// As graph_matmul. The zeros do not vary along the axis that is summed.
const Node *graph_matmul_levels(Graph *graph, Affine a, Affine b);

// As graph_convolution, with `weight` in place of its own, and not transposed. x has one zero, and
// the weight may have one for each filter.
const Node *graph_convolve_levels(Graph *graph, Affine x, Affine weight, Convolution convolution);
