#include "gen/nn/rearrange.h"

#include "gen/nn/formula.h"

const Node *graph_roll(Graph *graph, const Node *x, size_t axis, Size shift) {
  if (x->shape.rank == 0) return x;
  Size length = x->shape.dims[axis];
  return graph_take(graph, x, axis,
                    COMPUTE(graph, "($0 - $1) % $2", graph_iota(graph, length),
                            graph_size(graph, shift), graph_size(graph, length)));
}

const Node *graph_diagonal_offsets(Graph *graph, const Node *x) {
  Shape matrix = SHAPE(dim(x, -2), dim(x, -1));
  return COMPUTE(graph, "$0 - $1", graph_positions(graph, matrix, 1),
                 graph_positions(graph, matrix, 0));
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

const Node *graph_embed_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                                 int64_t offset) {
  size_t last = x->shape.rank - 1;
  x = graph_pad_axis(graph, x, last, offset > 0 ? offset : 0, offset < 0 ? -offset : 0, 0);
  Shape square = SHAPE(dim(x, -1), dim(x, -1));
  x = COMPUTE(graph, "where($0 - $1 == $2, $3, 0)", graph_positions(graph, square, 1),
              graph_positions(graph, square, 0), graph_size(graph, offset),
              graph_unsqueeze(graph, x, last));
  size_t order[MAX_RANK];
  for (size_t i = 0, next = 0; i < MAX_RANK; i++)
    order[i] = i == rows ? last : i == columns ? last + 1 : next++;
  return graph_transpose(graph, x, order);
}

const Node *graph_overwrite_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                                     int64_t offset, const Node *source) {
  if (dim(source, -1) == 0) return x;
  const Node *row = graph_positions(graph, x->shape, rows),
             *column = graph_positions(graph, x->shape, columns);
  const Node *hits = COMPUTE(graph, "$0 - $1 == $2", column, row, graph_size(graph, offset));
  const Node *indices[MAX_RANK];
  for (size_t i = 0, axis = 0; i < source->shape.rank; i++, axis++) {
    while (axis == rows || axis == columns) axis++;
    indices[i] = i + 1 < source->shape.rank
                     ? graph_positions(graph, x->shape, axis)
                     : COMPUTE(graph, "where($0, min($1, $2), 0)", hits, row, column);
  }
  return graph_select(graph, hits,
                      graph_gather(graph, source, indices, source->shape.rank, x->shape), x);
}

const Node *graph_pixel_shuffle(Graph *graph, const Node *x, int64_t r, bool is_inverse) {
  static const size_t order[MAX_RANK] = {0, 1, 4, 2, 5, 3};
  if (x->shape.rank < 3) return graph_fail(graph, "it needs channels, rows and columns");
  size_t first = x->shape.rank - 3;
  Size n = size_product(graph, &x->shape, 0, first), c = dim(x, -3), h = dim(x, -2), w = dim(x, -1);
  const Node *y;
  Shape image;
  if (is_inverse) {
    image =
        SHAPE(size_multiply(graph, c, r * r), size_divide(graph, h, r), size_divide(graph, w, r));
    y = graph_untranspose(
        graph, graph_reshape(graph, x, SHAPE(n, c, image.dims[1], r, image.dims[2], r)), order);
  } else {
    image =
        SHAPE(size_divide(graph, c, r * r), size_multiply(graph, h, r), size_multiply(graph, w, r));
    y = graph_transpose(graph, graph_reshape(graph, x, SHAPE(n, image.dims[0], r, r, h, w)), order);
  }
  return graph_reshape(graph, y, shape_splice(graph, &x->shape, first, MAX_RANK, image));
}

const Node *graph_channel_shuffle(Graph *graph, const Node *x, Size groups) {
  return graph_flatten(graph, graph_swap_axes(graph, graph_group_channels(graph, x, groups), 1, 2),
                       1, 3);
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
