// Ops that only rearrange, repeat, cut or pad elements.
#include "gen/nn/padding.h"
#include "gen/nn/rearrange.h"
#include "gen/nn/reductions.h"
#include "gen/onnx/operators.h"

const Node *onnx_identity(Call *call) {
  const Value *value = input_value(call, 0);
  return value ? output_add_value(call, *value) : input_tensor(call, 0);
}

const Node *onnx_reshape(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  Shape shape = input_shape(call, 1);
  bool allows_zero = attribute_int(call, "allowzero", false);
  Size *unknown = NULL;
  for (size_t i = 0; i < shape.rank; i++) {
    Size *size = &shape.dims[i];
    if (*size == 0 && !allows_zero && i < x->shape.rank) *size = x->shape.dims[i];
    if (*size == -1 && !unknown) *(unknown = size) = 1;
  }
  if (unknown)
    *unknown = size_divide(graph, size_total(graph, &x->shape), size_total(graph, &shape));
  return graph_reshape(graph, x, shape);
}

const Node *onnx_flatten(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  size_t rank = x->shape.rank;
  int64_t given = attribute_int(call, "axis", 1);
  size_t axis = resolve_axis(call, given, rank + (given >= 0));
  return graph_reshape(
      graph, x,
      SHAPE(size_product(graph, &x->shape, 0, axis), size_product(graph, &x->shape, axis, rank)));
}

const Node *onnx_squeeze(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  SizeList list = call_sizes(call, "axes", 1);
  unsigned axes = resolve_axes(call, list, x->shape.rank);
  Shape shape = {0};
  for (size_t i = 0; i < x->shape.rank; i++) {
    Size size = x->shape.dims[i];
    if (!list.count && size != 1 && size != 0 && !size_at_most(graph, 2, size))
      return graph_fail(graph, "its rank depends on whether %s is 1", size_describe(graph, size));
    if (list.count ? !(axes >> i & 1) : size != 1) shape_append(graph, &shape, size);
  }
  return graph_reshape(graph, x, shape);
}

const Node *onnx_unsqueeze(Call *call) {
  const Node *x = input_tensor(call, 0);
  SizeList axes = call_sizes(call, "axes", 1);
  size_t rank = x->shape.rank + axes.count;
  if (rank > MAX_RANK)
    return graph_fail(call->graph, "its output has over %d dimensions", MAX_RANK);
  return graph_keep_axes(call->graph, x, resolve_axes(call, axes, rank));
}

const Node *onnx_transpose(Call *call) {
  const Node *x = input_tensor(call, 0);
  size_t rank = x->shape.rank, order[MAX_RANK] = {0};
  SizeList given = attribute_ints(call, "perm");
  if (given.count && given.count != rank)
    return graph_fail(call->graph, "its perm does not fit %s", op_describe(call->graph, x));
  for (size_t i = 0; i < rank; i++)
    order[i] = given.count ? resolve_axis(call, given.items[i], rank) : rank - 1 - i;
  return graph_transpose(call->graph, x, order);
}

const Node *onnx_expand(Call *call) {
  const Node *both[] = {input_tensor(call, 0),
                        &(Node){.dtype = DTYPE_I64, .shape = input_shape(call, 1)}};
  return graph_broadcast(call->graph, both[0], graph_broadcast_shape(call->graph, both, 2));
}

const Node *onnx_tile(Call *call) {
  const Node *x = input_tensor(call, 0);
  Shape repeats = input_shape(call, 1);
  if (repeats.rank != x->shape.rank)
    return graph_fail(call->graph, "its repeats do not fit %s", op_describe(call->graph, x));
  for (size_t i = 0; i < repeats.rank; i++)
    x = graph_repeat(call->graph, x, i, repeats.dims[i], false);
  return x;
}

const Node *onnx_concat(Call *call) {
  NodeList parts = input_list(call, 0);
  attribute_required(call, "axis", ATTRIBUTE_INT);
  size_t axis = attribute_axis(call, "axis", 0, parts.items[0]->shape.rank);
  return graph_concat(call->graph, parts.items, parts.count, axis);
}

const Node *onnx_split(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank), count = call->node->n_output;
  SizeList given = call_sizes(call, "split", 1);
  if (!count || attribute_int(call, "num_outputs", (int64_t)count) != (int64_t)count ||
      (given.count && given.count != count))
    return graph_fail(graph, "it has not as many outputs as parts");
  Size length = dim(x, (int64_t)axis), start = 0;
  Size share = size_divide_up(graph, length, (Size)count);
  for (size_t i = 0; i < count && !graph->error; i++) {
    Size size =
        given.count ? given.items[i] : size_min(graph, share, size_subtract(graph, length, start));
    output_add(call, graph_narrow(graph, x, axis, start, size));
    start = size_add(graph, start, size);
  }
  if (start == length) return NULL;
  return graph_fail(graph, "its parts add up to %s, not to %s", size_describe(graph, start),
                    size_describe(graph, length));
}

// ---- Slices

// A position that may count from the end, kept from `least` to `most`.
static Size clamp_position(Graph *graph, Size position, Size length, Size least, Size most) {
  if (position == -SIZE_LIMIT) return size_min(graph, least, most);
  if (size_at_most(graph, position, -1))
    position = size_add(graph, position, length);
  else if (!size_at_most(graph, 0, position))
    graph_fail(graph, "it is open whether %s counts from the end", size_describe(graph, position));
  return size_min(graph, size_max(graph, position, least), most);
}

static const Node *slice_axis(Graph *graph, const Node *x, size_t axis, Size start, Size end,
                              int64_t step) {
  if (step == 0) return graph_fail(graph, "a step is 0");
  bool is_backward = step < 0;
  int64_t stride = is_backward ? -step : step;
  if (stride > (int64_t)MAX_TENSOR_BYTES) stride = MAX_TENSOR_BYTES;
  Size length = dim(x, (int64_t)axis), most = size_subtract(graph, length, is_backward);
  start = clamp_position(graph, start, length, 0, most);
  end = clamp_position(graph, end, length, -is_backward, most);
  Size distance = is_backward ? size_subtract(graph, start, end) : size_subtract(graph, end, start);
  Size count = size_max(graph, size_divide_up(graph, distance, stride), 0);
  if (count == 0 || !is_backward)
    return graph_slice(graph, x, axis, count ? start : 0, count, stride);
  Size first =
      size_subtract(graph, start, size_multiply(graph, size_subtract(graph, count, 1), stride));
  return graph_flip(graph, graph_slice(graph, x, axis, first, count, stride), axis);
}

// The list of axes, or else the first `count`.
static Shape listed_axes(Call *call, SizeList given, size_t count, size_t rank) {
  Shape axes = {0};
  resolve_axes(call, given, rank);
  if (given.count && given.count != count) graph_fail(call->graph, "its lists differ in length");
  for (size_t i = 0; i < count && !call->graph->error; i++)
    shape_append(call->graph, &axes,
                 (Size)resolve_axis(call, given.count ? given.items[i] : (Size)i, rank));
  return call->graph->error ? (Shape){0} : axes;
}

const Node *onnx_slice(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  SizeList starts = call_sizes(call, "starts", 1), ends = call_sizes(call, "ends", 2);
  SizeList steps = input_sizes(call, 4);
  Shape axes = listed_axes(call, call_sizes(call, "axes", 3), starts.count, x->shape.rank);
  if (ends.count != starts.count || (steps.count && steps.count != starts.count))
    return graph_fail(graph, "its lists differ in length");
  for (size_t i = 0; i < axes.rank; i++)
    x = slice_axis(graph, x, (size_t)axes.dims[i], starts.items[i], ends.items[i],
                   steps.count ? size_require_static(graph, steps.items[i], "a step") : 1);
  return x;
}

// ---- Padding

const Node *onnx_pad(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  PadMode mode = (PadMode)attribute_choice(call, "mode", "constant reflect edge wrap");
  SizeList pads = call_sizes(call, "pads", 1), given = input_sizes(call, 3);
  Shape axes = listed_axes(call, given, given.count ?: x->shape.rank, x->shape.rank);
  if (pads.count != 2 * axes.rank) return graph_fail(graph, "it needs two pads for each axis");
  Margin added[MAX_RANK] = {0}, cut[MAX_RANK] = {0};
  for (size_t i = 0; i < axes.rank; i++) {
    Size low = pads.items[i], high = pads.items[axes.rank + i];
    added[axes.dims[i]] = (Margin){size_max(graph, low, 0), size_max(graph, high, 0)};
    cut[axes.dims[i]] = (Margin){size_min(graph, low, 0), size_min(graph, high, 0)};
  }
  const Node *fill =
      input_optional(call, 2) ?: graph_scalar(graph, x->dtype, attribute_real(call, "value", 0));
  fill = folding_simplify(call->translator->folding, graph_reshape(graph, fill, (Shape){0}));
  // A cut may reach into a constant that pads the other end. What it takes is not there to repeat.
  if (mode == PAD_CONSTANT) return graph_pad(graph, graph_pad(graph, x, added, fill), cut, fill);
  return graph_pad_by_mode(graph, graph_pad(graph, x, cut, fill), added, mode, NULL);
}

const Node *onnx_center_crop_pad(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  Shape sizes = input_shape(call, 1);
  Shape axes = listed_axes(call, attribute_ints(call, "axes"), sizes.rank, x->shape.rank);
  for (size_t i = 0; i < axes.rank; i++) {
    int64_t growth = size_require_static(
        graph, size_subtract(graph, sizes.dims[i], dim(x, axes.dims[i])), "its change of size");
    x = graph_pad_axis(graph, x, (size_t)axes.dims[i], growth / 2, growth - growth / 2, 0);
  }
  return x;
}

// The variant says that it is the inverse. In the mode DCR, the places in a block are the outer
// part of the channels.
const Node *onnx_depth_to_space(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, 0, 4, 4);
  int64_t block = attribute_count(call, "blocksize");
  bool is_inverse = call->op->variant;
  if (attribute_choice(call, "mode", "DCR CRD"))
    return graph_pixel_shuffle(graph, x, block, is_inverse);
  if (is_inverse)
    return graph_channel_shuffle(graph, graph_pixel_shuffle(graph, x, block, true), dim(x, 1));
  return graph_pixel_shuffle(graph, graph_channel_shuffle(graph, x, block * block), block, false);
}
