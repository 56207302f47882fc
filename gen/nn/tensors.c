#include "gen/nn/tensors.h"

#include <math.h>

#include "gen/nn/layers.h"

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
  part = graph_dilate(graph, graph_reshape(graph, part, shape), span.axis, span.step);
  Size length = dim(part, (int64_t)span.axis);
  if (span.step > 1) {
    const Node *marks = graph_filled(graph, DTYPE_BOOL, 1, SHAPE(span.count));
    marks = graph_place(graph, graph_dilate(graph, marks, 0, span.step), part->shape, span.axis);
    part =
        graph_select(graph, marks, part, graph_narrow(graph, base, span.axis, span.start, length));
  }
  Size end = size_add(graph, span.start, length);
  Size rest = size_subtract(graph, dim(base, (int64_t)span.axis), end);
  const Node *parts[3];
  size_t count = 0;
  if (span.start != 0) parts[count++] = graph_narrow(graph, base, span.axis, 0, span.start);
  parts[count++] = part;
  if (rest != 0) parts[count++] = graph_narrow(graph, base, span.axis, end, rest);
  return count == 1 ? part : graph_concat(graph, parts, count, span.axis);
}

const Node *graph_gather_along(Graph *graph, const Node *x, size_t axis, const Node *indices) {
  if (x->shape.rank <= 1 && indices->shape.rank <= 1)
    return graph_take(graph, graph_ravel(graph, x), 0, indices);
  if (x->shape.rank != indices->shape.rank)
    return graph_fail(graph, "the index has not as many dimensions as the tensor");
  const Node *all[MAX_RANK];
  for (size_t i = 0; i < x->shape.rank; i++)
    all[i] = i == axis ? indices : graph_positions(graph, indices->shape, i);
  return graph_gather(graph, x, all, x->shape.rank, indices->shape);
}

const Node *graph_scatter_over(Graph *graph, const Node *base, size_t axis, const Node *indices,
                               const Node *updates) {
  if (size_product(graph, &indices->shape, 0, indices->shape.rank) == 0) return base;
  Shape fitting =
      shape_splice(graph, &indices->shape, axis, axis + 1, SHAPE(dim(base, (int64_t)axis)));
  if (!shape_equal(&fitting, &base->shape))
    return graph_fail(graph, "its indices do not fit the tensor");
  indices = graph_distinct_lines(graph, indices, axis);
  Shape shape =
      shape_splice(graph, &indices->shape, axis, axis + 1, SHAPE(dim(base, (int64_t)axis)));
  const Node *last = graph_scatter(graph, SCALAR_MAX, graph_filled(graph, DTYPE_I64, -1, shape),
                                   axis, indices, graph_positions(graph, indices->shape, axis));
  last = graph_broadcast(graph, graph_any_tie(graph, last, indices, axis), base->shape);
  const Node *winners =
      graph_gather_along(graph, updates, axis, graph_binary_number(graph, SCALAR_MAX, last, 0));
  return graph_select(graph, graph_binary_number(graph, SCALAR_GE, last, 0), winners, base);
}

const Node *graph_put(Graph *graph, const Node *base, const Node *places, const Node *updates) {
  const Node *flat = graph_scatter_over(graph, graph_ravel(graph, base), 0,
                                        graph_ravel(graph, places), graph_ravel(graph, updates));
  return graph_reshape(graph, flat, base->shape);
}

const Node *graph_count_before(Graph *graph, const Node *mask) {
  const Node *counts =
      graph_scan(graph, SCALAR_ADD, graph_cast(graph, graph_ravel(graph, mask), DTYPE_I64), 0);
  counts = graph_unary(graph, SCALAR_RELU, graph_binary_number(graph, SCALAR_SUB, counts, 1));
  return graph_reshape(graph, counts, mask->shape);
}

const Node *graph_find_true(Graph *graph, const Node *mask, const Node *ordinals) {
  const Node *counts =
      graph_scan(graph, SCALAR_ADD, graph_cast(graph, graph_ravel(graph, mask), DTYPE_I64), 0);
  return graph_search(graph, counts, 0, ordinals, true);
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

const Node *graph_locate(Graph *graph, const Node *x, const Node *extreme, unsigned axes,
                         const Node *positions) {
  const Node *found = graph_binary(graph, SCALAR_EQ, x, graph_unreduce(graph, extreme, x, axes));
  if (dtype_info(x->dtype)->is_float)
    found = graph_binary(graph, SCALAR_OR, found, graph_binary(graph, SCALAR_NE, x, x));
  const Node *nowhere = graph_integer(graph, DTYPE_I64, INT32_MAX);
  return graph_reduce(graph, SCALAR_MIN, graph_select(graph, found, positions, nowhere), axes);
}

const Node *graph_wrap_index(Graph *graph, const Node *indices, Size length) {
  indices = graph_cast(graph, indices, DTYPE_I64);
  return graph_select(graph, graph_binary_number(graph, SCALAR_LT, indices, 0),
                      graph_binary(graph, SCALAR_ADD, indices, graph_size(graph, length)), indices);
}

const Node *graph_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                           int64_t offset) {
  if (rows == columns || rows >= x->shape.rank || columns >= x->shape.rank)
    return graph_fail(graph, "a diagonal needs two axes");
  int64_t first_row = offset < 0 ? -offset : 0, first_column = offset > 0 ? offset : 0;
  Size length = size_min(graph, size_subtract(graph, x->shape.dims[rows], first_row),
                         size_subtract(graph, x->shape.dims[columns], first_column));
  Shape shape = {0};
  for (size_t i = 0; i < x->shape.rank; i++)
    if (i != rows && i != columns) shape_append(graph, &shape, x->shape.dims[i]);
  shape_append(graph, &shape, size_max(graph, length, 0));
  const Node *indices[MAX_RANK];
  for (size_t i = 0, kept = 0; i < x->shape.rank; i++) {
    int64_t first = i == rows ? first_row : i == columns ? first_column : 0;
    indices[i] = graph_positions(graph, shape, i == rows || i == columns ? shape.rank - 1 : kept++);
    if (first) indices[i] = graph_binary_number(graph, SCALAR_ADD, indices[i], (double)first);
  }
  return graph_gather(graph, x, indices, x->shape.rank, shape);
}

const Node *graph_reduce_last(Graph *graph, Scalar combine, const Node *x) {
  return graph_reduce(graph, combine, x, axes_between(x->shape.rank - 1, x->shape.rank));
}

const Node *graph_keep_axes(Graph *graph, const Node *reduced, unsigned axes) {
  Shape shape = reduced->shape;
  for (size_t i = 0; i < MAX_RANK; i++)
    if (axes >> i & 1) shape = shape_splice(graph, &shape, i, i, SHAPE(1));
  return graph_reshape(graph, reduced, shape);
}

const Node *graph_flat_positions(Graph *graph, const Shape *shape, size_t first) {
  Shape part = shape_splice(graph, shape, 0, first, (Shape){0});
  return graph_reshape(graph, graph_iota(graph, size_product(graph, &part, 0, part.rank)), part);
}

const Node *graph_repeat(Graph *graph, const Node *x, size_t axis, Size times, bool each) {
  if (times == 1) return x;
  Size length = dim(x, (int64_t)axis);
  Shape shape = shape_splice(graph, &x->shape, axis, axis + 1,
                             each ? SHAPE(length, times) : SHAPE(times, length));
  return graph_flatten(graph, graph_broadcast(graph, graph_unsqueeze(graph, x, axis + each), shape),
                       axis, axis + 2);
}

const Node *graph_triangle_indices(Graph *graph, int64_t rows, int64_t columns, int64_t offset,
                                   bool upper) {
  enum { MAX_SIDE = 1 << 11 };
  if (rows < 0 || columns < 0 || rows > MAX_SIDE || columns > MAX_SIDE)
    return graph_fail(graph, "its sides must be between 0 and %d", MAX_SIDE);
  int64_t (*pairs)[2] = graph_table(graph, (size_t)(rows * columns), sizeof *pairs);
  if (!pairs) return graph_scalar(graph, DTYPE_I64, 0);
  int64_t count = 0;
  for (int64_t i = 0; i < rows * columns; i++) {
    int64_t diagonal = i % columns - i / columns;
    if (upper ? diagonal < offset : diagonal > offset) continue;
    pairs[count][0] = i / columns;
    pairs[count++][1] = i % columns;
  }
  return graph_move_axis(graph, graph_constant(graph, (Tensor){DTYPE_I64, SHAPE(count, 2), pairs}),
                         0, 1);
}

const Node *graph_is_in(Graph *graph, const Node *x, const Node *members) {
  enum { FEW = 64 };
  members = graph_ravel(graph, members);
  const Node *flat = graph_ravel(graph, x);
  if (size_at_most(graph, dim(members, 0), FEW) || size_at_most(graph, dim(flat, 0), FEW))
    return graph_reduce_last(
        graph, SCALAR_MAX,
        graph_binary(graph, SCALAR_EQ, graph_unsqueeze(graph, x, x->shape.rank), members));
  const Node *sorted = graph_take(graph, members, 0, graph_sort(graph, members, 0, false)),
             *bounds = sorted;
  // NaN equals nothing and sorts last, but only as infinity does it leave the search in order.
  if (dtype_info(x->dtype)->is_float)
    bounds = graph_select(graph, graph_binary(graph, SCALAR_EQ, sorted, sorted), sorted,
                          graph_scalar(graph, x->dtype, INFINITY));
  const Node *places = graph_search(graph, bounds, 0, flat, false);
  const Node *candidates = graph_take(graph, graph_pad_axis(graph, sorted, 0, 0, 1, 0), 0, places);
  const Node *exists = graph_binary(graph, SCALAR_LT, places, graph_size(graph, dim(members, 0)));
  return graph_reshape(
      graph,
      graph_binary(graph, SCALAR_AND, exists, graph_binary(graph, SCALAR_EQ, candidates, flat)),
      x->shape);
}
