#include "gen/nn/tensors.h"

Size dim(const Node *x, int64_t axis) {
  int64_t rank = (int64_t)x->shape.rank;
  return axis >= -rank && axis < rank ? x->shape.dims[axis < 0 ? axis + rank : axis] : 1;
}

unsigned axes_between(size_t first, size_t end) {
  return first < end && end <= MAX_RANK ? (1U << end) - (1U << first) : 0;
}

int64_t size_require_static(Graph *graph, Size size, const char *what) {
  if (size_is_static(size)) return size;
  graph_fail(graph, "%s is %s, but must be a plain number", what, size_describe(graph, size));
  return 1;
}

void shape_append(Graph *graph, Shape *shape, Size size) {
  if (shape->rank < MAX_RANK)
    shape->dims[shape->rank++] = size;
  else
    graph_fail(graph, "it needs a tensor of more than %d dimensions", MAX_RANK);
}

Shape shape_splice(Graph *graph, const Shape *shape, size_t first, size_t end, Shape middle) {
  Shape result = {0};
  for (size_t i = 0; i < first && i < shape->rank; i++)
    shape_append(graph, &result, shape->dims[i]);
  for (size_t i = 0; i < middle.rank; i++) shape_append(graph, &result, middle.dims[i]);
  for (size_t i = end; i < shape->rank; i++) shape_append(graph, &result, shape->dims[i]);
  return result;
}

Shape shape_at_least(Graph *graph, Shape shape, size_t rank) {
  for (size_t i = shape.rank; i < rank; i++) {
    size_t axis = i < 2 ? 0 : 2;
    shape = shape_splice(graph, &shape, axis, axis, SHAPE(1));
  }
  return shape;
}

// The order, for graph_transpose, that takes axis `from` to `to`.
static void order_moving(size_t from, size_t to, size_t out_order[MAX_RANK]) {
  for (size_t i = 0, next = 0; i < MAX_RANK; i++) {
    if (next == from) next++;
    out_order[i] = i == to ? from : next++;
  }
}

const Node *graph_filled(Graph *graph, DType dtype, double value, Shape shape) {
  return graph_broadcast(graph, graph_scalar(graph, dtype, value), shape);
}

const Node *graph_size_as(Graph *graph, Size size, DType dtype) {
  if (size_is_static(size)) return graph_integer(graph, dtype, size);
  return graph_cast(graph, graph_size(graph, size), dtype);
}

const Node *graph_widen(Graph *graph, const Node *x) {
  return graph_cast(graph, x, op_compute_dtype(x->dtype));
}

const Node *graph_regroup(Graph *graph, const Node *x, size_t first, size_t end, Shape middle) {
  return graph_reshape(graph, x, shape_splice(graph, &x->shape, first, end, middle));
}

const Node *graph_flatten(Graph *graph, const Node *x, size_t first, size_t end) {
  if (end > x->shape.rank) end = x->shape.rank;
  return graph_regroup(graph, x, first, end, SHAPE(size_product(graph, &x->shape, first, end)));
}

const Node *graph_ravel(Graph *graph, const Node *x) {
  return graph_flatten(graph, x, 0, MAX_RANK);
}

const Node *graph_at_least_1d(Graph *graph, const Node *x) {
  return x->shape.rank ? x : graph_ravel(graph, x);
}

const Node *graph_unsqueeze(Graph *graph, const Node *x, size_t axis) {
  return graph_regroup(graph, x, axis, axis, SHAPE(1));
}

const Node *graph_move_axis(Graph *graph, const Node *x, size_t from, size_t to) {
  size_t order[MAX_RANK];
  order_moving(from, to, order);
  return graph_transpose(graph, x, order);
}

const Node *graph_swap_axes(Graph *graph, const Node *x, size_t a, size_t b) {
  size_t order[MAX_RANK];
  for (size_t i = 0; i < MAX_RANK; i++) order[i] = i == a ? b : i == b ? a : i;
  return graph_transpose(graph, x, order);
}

const Node *graph_swap_last_axes(Graph *graph, const Node *x) {
  return graph_swap_axes(graph, x, x->shape.rank - 2, x->shape.rank - 1);
}

const Node *graph_untranspose(Graph *graph, const Node *x, const size_t *order) {
  size_t inverse[MAX_RANK] = {0};
  for (size_t i = 0; i < x->shape.rank; i++) inverse[order[i] % MAX_RANK] = i;
  return graph_transpose(graph, x, inverse);
}

const Node *graph_narrow(Graph *graph, const Node *x, size_t axis, Size start, Size count) {
  return graph_slice(graph, x, axis, start, count, 1);
}

const Node *graph_pick(Graph *graph, const Node *x, size_t axis, Size position) {
  return graph_regroup(graph, graph_narrow(graph, x, axis, position, 1), axis, axis + 1,
                       (Shape){0});
}

const Node *graph_flip(Graph *graph, const Node *x, size_t axis) {
  Size count = dim(x, (int64_t)axis);
  const Node *last = graph_size(graph, size_subtract(graph, count, 1));
  return graph_take(graph, x, axis,
                    graph_binary(graph, SCALAR_SUB, last, graph_iota(graph, count)));
}

const Node *graph_stack(Graph *graph, NodeList parts, size_t axis) {
  const Node **items = arena_alloc(graph->arena, parts.count, sizeof *items);
  for (size_t i = 0; i < parts.count; i++) items[i] = graph_unsqueeze(graph, parts.items[i], axis);
  return graph_concat(graph, items, parts.count, axis);
}

const Node *graph_group_channels(Graph *graph, const Node *x, Size groups) {
  return graph_regroup(graph, x, 1, 2, SHAPE(groups, size_divide(graph, dim(x, 1), groups)));
}

const Node *graph_place(Graph *graph, const Node *x, Shape shape, size_t axis) {
  size_t axes[MAX_RANK];
  for (size_t i = 0; i < MAX_RANK; i++) axes[i] = axis + i;
  return graph_spread(graph, x, shape, axes);
}

const Node *graph_pad_axis(Graph *graph, const Node *x, size_t axis, Size low, Size high,
                           double fill) {
  Margin margins[MAX_RANK] = {0};
  margins[axis % MAX_RANK] = (Margin){low, high};
  return graph_pad(graph, x, margins, graph_scalar(graph, x->dtype, fill));
}

const Node *graph_dilate(Graph *graph, const Node *x, size_t axis, int64_t step) {
  if (step == 1) return x;
  x = graph_pad_axis(graph, graph_unsqueeze(graph, x, axis + 1), axis + 1, 0, step - 1, 0);
  return graph_pad_axis(graph, graph_flatten(graph, x, axis, axis + 2), axis, 0, 1 - step, 0);
}

const Node *graph_overwrite(Graph *graph, const Node *base, Span span, const Node *part) {
  if (span.count == 0) return base;
  Shape shape = shape_splice(graph, &base->shape, span.axis, span.axis + 1, SHAPE(span.count));
  return graph_insert(graph, base, span.axis, span.start, span.step,
                      graph_reshape(graph, part, shape));
}

const Node *graph_constant_of(Graph *graph, DType dtype, Shape shape, const double *elements) {
  size_t count = shape_count(&shape);
  void *data = graph_table(graph, count, dtype_info(dtype)->size_bytes);
  if (graph->error) return graph_scalar(graph, dtype, 0);
  for (size_t i = 0; i < count; i++) dtype_store_f64(dtype, data, i, elements[i]);
  return graph_constant(graph, (Tensor){dtype, shape, data});
}

DType dtype_signed_like(DType dtype) {
  size_t size_bytes = dtype_info(dtype)->size_bytes;
  return size_bytes == 1   ? DTYPE_I8
         : size_bytes == 2 ? DTYPE_I16
         : size_bytes == 4 ? DTYPE_I32
                           : DTYPE_I64;
}

const Node *graph_flat_positions(Graph *graph, const Shape *shape, size_t first) {
  Shape part = shape_splice(graph, shape, 0, first, (Shape){0});
  return graph_reshape(graph, graph_iota(graph, size_total(graph, &part)), part);
}

const Node *graph_repeat(Graph *graph, const Node *x, size_t axis, Size times, bool each) {
  if (times == 1) return x;
  Size length = dim(x, (int64_t)axis);
  Shape shape = shape_splice(graph, &x->shape, axis, axis + 1,
                             each ? SHAPE(length, times) : SHAPE(times, length));
  return graph_flatten(graph, graph_broadcast(graph, graph_unsqueeze(graph, x, axis + each), shape),
                       axis, axis + 2);
}
