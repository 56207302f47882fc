// Convolution, pooling, and windows as columns.
#include "gen/nn/windows.h"
#include "gen/nn/convolution.h"
#include "gen/nn/pooling.h"
#include "gen/pt2/aten.h"

// Pooling steps by whole windows unless told otherwise.
static Sliding read_sliding(Call *call, Shape kernel, bool is_pooling) {
  Graph *graph = call->graph;
  if (kernel.rank > MAX_SPATIAL) {
    graph_fail(graph, "its kernel does not fit its input");
    return (Sliding){0};
  }
  Sliding sliding = {kernel.rank, .rounds_up = arg_int(call, "ceil_mode", false)};
  bool is_named = arg(call, "padding") && arg(call, "padding")->kind == VALUE_STRING;
  for (size_t i = 0; i < sliding.count; i++) {
    SlidingAxis *axis = &sliding.axes[i];
    axis->size = size_require_static(graph, kernel.dims[i], "its kernel's size");
    if (axis->size > INT32_MAX) axis->size = 0;
    axis->step = arg_int_at(call, "stride", i, is_pooling ? axis->size : 1);
    axis->dilation = arg_int_at(call, "dilation", i, 1);
    int64_t total = !is_named ? 2 * arg_int_at(call, "padding", i, 0)
                    : arg_choice(call, "padding", "valid same") ? sliding_reach(axis) - 1
                                                                : 0;
    axis->low = total / 2;
    axis->high = total - axis->low;
  }
  return sliding;
}

static Shape arg_kernel(Call *call, size_t count) {
  Shape kernel = {count};
  for (size_t i = 0; i < count; i++) kernel.dims[i] = arg_int_at(call, "kernel_size", i, 1);
  return kernel;
}

// The variant is set for conv_transpose.
const Node *aten_convolution(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_as(call, "input", call->result_dtype),
             *weight = arg_as(call, "weight", call->result_dtype);
  bool lacks_batch = x->shape.rank < weight->shape.rank;
  if (lacks_batch) x = graph_unsqueeze(graph, x, 0);
  Convolution convolution = {
      weight, arg_optional(call, "bias", call->result_dtype),
      read_sliding(call, shape_splice(graph, &weight->shape, 0, 2, (Shape){0}), false),
      arg_int(call, "groups", 1), arg_int(call, "transposed", call->op->variant)};
  for (size_t i = 0; i < MAX_SPATIAL; i++)
    convolution.output_padding[i] = arg_int_at(call, "output_padding", i, 0);
  const Node *y = graph_convolution(graph, x, convolution);
  return lacks_batch ? graph_pick(graph, y, 0, 0) : y;
}

// ---- Pooling. Unless it is adaptive, the variant is the number of spatial axes.

static Sliding read_pooling(Call *call) {
  return read_sliding(call, arg_kernel(call, (size_t)call->op->variant), true);
}

static const Node *yield_maxima(Call *call, Maxima maxima) {
  call_yield(call, maxima.values);
  return maxima.positions;
}

const Node *aten_max_pool(Call *call) {
  Sliding sliding = read_pooling(call);
  return yield_maxima(call, graph_max_pool(call->graph, arg_operand(call), &sliding));
}

const Node *aten_avg_pool(Call *call) {
  const Node *x = arg_operand(call);
  Sliding sliding = read_pooling(call);
  bool counts_padding = arg_int(call, "count_include_pad", true);
  if (arg(call, "divisor_override"))
    return FORMULA(call, "$0 / divisor_override", graph_sum_pool(call->graph, x, &sliding));
  return graph_average_pool(call->graph, x, &sliding, counts_padding);
}

const Node *aten_adaptive_avg_pool(Call *call) {
  Shape sizes = arg_shape(call, "output_size");
  return graph_adaptive_average_pool(call->graph, arg_operand(call), sizes);
}

const Node *aten_adaptive_max_pool(Call *call) {
  Shape sizes = arg_shape(call, "output_size");
  return yield_maxima(call, graph_adaptive_max_pool(call->graph, arg_operand(call), sizes));
}

// ---- Windows as columns

const Node *aten_im2col(Call *call) {
  Sliding sliding = read_sliding(call, arg_kernel(call, 2), false);
  return graph_to_columns(call->graph, arg_self(call), &sliding);
}

const Node *aten_col2im(Call *call) {
  Sliding sliding = read_sliding(call, arg_kernel(call, 2), false);
  Shape image = SHAPE(arg_int_at(call, "output_size", 0, 0), arg_int_at(call, "output_size", 1, 0));
  return graph_from_columns(call->graph, arg_operand(call), &sliding, image);
}
