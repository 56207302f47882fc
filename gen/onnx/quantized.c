// Quantizing and dequantizing, and products of quantized tensors.

#include <string.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"
#include "gen/onnx/operators.h"

// An i32 can hold the sum of this many products of two 8-bit differences.
enum { MAX_EXACT_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

static bool is_single(Graph *graph, const Node *x) { return size_total(graph, &x->shape) == 1; }

// Of rank 0. NULL stays so.
static const Node *as_number(Graph *graph, const Node *x) {
  return x ? graph_reshape(graph, x, (Shape){0}) : NULL;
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
  if (!given || is_single(graph, given)) return as_number(graph, given);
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
  zero = fit(call, input_zero(call, 2), x);
  const Node *y = graph_quantize_affine(graph, x, fit(call, scale, x), zero, type.dtype, type.bits);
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
  if (!given || is_single(graph, given)) return as_number(graph, given);
  return is_left && given->shape.rank == 1 ? graph_unsqueeze(graph, given, 1) : given;
}

static const Node *multiply_levels(Call *call, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  Graph *graph = call->graph;
  Affine left = {input_tensor(call, a), .zero = fit_factor(graph, input_zero(call, a_zero), true)};
  Affine right = {input_tensor(call, b),
                  .zero = fit_factor(graph, input_zero(call, b_zero), false)};
  return graph_matmul_levels(graph, left, right);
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
  const Node *one = graph_scalar(graph, DTYPE_F32, 1);
  return graph_quantize_affine(graph, graph_round(graph, steps), one, zero, zero->dtype, 0);
}

const Node *onnx_quantized_matmul(Call *call) {
  const Node *sums = multiply_levels(call, LEFT, LEFT_ZERO, RIGHT, RIGHT_ZERO);
  const Node *left_scale = fit_factor(call->graph, input_wide(call, LEFT_SCALE), true);
  return requantize(call, sums, left_scale,
                    fit_factor(call->graph, input_wide(call, RIGHT_SCALE), false));
}

static const Node *along_channels(Graph *graph, const Node *scale, const Node *y) {
  return graph_place(graph, graph_ravel(graph, graph_widen(graph, scale)), y->shape, 1);
}

const Node *onnx_quantized_conv(Call *call) {
  Graph *graph = call->graph;
  const Node *sums =
      convolve_levels(call, LEFT_ZERO, RIGHT, RIGHT_ZERO, input_optional(call, BIAS));
  const Node *left_scale = as_number(graph, input_wide(call, LEFT_SCALE));
  return requantize(call, sums, left_scale,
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
    if (shape->rank && (!axis || size_total(call->graph, shape) != dim(parts[i], axis)))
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

// ---- ONNX Runtime's ops on levels. Each operand is three inputs, and the output's scale and zero
// point come after them.

static const Node *input_dequantized(Call *call, size_t first) {
  Graph *graph = call->graph;
  return graph_dequantize_affine(
      graph, (Affine){input_tensor(call, first), as_number(graph, input_tensor(call, first + 1)),
                      as_number(graph, input_zero(call, first + 2))});
}

static const Node *quantize_output(Call *call, const Node *y, size_t first) {
  Graph *graph = call->graph;
  DType dtype = (input_optional(call, first + 1) ?: input_tensor(call, 0))->dtype;
  if (!op_is_integer(dtype)) return graph_fail(graph, "it can give only integers");
  const Node *scale = as_number(graph, input_tensor(call, first));
  const Node *zero = as_number(graph, input_zero(call, first + 1));
  return graph_quantize_affine(graph, graph_round(graph, y), scale, zero, dtype, 0);
}

const Node *onnx_quantized_formula(Call *call) {
  size_t count = strstr(call->op->formula, "$1") ? 2 : 1;
  const Node *operands[2];
  for (size_t i = 0; i < count; i++) operands[i] = input_dequantized(call, 3 * i);
  return quantize_output(call, call_formula(call, call->op->formula, operands), 3 * count);
}

const Node *onnx_quantized_global_pool(Call *call) {
  const Node *x = input_dequantized(call, 0);
  size_t rank = x->shape.rank;
  unsigned axes = attribute_int(call, "channels_last", false) ? axes_between(1, rank - 1)
                                                              : axes_between(2, rank);
  return quantize_output(call, graph_keep_axes(call->graph, graph_mean(call->graph, x, axes), axes),
                         3);
}

// Without a scale for its output, it gives floats.
const Node *onnx_quantized_gemm(Call *call) {
  enum { ADDEND = RIGHT_ZERO + 1, SCALE };
  Graph *graph = call->graph;
  Affine a = {input_of_rank(call, LEFT, 2, 2),
              .zero = as_number(graph, input_zero(call, LEFT_ZERO))};
  Affine b = {input_of_rank(call, RIGHT, 2, 2),
              .zero = fit_factor(graph, input_zero(call, RIGHT_ZERO), false)};
  if (attribute_int(call, "transA", false)) a.levels = graph_swap_last_axes(graph, a.levels);
  if (attribute_int(call, "transB", false)) b.levels = graph_swap_last_axes(graph, b.levels);
  const Node *sums = graph_matmul_levels(graph, a, b), *addend = input_optional(call, ADDEND);
  if (addend) sums = graph_binary(graph, SCALAR_ADD, sums, addend);
  const Node *y = scale_sums(graph, sums, as_number(graph, input_tensor(call, LEFT_SCALE)),
                             input_tensor(call, RIGHT_SCALE));
  y = call_formula(call, "$0 * alpha=1", &y);
  return input_value(call, SCALE) ? quantize_output(call, y, SCALE) : y;
}
