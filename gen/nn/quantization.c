#include "gen/nn/quantization.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"

const Node *graph_quantize_affine(Graph *graph, const Node *x, const Node *scale, const Node *zero,
                                  DType dtype, int bits) {
  const DTypeInfo *info = dtype_info(dtype);
  double count = ldexp(1, bits ?: 8 * (int)info->size_bytes),
         least = info->is_signed ? -count / 2 : 0;
  const Node *levels = COMPUTE_STORED(graph, scale->dtype, "round(stored($0 / $1))",
                                      graph_widen(graph, graph_cast(graph, x, scale->dtype)),
                                      graph_widen(graph, scale));
  if (zero) levels = COMPUTE(graph, "$0 + $1", levels, graph_cast(graph, zero, levels->dtype));
  levels = graph_binary_number(graph, SCALAR_MAX, levels, least);
  return graph_cast(graph, graph_binary_number(graph, SCALAR_MIN, levels, least + count - 1),
                    dtype);
}

const Node *graph_dequantize_affine(Graph *graph, Affine x) {
  const Node *scale = graph_widen(graph, x.scale);
  const Node *levels = graph_cast(graph, x.levels, scale->dtype);
  if (x.zero) levels = COMPUTE(graph, "$0 - $1", levels, graph_cast(graph, x.zero, scale->dtype));
  return COMPUTE(graph, "$0 * $1", levels, scale);
}

Affine graph_quantize_to_range(Graph *graph, const Node *x) {
  unsigned all = axes_between(0, x->shape.rank);
  const Node *least = COMPUTE(graph, "min($0, 0)", graph_reduce(graph, SCALAR_MIN, x, all));
  const Node *scale =
      COMPUTE_STORED(graph, x->dtype,
                     "range := stored(max($0, 0) - $1); where(range == 0, 1, stored(range / 255))",
                     graph_reduce(graph, SCALAR_MAX, x, all), least);
  const Node *zero =
      graph_quantize_affine(graph, COMPUTE(graph, "-$0", least), scale, NULL, DTYPE_U8, 0);
  return (Affine){graph_quantize_affine(graph, x, scale, zero, DTYPE_U8, 0), scale, zero};
}

const Node *graph_unpack_bits(Graph *graph, const Node *bytes, int bits, DType dtype) {
  if (bits == 8) return graph_cast(graph, bytes, dtype);
  size_t rank = bytes->shape.rank;
  Shape shape = bytes->shape;
  shape_append(graph, &shape, 8 / bits);
  const Node *places = graph_cast(graph, graph_iota(graph, 8 / bits), DTYPE_I32);
  const Node *fields = COMPUTE(graph, "shift_right($0, $1 * $2) & $3",
                               graph_cast(graph, graph_place(graph, bytes, shape, 0), DTYPE_I32),
                               places, graph_integer(graph, DTYPE_I32, bits),
                               graph_integer(graph, DTYPE_I32, (1 << bits) - 1));
  if (dtype_info(dtype)->is_signed)
    fields =
        COMPUTE(graph, "($0 ^ $1) - $1", fields, graph_integer(graph, DTYPE_I32, 1 << (bits - 1)));
  return graph_flatten(graph, graph_cast(graph, fields, dtype), rank - 1, rank + 1);
}

// ---- Products

// The same numbers, from levels of i8 and a zero of i32.
static Affine make_signed(Graph *graph, Affine x) {
  if (x.zero) x.zero = graph_cast(graph, x.zero, DTYPE_I32);
  if (x.levels->dtype == DTYPE_I8) return x;
  if (x.levels->dtype != DTYPE_U8)
    graph_fail(graph, "%s is no 8-bit integer", op_describe(graph, x.levels));
  x.levels = graph_cast(graph, COMPUTE(graph, "$0 ^ 128", x.levels), DTYPE_I8);
  x.zero = x.zero ? COMPUTE(graph, "$0 - 128", x.zero) : graph_integer(graph, DTYPE_I32, -128);
  return x;
}

static const Node *sum_levels(Graph *graph, const Node *levels, unsigned axes) {
  return graph_reduce(graph, SCALAR_ADD, graph_cast(graph, levels, DTYPE_I32), axes);
}

typedef struct {
  const Node *sum;  // Of its levels. It is read only if the other factor has a zero.
  const Node *zero;
} ZeroTerms;

// Over `count` terms, sum((a - y) * (b - z)) = sum(a * b) - y * sum(b) - z * (sum(a) - count * y).
static const Node *subtract_zeros(Graph *graph, const Node *products, ZeroTerms a, ZeroTerms b,
                                  Size count) {
  if (a.zero) products = COMPUTE(graph, "$0 - $1 * $2", products, a.zero, b.sum);
  if (!b.zero) return products;
  if (a.zero)
    a.sum = COMPUTE(graph, "$0 - $1 * $2", a.sum, a.zero, graph_size_as(graph, count, DTYPE_I32));
  return COMPUTE(graph, "$0 - $1 * $2", products, b.zero, a.sum);
}

// Both have two dimensions or more.
static const Node *multiply_matrices(Graph *graph, const Node *a, const Node *b) {
  if (b->shape.rank > 2) {
    Node batches[] = {
        {.shape = shape_splice(graph, &a->shape, a->shape.rank - 2, MAX_RANK, SHAPE(1, 1))},
        {.shape = shape_splice(graph, &b->shape, b->shape.rank - 2, MAX_RANK, SHAPE(1, 1))}};
    Shape common = graph_broadcast_shape(graph, (const Node *[]){batches, batches + 1}, 2);
    size_t end = common.rank - 2;
    a = graph_broadcast(graph, a,
                        shape_splice(graph, &common, end, MAX_RANK, SHAPE(dim(a, -2), dim(a, -1))));
    b = graph_broadcast(graph, b,
                        shape_splice(graph, &common, end, MAX_RANK, SHAPE(dim(b, -2), dim(b, -1))));
  }
  if (graph->error) return a;
  const char *batch = arena_strndup(graph->arena, "abcdef", a->shape.rank - 2);
  const char *equation =
      arena_printf(graph->arena, "%sik,%skj->%sij", batch, b->shape.rank > 2 ? batch : "", batch);
  return graph_contract_integers(graph, equation, a, b);
}

const Node *graph_matmul_levels(Graph *graph, Affine a, Affine b) {
  if (a.levels->shape.rank == 1) {
    a.levels = graph_unsqueeze(graph, a.levels, 0);
    const Node *row = graph_matmul_levels(graph, a, b);
    return graph_pick(graph, row, row->shape.rank - 1 - (b.levels->shape.rank > 1), 0);
  }
  if (b.levels->shape.rank == 1) {
    b.levels = graph_unsqueeze(graph, b.levels, 1);
    const Node *column = graph_matmul_levels(graph, a, b);
    return graph_pick(graph, column, column->shape.rank - 1, 0);
  }
  a = make_signed(graph, a);
  b = make_signed(graph, b);
  if (!a.levels->shape.rank || !b.levels->shape.rank)
    return graph_fail(graph, "a number is no matrix");
  // The sums come first, so that a compiler can finish the product in the kernel that computes it.
  unsigned a_axis = 1U << (a.levels->shape.rank - 1), b_axis = 1U << (b.levels->shape.rank - 2);
  ZeroTerms left = {graph_keep_axes(graph, sum_levels(graph, a.levels, a_axis), a_axis), a.zero};
  ZeroTerms right = {graph_keep_axes(graph, sum_levels(graph, b.levels, b_axis), b_axis), b.zero};
  return subtract_zeros(graph, multiply_matrices(graph, a.levels, b.levels), left, right,
                        dim(a.levels, -1));
}

const Node *graph_convolve_levels(Graph *graph, Affine x, Affine weight, Convolution convolution) {
  x = make_signed(graph, x);
  weight = make_signed(graph, weight);
  if (x.zero) x.zero = graph_reshape(graph, x.zero, (Shape){0});

  // The padding stands for 0, so its level is the zero.
  Margin margins[MAX_RANK] = {0};
  for (size_t i = 0; i < convolution.sliding.count; i++) {
    SlidingAxis *axis = &convolution.sliding.axes[i];
    margins[2 + i] = (Margin){axis->low, axis->high};
    axis->low = axis->high = 0;
  }
  x.levels =
      graph_pad(graph, x.levels, margins,
                x.zero ? graph_cast(graph, x.zero, DTYPE_I8) : graph_integer(graph, DTYPE_I8, 0));

  Shape filters = weight.levels->shape;
  Shape each_filter = {filters.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  each_filter.dims[1] = filters.dims[0];
  const Node *sums = sum_levels(graph, weight.levels, axes_between(1, filters.rank));
  ZeroTerms left = {NULL, x.zero}, right = {graph_reshape(graph, sums, each_filter)};
  if (weight.zero) {
    Convolution summing = convolution;
    summing.bias = NULL;
    summing.weight = graph_filled(graph, DTYPE_I8, 1,
                                  shape_splice(graph, &filters, 0, 1, SHAPE(convolution.groups)));
    left.sum = graph_repeat(graph, graph_convolution(graph, x.levels, summing), 1,
                            size_divide(graph, filters.dims[0], convolution.groups), true);
    right.zero = graph_place(graph, graph_ravel(graph, weight.zero), each_filter, 1);
  }
  convolution.weight = weight.levels;
  return subtract_zeros(graph, graph_convolution(graph, x.levels, convolution), left, right,
                        size_product(graph, &filters, 1, filters.rank));
}
