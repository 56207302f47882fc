#include "tests/unit/random_operand.h"

#include <math.h>

size_t maker_below(Maker *maker, size_t count) {
  return (size_t)random_between(&maker->random, 0, (int64_t)count - 1);
}

int64_t maker_concrete(const Maker *maker, Size size) {
  if (size_is_static(size)) return size;
  SizeStep step = size_step(maker->graph, size);
  if (step.symbol) return maker->symbol_values[size == maker->symbols[1]];
  int64_t a = maker_concrete(maker, step.a), b = maker_concrete(maker, step.b);
  return step.kind == SIZE_ADD ? a + b : a * b;
}

Shape maker_concrete_shape(const Maker *maker, Shape shape) {
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = maker_concrete(maker, shape.dims[i]);
  return shape;
}

int64_t maker_number(Maker *maker) {
  return maker_below(maker, 40)
             ? ONE_OF(maker, int64_t, 1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 33, 64, 130)
             : 0;
}

Size maker_size(Maker *maker) {
  Size symbol = maker->symbols[maker_below(maker, 2)];
  if (maker_below(maker, 4)) return maker_number(maker);
  return maker_below(maker, 4) ? symbol
                               : size_add(maker->graph, size_multiply(maker->graph, 2, symbol), 1);
}

Shape maker_shape(Maker *maker, size_t min_rank) {
  for (;;) {
    Shape shape = {min_rank + maker_below(maker, 5 - min_rank)};
    for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = maker_size(maker);
    Shape numbers = maker_concrete_shape(maker, shape);
    if (shape_count(&numbers) <= MAX_ELEMENTS / 4) return shape;
  }
}

DType maker_dtype(Maker *maker) {
  if (maker_below(maker, 3)) return maker->real;
  return ONE_OF(maker, DType, DTYPE_F32, DTYPE_I64, DTYPE_I32, DTYPE_I16, DTYPE_I8, DTYPE_U8,
                DTYPE_BOOL);
}

Value *maker_value(Maker *maker, const Node *node, double magnitude, double error) {
  return arena_copy(maker->graph->arena, &(Value){node, magnitude, error}, 1, sizeof(Value));
}

const Node *maker_declare(Maker *maker, DType dtype, Shape shape, void **out_data) {
  Graph *graph = maker->graph;
  Tensor tensor = {dtype, maker_concrete_shape(maker, shape)};
  tensor.data = *out_data = arena_alloc(graph->arena, tensor_size_bytes(&tensor), 1);
  const char *name = arena_printf(graph->arena, "t%zu", graph->node_count);
  if (shape_equal(&shape, &tensor.shape) && maker_below(maker, 2))
    return graph_weight(graph, name, tensor);
  *ARENA_PUSH(graph->arena, maker->inputs, maker->input_count) = tensor;
  return graph_input(graph, name, dtype, shape);
}

Value *maker_fresh_between(Maker *maker, DType dtype, Shape shape, int64_t min, int64_t max) {
  void *data;
  const Node *node = maker_declare(maker, dtype, shape, &data);
  Shape numbers = maker_concrete_shape(maker, shape);
  double unit = is_float(dtype) ? 0.125 : 1;
  for (size_t i = 0; i < shape_count(&numbers); i++)
    dtype_store_f64(dtype, data, i, unit * (double)random_between(&maker->random, min, max));
  if (node->op == &weight_op && shape_count(&numbers) < 40 && maker_below(maker, 2))
    node = graph_constant(maker->graph, (Tensor){dtype, shape, data});
  return maker_value(maker, node, unit * fmax(fabs((double)min), (double)max), 0);
}

Value *maker_fresh(Maker *maker, DType dtype, Shape shape) {
  int64_t max = dtype == DTYPE_BOOL ? 1 : 20;
  return maker_fresh_between(maker, dtype, shape, dtype_info(dtype)->is_signed ? -max : 0, max);
}

Value *maker_operand(Maker *maker, Wish wish) {
  for (size_t i = maker->value_count; i--;) {
    Value *value = maker->values[i];
    const Node *node = value->node;
    if (!value->is_final && node->shape.rank >= wish.min_rank && !(wish.is_exact && value->error) &&
        (!wish.is_float || is_float(node->dtype)) &&
        (!wish.like ||
         (wish.like->dtype == node->dtype && shape_equal(&wish.like->shape, &node->shape))) &&
        maker_below(maker, 4)) {
      value->is_read = maker_below(maker, 6) != 0;
      return value;
    }
  }
  if (wish.like) return maker_fresh(maker, wish.like->dtype, wish.like->shape);
  DType dtype = wish.is_float ? maker->real : maker_dtype(maker);
  return maker_fresh(maker, dtype, maker_shape(maker, wish.min_rank));
}

Value *maker_partner(Maker *maker, const Node *x, DType dtype, bool is_exact) {
  if (dtype == x->dtype && maker_below(maker, 2))
    return maker_operand(maker, (Wish){.is_exact = is_exact, .like = x});
  if (!maker_below(maker, 4))
    return maker_value(maker, graph_integer(maker->graph, dtype, 3), 3, 0);
  Shape shape = {0};
  for (size_t i = maker_below(maker, x->shape.rank + 1); i < x->shape.rank; i++)
    shape.dims[shape.rank++] = maker_below(maker, 4) ? x->shape.dims[i] : 1;
  return maker_fresh(maker, dtype, shape);
}
