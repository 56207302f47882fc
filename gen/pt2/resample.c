// Resizing, with the roundings of the kernel that PyTorch would choose.
#include <math.h>

#include "gen/nn/resize.h"
#include "gen/pt2/aten.h"

// 0 if the size alone is given.
static double scale_factor(Call *call, size_t i, size_t count) {
  static const char *const names[] = {"scales_w|scales", "scales_h", "scales_d"};
  const Value *list = arg(call, "scale_factors");
  if (list && i < list->count)
    return value_is_constant(list->items[i]) ? value_constant(list->items[i]) : 0;
  return count - 1 - i < COUNT_OF(names) ? arg_real(call, names[count - 1 - i], 0) : 0;
}

// PyTorch has two kernels, which round differently. The direct one takes small images, and many
// channels that come last in memory. Where a size stays or doubles, its nearest neighbour ignores
// the scale factor.
static bool uses_direct_kernel(Call *call, const Node *x, const int64_t *sizes) {
  enum { SMALL_IMAGE = 128, FEW_CHANNELS = 3 };
  if (x->shape.rank == 4 && sizes[2] + sizes[3] <= SMALL_IMAGE) return true;
  return x->shape.rank > 3 && dim(x, 1) > FEW_CHANNELS && tensor_is_channels_last(arg_first(call));
}

// Whether each position is only repeated, which needs no table and so no static size.
static bool only_repeats(Call *call, double factor) {
  return call->op->variant < SAMPLE_LINEAR && !arg(call, "output_size") && factor >= 1 &&
         factor == floor(factor) && (float)(1 / factor) * factor >= 1;
}

static const Node *resize_axis(Call *call, const Node *x, size_t axis, const int64_t *sizes) {
  DType dtype = call->result_dtype;
  int variant = call->op->variant;
  Sampling sampling = {(SampleFilter)(variant & ~SAMPLE_ANTIALIASED), variant & SAMPLE_ANTIALIASED,
                       arg_int(call, "align_corners", false)};
  bool is_nearest = sampling.filter < SAMPLE_LINEAR;
  bool is_direct = variant <= SAMPLE_LINEAR && uses_direct_kernel(call, x, sizes);
  sampling.is_bytes = dtype == DTYPE_U8 && !is_nearest;
  sampling.rounds_centre = !is_direct;
  bool is_double = sampling.is_bytes || (dtype == DTYPE_F64 && !(is_nearest && is_direct));
  sampling.precision = is_double ? DTYPE_F64 : DTYPE_F32;
  sampling.weight_dtype = is_nearest || sampling.is_bytes || is_direct ? sampling.precision : dtype;

  double factor = scale_factor(call, axis - 2, x->shape.rank - 2);
  int64_t from = size_require_static(call->graph, x->shape.dims[axis], "its input's size"),
          to = sizes[axis];
  if (is_direct && sampling.filter == SAMPLE_NEAREST && (to == from || to == 2 * from)) factor = 0;
  return graph_resize(call->graph, x, axis, to, factor, sampling);
}

const Node *aten_upsample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  size_t rank = x->shape.rank;
  if (call->op->variant >= SAMPLE_LINEAR && !dtype_info(x->dtype)->is_float && x->dtype != DTYPE_U8)
    return graph_fail(graph, "it is supported only on floats and uint8");
  int64_t sizes[MAX_RANK] = {0};
  for (size_t axis = 2; axis < rank; axis++) {
    double scaled = (double)x->shape.dims[axis] * scale_factor(call, axis - 2, rank - 2);
    sizes[axis] =
        arg_int_at(call, "output_size", axis - 2,
                   size_is_static(x->shape.dims[axis]) ? resize_truncate(scaled) : INT32_MAX);
  }
  for (size_t axis = rank; axis-- > 2 && !graph->error;) {
    double factor = scale_factor(call, axis - 2, rank - 2);
    x = only_repeats(call, factor) ? graph_repeat(graph, x, axis, resize_truncate(factor), true)
                                   : resize_axis(call, x, axis, sizes);
  }
  return x;
}
