#include "gen/onnx/inputs.h"

#include <inttypes.h>

#include "tank/base/text.h"

Error *declared_dtype(const ValueInfoProto *info, DType *out_dtype) {
  if (!info->type || !info->type->tensor_type)
    return error_new(ERROR_INPUT, "it is no tensor, and tank takes and gives only tensors");
  ElementType type;
  Error *err = element_type_of(info->type->tensor_type->elem_type, &type);
  if (err) return err;
  if (type.bits)
    return error_new(ERROR_INPUT, "tank supports %d-bit integers only inside a model", type.bits);
  *out_dtype = type.dtype;
  return NULL;
}

// Exporters have several ways to write that a dimension has no name. Such a one is tied to none.
static const char *add_dimension(Inputs *inputs, const DimensionProto *proto, const char *input,
                                 size_t axis) {
  Arena *arena = inputs->dimensions.arena;
  const char *name = proto->value_case == DIMENSION_PROTO__VALUE_DIM_PARAM ? proto->dim_param : "";
  if (!*name || word_index("? None -1", ' ', name) >= 0)
    name = arena_printf(arena, "%s[%zu]", input, axis);
  name = json_string_value(json_in_arena(arena, json_of_text(name)));
  MapEntry *entry = map_entry(&inputs->dimensions, name);
  if (!entry->value)
    entry->value = arena_copy(arena, &(Dimension){entry->key, 1, 1, 1, axis}, 1, sizeof(Dimension));
  return entry->key;
}

static Error *read_port(Inputs *inputs, const ValueInfoProto *info, Port *port) {
  port->name = info->name;
  Error *err = declared_dtype(info, &port->dtype);
  if (err) return err;
  const ShapeProto *shape = info->type->tensor_type->shape;
  if (!shape) return error_new(ERROR_INPUT, "the model does not declare its rank");
  if (shape->n_dim > MAX_RANK)
    return error_new(ERROR_INPUT, "it has %zu dimensions; the limit is %d", shape->n_dim, MAX_RANK);
  port->shape.rank = shape->n_dim;
  for (size_t i = 0; i < shape->n_dim; i++) {
    const DimensionProto *dim = shape->dim[i];
    bool is_static = dim->value_case == DIMENSION_PROTO__VALUE_DIM_VALUE && dim->dim_value >= 0;
    port->shape.dims[i] = is_static ? dim->dim_value : DIM_DYNAMIC;
    if (!is_static) port->rules[i] = (DimRule){add_dimension(inputs, dim, info->name, i), 1, 0};
  }
  return shape_check_declared(&port->shape, port->dtype);
}

Error *inputs_read(const OnnxModel *model, Inputs *out_inputs) {
  const GraphProto *graph = model->proto->graph;
  Map initialized = {model->arena}, seen = {model->arena};
  for (size_t i = 0; i < graph->n_initializer; i++)
    map_add(&initialized, graph->initializer[i]->name);
  Inputs inputs = {.dimensions = {model->arena}};
  for (size_t i = 0; i < graph->n_input; i++) {
    const ValueInfoProto *info = graph->input[i];
    if (map_find(&initialized, info->name)) continue;
    if (!*info->name || !map_add(&seen, info->name))
      return error_new(ERROR_INPUT, "input %zu has no name of its own", i);
    Error *err = read_port(&inputs, info, ARENA_PUSH(model->arena, inputs.ports, inputs.count));
    if (err) return error_wrap(err, "the input %s", info->name);
  }
  *out_inputs = inputs;
  return NULL;
}

Error *inputs_measure(Inputs *inputs, const Tensor *samples, size_t count) {
  Arena *arena = inputs->dimensions.arena;
  if (count != inputs->count)
    return error_new(ERROR_INPUT, "the model takes %s, not %zu",
                     text_of_count(arena, inputs->count, "input"), count);
  Map measured = {arena};
  for (size_t i = 0; i < count; i++) {
    const Port *port = &inputs->ports[i];
    const Shape *shape = &samples[i].shape;
    if (!port_accepts(port, &samples[i]))
      return error_new(ERROR_INPUT, "%s is %s, but the model takes %s", port->name,
                       shape_describe(arena, shape, samples[i].dtype),
                       shape_describe(arena, &port->shape, port->dtype));
    for (size_t axis = 0; axis < shape->rank; axis++) {
      const char *name = port->rules[axis].symbol;
      if (!name) continue;
      Dimension *dimension = map_get(&inputs->dimensions, name);
      int64_t size = shape->dims[axis];
      if (!map_add(&measured, name) && dimension->sample != size)
        return error_new(ERROR_INPUT, "%s is %" PRId64 " in %s, but %" PRId64 " before it", name,
                         size, port->name, dimension->sample);
      dimension->sample = dimension->min = dimension->max = size;
    }
  }
  return NULL;
}
