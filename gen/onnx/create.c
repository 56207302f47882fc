// Constants, shapes, ranges and other tensors that follow from positions.
#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/gather.h"
#include "gen/nn/rearrange.h"
#include "gen/onnx/constant.h"
#include "gen/onnx/operators.h"

const Node *onnx_constant(Call *call) {
  Translator *translator = call->translator;
  const char *name = call->graph->scope;
  const AttributeProto *given;
  if ((given = attribute_find(call, "value", ATTRIBUTE_TENSOR)) && given->t)
    return output_add_value(call, constant_of_proto(translator, given->t, name));
  Tensor tensor;
  if ((given = attribute_find(call, "value_float", ATTRIBUTE_FLOAT)))
    tensor = (Tensor){DTYPE_F32, {0}, &given->f};
  else if ((given = attribute_find(call, "value_int", ATTRIBUTE_INT)))
    tensor = (Tensor){DTYPE_I64, {0}, &given->i};
  else if ((given = attribute_find(call, "value_floats", ATTRIBUTE_FLOATS)))
    tensor = (Tensor){DTYPE_F32, SHAPE((int64_t)given->n_floats), given->floats};
  else if ((given = attribute_find(call, "value_ints", ATTRIBUTE_INTS)))
    tensor = (Tensor){DTYPE_I64, SHAPE((int64_t)given->n_ints), given->ints};
  else
    return graph_fail(call->graph, "tank supports only dense tensors of numbers");
  if (!shape_count(&tensor.shape)) return graph_filled(call->graph, tensor.dtype, 0, tensor.shape);
  return constant_of_tensor(translator, tensor, name);
}

const Node *onnx_constant_of_shape(Call *call) {
  Graph *graph = call->graph;
  const AttributeProto *given = attribute_find(call, "value", ATTRIBUTE_TENSOR);
  Value fill = given && given->t ? constant_of_proto(call->translator, given->t, graph->scope)
                                 : (Value){graph_scalar(graph, DTYPE_F32, 0)};
  const Node *number =
      folding_simplify(call->translator->folding, graph_reshape(graph, fill.node, (Shape){0}));
  fill.node = graph_broadcast(graph, number, input_shape(call, 0));
  return output_add_value(call, fill);
}

static size_t clamp_to_rank(int64_t axis, int64_t rank) {
  if (axis < 0) axis += rank;
  return (size_t)(axis < 0 ? 0 : axis > rank ? rank : axis);
}

const Node *onnx_shape(Call *call) {
  Graph *graph = call->graph;
  Shape shape = input_tensor(call, 0)->shape;
  int64_t rank = (int64_t)shape.rank;
  size_t end = clamp_to_rank(attribute_int(call, "end", rank), rank);
  NodeList sizes = {(const Node *[MAX_RANK]){0}};
  for (size_t i = clamp_to_rank(attribute_int(call, "start", 0), rank); i < end; i++)
    sizes.items[sizes.count++] = graph_size(graph, shape.dims[i]);
  return sizes.count ? graph_stack(graph, sizes, 0) : graph_filled(graph, DTYPE_I64, 0, SHAPE(0));
}

const Node *onnx_size(Call *call) {
  Shape shape = input_tensor(call, 0)->shape;
  return graph_size(call->graph, size_total(call->graph, &shape));
}

static Size count_integer_range(Call *call) {
  Graph *graph = call->graph;
  Size distance = size_subtract(graph, input_size(call, 1, 0), input_size(call, 0, 0));
  int64_t step = input_int(call, 2, 1);
  if (step < 0) distance = size_subtract(graph, 0, distance);
  step = step < 0 ? -step : step;
  return size_max(graph, size_divide_up(graph, distance, step), 0);
}

static Size count_real_range(Call *call) {
  RealList start = input_reals(call, 0), limit = input_reals(call, 1), step = input_reals(call, 2);
  if (call->graph->error) return 0;
  double count = ceil((*limit.items - *start.items) / *step.items);
  if (count <= INT32_MAX) return (Size)fmax(count, 0);
  graph_fail(call->graph, "it has no end, or too many elements");
  return 0;
}

const Node *onnx_range(Call *call) {
  Graph *graph = call->graph;
  attribute_ignore(call, "stash_type");
  input_list(call, 0);
  const Node *numbers[3];
  for (size_t i = 0; i < 3; i++) numbers[i] = graph_reshape(graph, input_wide(call, i), (Shape){0});
  DType dtype = numbers[0]->dtype;
  Size count = dtype_info(dtype)->is_float ? count_real_range(call) : count_integer_range(call);
  return COMPUTE(graph, "$0 + $1 * $2", numbers[0],
                 graph_cast(graph, graph_iota(graph, count), dtype), numbers[2]);
}

const Node *onnx_eye_like(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, 0, 2, 2);
  const Node *hits = COMPUTE(graph, "$0 == $1", graph_diagonal_offsets(graph, x),
                             graph_size(graph, attribute_int(call, "k", 0)));
  return graph_cast(graph, hits, attribute_type(call, "dtype", (ElementType){x->dtype}).dtype);
}

const Node *onnx_trilu(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, 0, 2, MAX_RANK);
  const Node *k = graph_reshape(graph, input_optional(call, 1) ?: graph_size(graph, 0), (Shape){0});
  return COMPUTE(
      graph,
      attribute_int(call, "upper", true) ? "where($1 >= $2, $0, 0)" : "where($1 <= $2, $0, 0)", x,
      graph_diagonal_offsets(graph, x), k);
}

const Node *onnx_one_hot(Call *call) {
  Graph *graph = call->graph;
  const Node *indices = input_tensor(call, 0), *values = input_of_rank(call, 2, 1, 1);
  const Folded *depths = call_evaluate(call, graph_cast(graph, input_tensor(call, 1), DTYPE_I64));
  if (!depths || depths->count != 1 || (!depths->has_sizes && depths->cells->integer < 0))
    return graph_fail(graph, "its depth must be one number, and not negative");
  Size depth = depths->cells->integer;
  size_t axis = attribute_axis(call, "axis", -1, indices->shape.rank + 1);
  indices = call->opset < 11 ? graph_cast(graph, indices, DTYPE_I64)
                             : graph_wrap_index(graph, indices, depth);
  Shape shape = shape_splice(graph, &indices->shape, axis, axis, SHAPE(depth));
  return COMPUTE(graph, "where($0 == $1, $2, $3)", graph_unsqueeze(graph, indices, axis),
                 graph_positions(graph, shape, axis), graph_pick(graph, values, 0, 1),
                 graph_pick(graph, values, 0, 0));
}
