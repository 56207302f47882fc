#include "gen/onnx/constant.h"

const Node *constant_of_tensor(Translator *translator, Tensor tensor, const char *name) {
  Graph *graph = translator->graph;
  if (shape_count(&tensor.shape) <= MAX_INLINE_ELEMENTS) return graph_literal(graph, tensor);
  const char *unique = name;
  while (!map_add(&translator->weight_names, unique))
    unique = arena_printf(graph->arena, "%s_%zu", name,
                          ++map_entry(&translator->weight_names, name)->number + 1);
  return graph_weight(graph, unique, tensor);
}

// Where each row fills whole bytes, the bytes keep the rows, so that a kernel can unpack as it
// reads.
static const Node *unpack(Translator *translator, const StoredTensor *stored, const char *name) {
  Graph *graph = translator->graph;
  int per_byte = 8 / stored->type.bits;
  Tensor bytes = stored->tensor;
  Shape rows = stored->shape;
  if (rows.rank && rows.dims[rows.rank - 1] % per_byte == 0) {
    rows.dims[rows.rank - 1] /= per_byte;
    bytes.shape = rows;
  }
  const Node *elements = graph_unpack_bits(graph, constant_of_tensor(translator, bytes, name),
                                           stored->type.bits, stored->type.dtype);
  if (shape_equal(&elements->shape, &stored->shape)) return elements;
  elements = graph_narrow(graph, elements, 0, 0, (Size)shape_count(&stored->shape));
  return graph_reshape(graph, elements, stored->shape);
}

static const Node *node_of(Translator *translator, const StoredTensor *stored, const char *name) {
  Graph *graph = translator->graph;
  if (stored->type.bits) return unpack(translator, stored, name);
  if (!stored->is_transposed) return constant_of_tensor(translator, stored->tensor, name);
  name = arena_printf(graph->arena, "%s.transposed", name);
  return graph_swap_last_axes(graph, constant_of_tensor(translator, stored->tensor, name));
}

Value constant_of_proto(Translator *translator, const TensorProto *proto, const char *name) {
  Graph *graph = translator->graph;
  Value *value = pointer_map_get(&translator->constants, proto);
  if (value) return *value;
  const StoredTensor *stored;
  if (!graph_accept(graph, model_tensor(translator->model, proto, &stored)))
    return (Value){&harmless_node};
  value = arena_alloc(graph->arena, 1, sizeof *value);
  *value = (Value){node_of(translator, stored, name), stored->type.bits};
  pointer_map_set(&translator->constants, proto, value);
  return *value;
}
