// Quantizing and dequantizing, and products of quantized tensors.
#include <inttypes.h>

#include "gen/graph/op.h"
#include "gen/nn/formula.h"
#include "gen/nn/products.h"
#include "gen/onnx/constant.h"
#include "gen/onnx/operators.h"

// So many products of two 8-bit differences fit in an i32.
enum { MAX_EXACT_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

static bool is_single(Graph *graph, const Node *x) {
  return size_product(graph, &x->shape, 0, x->shape.rank) == 1;
}

// NULL if it is left out, or is known to be all zeros.
static const Node *input_zero(Call *call, size_t index) {
  Folding *folding = call->translator->folding;
  const Node *zero = input_optional(call, index);
  if (zero && !op_is_integer(zero->dtype))
    return graph_fail(call->graph, "its zero point is no integer");
  const Folded *known =
      zero && !folding_reads_inputs(folding, zero) ? folding_evaluate(folding, zero) : NULL;
  for (size_t i = 0; known && i < known->count; i++)
    if (known->cells[i].integer) return zero;
  return known ? NULL : zero;
}

// ---- One tensor

// Makes a scale or a zero point broadcast to x. It is one number, or one for each position along an
// axis, or one for each block of positions.
static const Node *fit(Call *call, const Node *given, const Node *x) {
  Graph *graph = call->graph;
  attribute_ignore(call, "axis block_size");
  if (!given || is_single(graph, given))
    return given ? graph_reshape(graph, given, (Shape){0}) : NULL;
  size_t axis = attribute_axis(call, "axis", 1, x->shape.rank);
  if (!attribute_int(call, "block_size", 0)) {
    Shape shape = {x->shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    shape.dims[axis] = x->shape.dims[axis];
    return graph_reshape(graph, given, shape);
  }
  const Node *each = graph_repeat(graph, given, axis, attribute_count(call, "block_size"), true);
  return graph_broadcast(graph, graph_narrow(graph, each, axis, 0, x->shape.dims[axis]), x->shape);
}

const Node *onnx_quantize(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0), *scale = input_tensor(call, 1),
             *zero = input_optional(call, 2);
  ElementType type = attribute_type(call, "output_dtype", (ElementType){DTYPE_U8});
  if (zero) type = (ElementType){zero->dtype, input_value(call, 2)->bits};
  DType own = dtype_info(scale->dtype)->is_float ? scale->dtype : DTYPE_F32;
  scale = graph_cast(graph, scale, attribute_type(call, "precision", (ElementType){own}).dtype);
  attribute_ignore(call, "saturate");  // It is for 8-bit floats.
  if (!op_is_integer(type.dtype)) return graph_fail(graph, "it can give only integers");
  const Node *y = graph_quantize_affine(graph, x, fit(call, scale, x),
                                        fit(call, input_zero(call, 2), x), type.dtype, type.bits);
  return output_add_value(call, (Value){y, type.bits});
}

const Node *onnx_dequantize(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0), *scale = input_tensor(call, 1);
  Affine *affine = arena_alloc(graph->arena, 1, sizeof *affine);
  *affine = (Affine){x, fit(call, scale, x), fit(call, input_zero(call, 2), x)};
  DType dtype = attribute_type(call, "output_dtype", (ElementType){scale->dtype}).dtype;
  const Node *y = graph_round(graph, graph_dequantize_affine(graph, *affine));
  return output_add_value(call, (Value){graph_cast(graph, y, dtype), .dequantized = affine});
}

const Node *onnx_dynamic_quantize(Call *call) {
  Affine y = graph_quantize_to_range(call->graph, input_tensor(call, 0));
  output_add(call, y.levels);
  output_add(call, y.scale);
  return y.zero;
}

// ---- The integer ops

// Makes a scale or a zero point broadcast to a product of matrices. A vector for the left factor
// has an element for each row.
static const Node *fit_factor(Graph *graph, const Node *given, bool is_left) {
  if (!given) return NULL;
  if (is_single(graph, given)) return graph_reshape(graph, given, (Shape){0});
  return is_left && given->shape.rank == 1 ? graph_unsqueeze(graph, given, 1) : given;
}

static const Node *multiply_levels(Call *call, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  Graph *graph = call->graph;
  return graph_matmul_levels(
      graph,
      (Affine){input_tensor(call, a), .zero = fit_factor(graph, input_zero(call, a_zero), true)},
      (Affine){input_tensor(call, b), .zero = fit_factor(graph, input_zero(call, b_zero), false)});
}

static const Node *convolve_levels(Call *call, size_t x_zero, size_t weight, size_t weight_zero,
                                   const Node *bias) {
  const Node *x = input_tensor(call, 0), *levels = input_tensor(call, weight);
  Convolution convolution = call_convolution(call, x, levels);
  convolution.bias = bias;
  return graph_convolve_levels(call->graph, (Affine){x, .zero = input_zero(call, x_zero)},
                               (Affine){levels, .zero = input_zero(call, weight_zero)},
                               convolution);
}

const Node *onnx_matmul_integer(Call *call) { return multiply_levels(call, 0, 2, 1, 3); }
const Node *onnx_conv_integer(Call *call) { return convolve_levels(call, 2, 1, 3, NULL); }

// The inputs of QLinearMatMul and QLinearConv.
enum {
  LEFT,
  LEFT_SCALE,
  LEFT_ZERO,
  RIGHT,
  RIGHT_SCALE,
  RIGHT_ZERO,
  OUTPUT_SCALE,
  OUTPUT_ZERO,
  BIAS
};

static const Node *requantize(Call *call, const Node *sums, const Node *left_scale,
                              const Node *right_scale) {
  Graph *graph = call->graph;
  const Node *zero = fit_factor(graph, input_tensor(call, OUTPUT_ZERO), true);
  if (!op_is_integer(zero->dtype)) return graph_fail(graph, "it can give only integers");
  const Node *steps = COMPUTE_STORED(graph, DTYPE_F32, "$0 * stored(stored($1 * $2) / $3)",
                                     graph_cast(graph, sums, DTYPE_F32), left_scale, right_scale,
                                     fit_factor(graph, input_wide(call, OUTPUT_SCALE), true));
  return graph_quantize_affine(graph, graph_round(graph, steps), graph_scalar(graph, DTYPE_F32, 1),
                               zero, zero->dtype, 0);
}

const Node *onnx_quantized_matmul(Call *call) {
  return requantize(call, multiply_levels(call, LEFT, LEFT_ZERO, RIGHT, RIGHT_ZERO),
                    fit_factor(call->graph, input_wide(call, LEFT_SCALE), true),
                    fit_factor(call->graph, input_wide(call, RIGHT_SCALE), false));
}

static const Node *along_channels(Graph *graph, const Node *scale, const Node *y) {
  return graph_place(graph, graph_ravel(graph, graph_widen(graph, scale)), y->shape, 1);
}

const Node *onnx_quantized_conv(Call *call) {
  Graph *graph = call->graph;
  const Node *sums =
      convolve_levels(call, LEFT_ZERO, RIGHT, RIGHT_ZERO, input_optional(call, BIAS));
  return requantize(call, sums, graph_reshape(graph, input_wide(call, LEFT_SCALE), (Shape){0}),
                    along_channels(graph, input_tensor(call, RIGHT_SCALE), sums));
}

// ---- Products of dequantized tensors

// Whether the input was dequantized from 8 bits, with scales that vary at most along `axis`, which
// counts from the end.
static bool find_levels(Call *call, size_t index, int64_t axis, Affine *out_affine) {
  const Value *value = input_value(call, index);
  if (call->graph->error || !value->dequantized ||
      op_compute_dtype(value->node->dtype) != DTYPE_F32)
    return false;
  Affine affine = *out_affine = *value->dequantized;
  const Node *parts[] = {affine.scale, affine.zero ?: affine.scale};
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    const Shape *shape = &parts[i]->shape;
    if (shape->rank &&
        (!axis || size_product(call->graph, shape, 0, shape->rank) != dim(parts[i], axis)))
      return false;
  }
  return affine.levels->shape.rank >= 2 &&
         (affine.levels->dtype == DTYPE_I8 || affine.levels->dtype == DTYPE_U8);
}

static Affine transposed(Graph *graph, Affine x) {
  const Node **parts[] = {&x.levels, &x.scale, &x.zero};
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (*parts[i] && (*parts[i])->shape.rank) *parts[i] = graph_swap_last_axes(graph, *parts[i]);
  return x;
}

static const Node *scale_sums(Graph *graph, const Node *sums, const Node *left_scale,
                              const Node *right_scale) {
  return COMPUTE(graph, "$0 * ($1 * $2)", graph_cast(graph, sums, DTYPE_F32),
                 graph_cast(graph, left_scale, DTYPE_F32),
                 graph_cast(graph, right_scale, DTYPE_F32));
}

const Node *quantized_matmul(Call *call, bool transposes_a, bool transposes_b) {
  Graph *graph = call->graph;
  Affine a, b;
  if (!find_levels(call, 0, transposes_a ? -1 : -2, &a) ||
      !find_levels(call, 1, transposes_b ? -2 : -1, &b))
    return NULL;
  if (transposes_a) a = transposed(graph, a);
  if (transposes_b) b = transposed(graph, b);
  if (!size_at_most(graph, dim(a.levels, -1), MAX_EXACT_TERMS)) return NULL;
  return scale_sums(graph, graph_matmul_levels(graph, a, b), a.scale, b.scale);
}

const Node *quantized_convolution(Call *call, Convolution convolution) {
  Graph *graph = call->graph;
  const Shape *filters = &convolution.weight->shape;
  Affine x, weight;
  if (!find_levels(call, 0, 0, &x) || !find_levels(call, 1, -(int64_t)filters->rank, &weight) ||
      !size_at_most(graph, size_product(graph, filters, 1, filters->rank), MAX_EXACT_TERMS))
    return NULL;
  const Node *sums = graph_convolve_levels(graph, x, weight, convolution);
  return scale_sums(graph, sums, x.scale, along_channels(graph, weight.scale, sums));
}

// ---- MatMulNBits. Its weight is [rows, blocks, bytes of a block], with a scale for each block.

// Nibbles around 8 are what graph_dequantize takes, once four bytes count as a word. NULL if the
// bytes are no weight, or are not aligned for that.
static const Node *as_words(Call *call, const Node *bytes, Shape shape) {
  const Tensor *tensor = bytes->attributes;
  if (bytes->op != &weight_op || (uintptr_t)tensor->data % sizeof(int32_t) || shape.dims[2] % 4)
    return NULL;
  shape.dims[2] /= 4;
  return constant_of_tensor(call->translator, (Tensor){DTYPE_I32, shape, tensor->data},
                            arena_printf(call->graph->arena, "%s.words", bytes->name));
}

// [rows, blocks, 1]. They are packed as the weight is, unless they are floats.
static const Node *read_block_zeros(Call *call, int bits, Size rows, Size blocks) {
  Graph *graph = call->graph;
  const Node *zeros = input_optional(call, 3);
  if (!zeros) return graph_integer(graph, DTYPE_U8, 1 << (bits - 1));
  if (zeros->dtype == DTYPE_U8) {
    zeros = graph_reshape(graph, zeros, SHAPE(rows, (blocks * bits + 7) / 8));
    zeros = graph_narrow(graph, graph_unpack_bits(graph, zeros, bits, DTYPE_U8), 1, 0, blocks);
  }
  return graph_reshape(graph, zeros, SHAPE(rows, blocks, 1));
}

const Node *onnx_matmul_n_bits(Call *call) {
  Graph *graph = call->graph;
  int64_t depth = attribute_count(call, "K"), rows = attribute_count(call, "N");
  int64_t block = attribute_count(call, "block_size"), bits = attribute_int(call, "bits", 4);
  attribute_ignore(call, "accuracy_level");  // It allows less precision, and asks for none.
  const Node *x = input_of_rank(call, 0, 1, MAX_RANK), *given = input_tensor(call, 1);
  if ((bits != 2 && bits != 4 && bits != 8) || given->dtype != DTYPE_U8)
    return graph_fail(graph, "tank supports weights of 2, 4 and 8 bits, in bytes");
  int64_t blocks = (depth + block - 1) / block;
  const Node *bytes = graph_reshape(graph, given, SHAPE(rows, blocks, block * bits / 8));
  const Node *scales = graph_reshape(graph, input_tensor(call, 2), SHAPE(rows, blocks));
  const Node *words = !graph->error && bits == 4 && !input_value(call, 3)
                          ? as_words(call, given, bytes->shape)
                          : NULL;
  const Node *weight =
      words ? graph_dequantize(graph, words, scales)
            : graph_dequantize_affine(graph,
                                      (Affine){graph_unpack_bits(graph, bytes, (int)bits, DTYPE_U8),
                                               graph_unsqueeze(graph, scales, 2),
                                               read_block_zeros(call, (int)bits, rows, blocks)});
  weight = graph_narrow(graph, graph_flatten(graph, weight, 1, MAX_RANK), 1, 0, depth);
  return graph_linear(graph, x, graph_cast(graph, weight, x->dtype), input_optional(call, 5));
}
