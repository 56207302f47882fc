// Ops without operands: numbers, sizes, positions and small tensors.
#include <inttypes.h>

#include "gen/ops/primitive.h"

// ---- scalar. Its attribute is a Cell.

static const Node *add_scalar(Graph *graph, DType dtype, DType given, Cell value) {
  uint64_t element = 0;
  if (given == DTYPE_F64)
    dtype_store_f64(dtype, &element, 0, value.real);
  else
    dtype_store_i64(dtype, &element, 0, value.integer);
  Cell rounded = view_load(&(View){dtype, .data = &element}, 0);
  return graph_add(graph, (Node){&scalar_op, dtype, .attributes = &rounded}, sizeof rounded);
}

const Node *graph_scalar(Graph *graph, DType dtype, double value) {
  return add_scalar(graph, dtype, DTYPE_F64, (Cell){.real = value});
}

const Node *graph_integer(Graph *graph, DType dtype, int64_t value) {
  return add_scalar(graph, dtype, DTYPE_I64, (Cell){.integer = value});
}

const Node *graph_unrounded(Graph *graph, DType dtype, double value) {
  return graph_add(graph, (Node){&scalar_op, dtype, .attributes = &(Cell){value}}, sizeof(Cell));
}

static Error *evaluate_scalar(Evaluation *evaluation) {
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (!err) *result = *(const Cell *)evaluation->node->attributes;
  return err;
}

static const char *scalar_element(Generic *generic, const Node *node, const int *loops) {
  return lowering_cell(generic->lowering, node->dtype, *(const Cell *)node->attributes);
}

const Op scalar_op = {"scalar", evaluate_scalar, lowering_by_element, scalar_element};

// ---- size. Its attribute is a Size.

const Node *graph_size(Graph *graph, Size size) {
  if (size_is_static(size)) return graph_integer(graph, DTYPE_I64, size);
  return graph_add(graph, (Node){&size_op, DTYPE_I64, .attributes = &size}, sizeof size);
}

static Error *evaluate_size(Evaluation *evaluation) {
  const Size *size = evaluation->node->attributes;
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (!err) result->integer = evaluation_size(evaluation, *size);
  return err;
}

static const char *size_element(Generic *generic, const Node *node, const int *loops) {
  return generic_value(generic, "arith.index_cast %s : index to i64",
                       lowering_size(generic->lowering, *(const Size *)node->attributes));
}

const Op size_op = {"size", evaluate_size, lowering_by_element, size_element};

// ---- iota. Its attribute is the axis, a size_t.

const Node *graph_positions(Graph *graph, Shape shape, size_t axis) {
  if (axis >= shape.rank) return graph_fail(graph, "no axis %zu to count along", axis);
  return graph_add(graph, (Node){&iota_op, DTYPE_I64, shape, .attributes = &axis}, sizeof axis);
}

const Node *graph_iota(Graph *graph, Size count) { return graph_positions(graph, SHAPE(count), 0); }

static Error *evaluate_iota(Evaluation *evaluation) {
  size_t axis = *(const size_t *)evaluation->node->attributes;
  View repeated = {DTYPE_I64, evaluation->shape};
  evaluation->shape = SHAPE(repeated.shape.dims[axis]);
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (err) return err;
  for (int64_t i = 0; i < repeated.shape.dims[axis]; i++) result[i].integer = i;
  repeated.strides[axis] = 1;
  repeated.data = result;
  evaluation->result = repeated;
  return NULL;
}

static const char *iota_element(Generic *generic, const Node *node, const int *loops) {
  int loop = loops[*(const size_t *)node->attributes];
  if (loop == LOOP_NONE) return lowering_integer(generic->lowering, DTYPE_I64, 0);
  return generic_value(generic, "arith.index_cast %s : index to i64",
                       generic_position(generic, (size_t)loop));
}

const Op iota_op = {"iota", evaluate_iota, lowering_by_element, iota_element};

// ---- constant. Its attribute is a Tensor.

const Node *graph_constant(Graph *graph, Tensor tensor) {
  tensor.data = arena_copy(graph->arena, tensor.data, tensor_size_bytes(&tensor), 1);
  return graph_add(graph, (Node){&constant_op, tensor.dtype, tensor.shape, .attributes = &tensor},
                   sizeof tensor);
}

static Error *evaluate_constant(Evaluation *evaluation) {
  evaluation->result = view_of_tensor(evaluation->node->attributes);
  return NULL;
}

static void write_elements(Lowering *lowering, const Tensor *tensor, size_t axis, size_t *next,
                           Text *text) {
  if (axis < tensor->shape.rank) {
    for (int64_t i = 0; i < tensor->shape.dims[axis]; i++) {
      text_puts(text, i ? ", " : "[");
      write_elements(lowering, tensor, axis + 1, next, text);
    }
    text_puts(text, "]");
  } else if (dtype_info(tensor->dtype)->is_float) {
    text_puts(text, lowering_literal(lowering, tensor->dtype, tensor_f64(tensor, (*next)++)));
  } else {
    text_printf(text, "%" PRId64, tensor_i64(tensor, (*next)++));
  }
}

static const char *lower_constant(Lowering *lowering, const Node *node) {
  Text elements = {0};
  write_elements(lowering, node->attributes, 0, &(size_t){0}, &elements);
  return lowering_emit(lowering, node, NULL, "arith.constant dense<%s> : %s",
                       text_finish(&elements, lowering_graph(lowering)->arena),
                       lowering_type_of(lowering, node));
}

const Op constant_op = {"constant", evaluate_constant, lower_constant};
