// Convolution and pooling.
#include <inttypes.h>

#include "gen/nn/formula.h"
#include "gen/nn/pooling.h"
#include "gen/nn/reductions.h"
#include "gen/nn/scatter.h"
#include "gen/onnx/operators.h"

typedef enum { PADS_GIVEN, PADS_NONE, PADS_SAME_UPPER, PADS_SAME_LOWER } AutoPad;

static AutoPad read_auto_pad(Call *call) {
  const AttributeProto *given = attribute_find(call, "auto_pad", ATTRIBUTE_STRING);
  if (given && !*given->s) return PADS_GIVEN;
  return (AutoPad)attribute_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
}

static int64_t checked(Call *call, const char *name, Size size, int64_t least) {
  int64_t number = size_require_static(call->graph, size, name);
  if (number >= least && number <= INT32_MAX) return number;
  graph_fail(call->graph, "%" PRId64 " is out of range for its %s", number, name);
  return least;
}

// Item `index` of an attribute that lists `count` numbers. `least` is their minimum and default.
static int64_t read_item(Call *call, const char *name, size_t index, size_t count, int64_t least) {
  SizeList list = attribute_ints(call, name);
  if (list.count == count) return checked(call, name, list.items[index], least);
  if (list.count)
    graph_fail(call->graph, "its %s must be %zu numbers, not %zu", name, count, list.count);
  return least;
}

static Sliding read_sliding(Call *call, SizeList kernel) {
  size_t count = kernel.count;
  if (count < 1 || count > MAX_SPATIAL) {
    graph_fail(call->graph, "tank supports kernels of 1 to %d dimensions, not %zu", MAX_SPATIAL,
               count);
    return (Sliding){1, {{1, 1, 1}}};
  }
  Sliding sliding = {count};
  for (size_t i = 0; i < count; i++)
    sliding.axes[i] = (SlidingAxis){
        checked(call, "kernel_shape", kernel.items[i], 1), read_item(call, "strides", i, count, 1),
        read_item(call, "dilations", i, count, 1), read_item(call, "pads", i, 2 * count, 0),
        read_item(call, "pads", count + i, 2 * count, 0)};
  return sliding;
}

// Divides the padding between the two ends. An odd element goes to the end for SAME_UPPER, and
// otherwise to the start. A negative total is all at the end.
static void share_padding(Call *call, SlidingAxis *axis, Size padding, AutoPad mode) {
  int64_t total = checked(call, "padding", padding, -INT32_MAX);
  axis->low = total < 0 ? 0 : (total + (mode != PADS_SAME_UPPER)) / 2;
  axis->high = total - axis->low;
}

// For windows that slide over x.
static Sliding read_padded_sliding(Call *call, const Node *x, SizeList kernel) {
  Graph *graph = call->graph;
  Sliding sliding = read_sliding(call, kernel);
  AutoPad mode = read_auto_pad(call);
  if (x->shape.rank != sliding.count + 2)
    graph_fail(graph, "its kernel does not fit %s", op_describe(graph, x));
  for (size_t i = 0; mode != PADS_GIVEN && i < sliding.count; i++) {
    SlidingAxis *axis = &sliding.axes[i];
    Size last = size_subtract(graph, dim(x, 2 + (int64_t)i), 1);
    Size last_start = size_multiply(graph, size_divide(graph, last, axis->step), axis->step);
    Size overhang =
        size_add(graph, size_subtract(graph, last_start, last), sliding_reach(axis) - 1);
    share_padding(call, axis, mode == PADS_NONE ? 0 : size_max(graph, overhang, 0), mode);
  }
  return sliding;
}

// ---- Convolution

static SizeList kernel_of(Call *call, const Node *weight) {
  attribute_ignore(call, "kernel_shape");
  return (SizeList){weight->shape.dims + 2, weight->shape.rank > 2 ? weight->shape.rank - 2 : 0};
}

static int64_t read_groups(Call *call) {
  return checked(call, "group", attribute_int(call, "group", 1), 1);
}

Convolution call_convolution(Call *call, const Node *x, const Node *weight) {
  return (Convolution){weight, NULL, read_padded_sliding(call, x, kernel_of(call, weight)),
                       read_groups(call)};
}

const Node *onnx_conv(Call *call) {
  const Node *x = input_tensor(call, 0);
  Convolution convolution = call_convolution(call, x, input_tensor(call, 1));
  const Node *y =
      quantized_convolution(call, convolution) ?: graph_convolution(call->graph, x, convolution);
  const Node *bias = input_optional_wide(call, 2);
  return bias
             ? graph_binary(call->graph, SCALAR_ADD, y, graph_place(call->graph, bias, y->shape, 1))
             : y;
}

// The length of an axis that windows had made `count` long, with its padding.
static Size length_before(Graph *graph, const SlidingAxis *axis, Size count) {
  return size_add(graph, size_multiply(graph, count, axis->step), sliding_reach(axis) - axis->step);
}

const Node *onnx_conv_transpose(Call *call) {
  Graph *graph = call->graph;
  const Node *weight = input_tensor(call, 1);
  const Node *x = input_of_rank(call, 0, weight->shape.rank, weight->shape.rank);
  Convolution convolution = {weight, input_optional(call, 2),
                             read_sliding(call, kernel_of(call, weight)), read_groups(call),
                             .is_transposed = true};
  size_t count = convolution.sliding.count;
  AutoPad mode = read_auto_pad(call);
  SizeList wanted = attribute_ints(call, "output_shape");
  if (wanted.count && wanted.count != count && wanted.count != count + 2)
    return graph_fail(graph, "its output_shape does not fit its kernel");
  for (size_t i = 0; i < count; i++) {
    SlidingAxis *axis = &convolution.sliding.axes[i];
    Size length = dim(x, 2 + (int64_t)i);
    convolution.output_padding[i] = read_item(call, "output_padding", i, count, 0);
    Size whole = size_add(graph, length_before(graph, axis, length), convolution.output_padding[i]);
    if (wanted.count)
      share_padding(call, axis, size_subtract(graph, whole, wanted.items[wanted.count - count + i]),
                    mode);
    else if (mode != PADS_GIVEN)
      share_padding(call, axis,
                    mode == PADS_NONE
                        ? 0
                        : size_subtract(graph, whole, size_multiply(graph, length, axis->step)),
                    mode);
    checked(call, "kernel's reach", sliding_reach(axis), 1);
  }
  return graph->error ? x : graph_convolution(graph, x, convolution);
}

const Node *onnx_causal_conv(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, 0, 3, 3), *weight = input_of_rank(call, 1, 3, 3);
  SlidingAxis axis = {checked(call, "kernel", dim(weight, 2), 1), 1,
                      checked(call, "dilation", attribute_int(call, "dilation", 1), 1)};
  int64_t history = sliding_reach(&axis) - 1;
  const Node *past = input_optional(call, 3)
                         ?: graph_filled(graph, x->dtype, 0, SHAPE(dim(x, 0), dim(x, 1), history));
  const Node *all = graph_concat(graph, (const Node *[]){past, x}, 2, 2);
  if (dim(past, 2) != history) return graph_fail(graph, "its past state does not fit its kernel");
  Convolution convolution = {weight, input_optional(call, 2), {1, {axis}}, dim(x, 1)};
  const Node *y = dim(x, 2) == 0 ? x : graph_convolution(graph, all, convolution);
  output_add(call, attribute_choice(call, "activation", "none silu swish")
                       ? COMPUTE(graph, "$0 * sigmoid($0)", y)
                       : y);
  return graph_narrow(graph, all, 2, dim(x, 2), history);
}

const Node *onnx_col2im(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, 3, 3));
  Shape image = input_shape(call, 1);
  Sliding sliding = read_sliding(call, input_sizes(call, 2));
  if (graph->error || image.rank != 2 || sliding.count != 2)
    return graph_fail(graph, "tank supports it only for images of 2 dimensions");
  return graph_from_columns(graph, x, &sliding, image);
}

// ---- Pooling

static Sliding read_pooling(Call *call, const Node *x) {
  Sliding sliding = read_padded_sliding(call, x, attribute_ints(call, "kernel_shape"));
  sliding.rounds_up = attribute_int(call, "ceil_mode", false) && read_auto_pad(call) <= PADS_NONE;
  return sliding;
}

// Row-major positions among x's spatial axes, counted with the first axis fastest instead.
static const Node *in_column_order(Graph *graph, const Node *positions, const Node *x) {
  const Node *result = graph_size(graph, 0);
  for (size_t axis = x->shape.rank; axis-- > 2;) {
    const Node *size = graph_size(graph, x->shape.dims[axis]);
    result = COMPUTE(graph, "$0 * $2 + $1 % $2", result, positions, size);
    positions = COMPUTE(graph, "$0 / $1", positions, size);
  }
  return result;
}

const Node *onnx_max_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  Sliding sliding = read_pooling(call, x);
  if (graph->error) return x;
  Maxima maxima = graph_max_pool(graph, x, &sliding);
  output_add(call, graph_cast(graph, maxima.values, x->dtype));
  const Node *positions = attribute_int(call, "storage_order", false)
                              ? in_column_order(graph, maxima.positions, x)
                              : maxima.positions;
  const Node *planes = graph_flat_positions(graph, &SHAPE(dim(x, 0), dim(x, 1)), 0);
  return COMPUTE(graph, "$0 + $1 * $2", positions, graph_place(graph, planes, positions->shape, 0),
                 graph_size(graph, size_product(graph, &x->shape, 2, x->shape.rank)));
}

const Node *onnx_average_pool(Call *call) {
  const Node *x = input_wide(call, 0);
  Sliding sliding = read_pooling(call, x);
  bool counts_padding = attribute_int(call, "count_include_pad", false);
  for (size_t i = 0; counts_padding && sliding.rounds_up && i < sliding.count; i++)
    if (sliding.axes[i].dilation > 1)
      return graph_fail(call->graph,
                        "ONNX's reference and ONNX Runtime disagree on what it gives "
                        "with dilations, ceil_mode and count_include_pad together");
  return graph_average_pool(call->graph, x, &sliding, counts_padding);
}

const Node *onnx_lp_pool(Call *call) {
  const Node *x = input_wide(call, 0);
  Sliding sliding = read_pooling(call, x);
  return graph_vector_norm(call->graph, graph_slide(call->graph, x, &sliding, 0),
                           (double)attribute_int(call, "p", 2),
                           axes_between(x->shape.rank, x->shape.rank + sliding.count));
}

const Node *onnx_global_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, 2, MAX_RANK)), *y;
  unsigned axes = axes_between(2, x->shape.rank);
  switch (call->op->variant) {
    case SCALAR_MAX: y = graph_reduce(graph, SCALAR_MAX, x, axes); break;
    case SCALAR_ADD: y = graph_mean(graph, x, axes); break;
    default: y = graph_vector_norm(graph, x, (double)attribute_int(call, "p", 2), axes); break;
  }
  return graph_keep_axes(graph, y, axes);
}

const Node *onnx_max_unpool(Call *call) {
  Graph *graph = call->graph;
  Sliding sliding = read_sliding(call, attribute_ints(call, "kernel_shape"));
  const Node *x = input_of_rank(call, 0, sliding.count + 2, sliding.count + 2),
             *indices = input_indices(call, 1);
  Shape shape = x->shape;
  for (size_t i = 0; i < sliding.count; i++) {
    const SlidingAxis *axis = &sliding.axes[i];
    shape.dims[2 + i] =
        size_subtract(graph, length_before(graph, axis, shape.dims[2 + i]), axis->low + axis->high);
  }
  if (input_value(call, 2)) shape = input_shape(call, 2);
  if (!shape_equal(&indices->shape, &x->shape))
    return graph_fail(graph, "its indices do not fit its input");
  return graph_put(graph, graph_filled(graph, x->dtype, 0, shape), indices, x);
}
