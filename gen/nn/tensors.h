// What the translations of ATen's ops have in common, made of the graph's primitives. Like those,
// these are harmless on a failed graph, whatever the ranks and axes.
#pragma once

#include "gen/ops/ops.h"

// The size along `axis`, which counts from the end if negative. 1 if there is no such axis.
Size dim(const Node *x, int64_t axis);

// The mask of axes `first` up to `end`, for graph_reduce.
unsigned axes_between(size_t first, size_t end);

// The number in a size that must not depend on the inputs. `what` names it in the fault.
int64_t size_require_static(Graph *graph, Size size, const char *what);

void shape_append(Graph *graph, Shape *shape, Size size);

// `shape` with the dimensions of `middle` in place of those from `first` up to `end`.
Shape shape_splice(Graph *graph, const Shape *shape, size_t first, size_t end, Shape middle);

// As torch.atleast_1d, _2d and _3d make it.
Shape shape_at_least(Graph *graph, Shape shape, size_t rank);

typedef struct {
  size_t axis;
  Size start;
  Size count;
  int64_t step;
} Span;

const Node *graph_filled(Graph *graph, DType dtype, double value, Shape shape);
const Node *graph_size_as(Graph *graph, Size size, DType dtype);

// Reshapes the dimensions from `first` up to `end` into `middle`.
const Node *graph_regroup(Graph *graph, const Node *x, size_t first, size_t end, Shape middle);
const Node *graph_flatten(Graph *graph, const Node *x, size_t first, size_t end);
const Node *graph_ravel(Graph *graph, const Node *x);
const Node *graph_at_least_1d(Graph *graph, const Node *x);
const Node *graph_unsqueeze(Graph *graph, const Node *x, size_t axis);
const Node *graph_move_axis(Graph *graph, const Node *x, size_t from, size_t to);
const Node *graph_swap_axes(Graph *graph, const Node *x, size_t a, size_t b);
const Node *graph_untranspose(Graph *graph, const Node *x, const size_t *order);
const Node *graph_narrow(Graph *graph, const Node *x, size_t axis, Size start, Size count);
const Node *graph_pick(Graph *graph, const Node *x, size_t axis, Size position);
const Node *graph_flip(Graph *graph, const Node *x, size_t axis);

// x spread over `shape`, with its dimensions side by side from `axis` on.
const Node *graph_place(Graph *graph, const Node *x, Shape shape, size_t axis);

// Pads one axis with a number. A negative amount cuts.
const Node *graph_pad_axis(Graph *graph, const Node *x, size_t axis, Size low, Size high,
                           double fill);

// Puts `step` - 1 zeros between neighbours.
const Node *graph_dilate(Graph *graph, const Node *x, size_t axis, int64_t step);

// `base` with `part` in place of a span.
const Node *graph_overwrite(Graph *graph, const Node *base, Span span, const Node *part);

// torch.gather: the result has the shape of `indices`.
const Node *graph_gather_along(Graph *graph, const Node *x, size_t axis, const Node *indices);

// graph_scatter that replaces. Of several updates to one place, the last stays, though any may.
const Node *graph_scatter_over(Graph *graph, const Node *base, size_t axis, const Node *indices,
                               const Node *updates);

// torch.put: graph_scatter_over at places that count the elements of `base` in row-major order.
const Node *graph_put(Graph *graph, const Node *base, const Node *places, const Node *updates);

// For each true element of `mask`, how many come before it; elsewhere a position that exists.
const Node *graph_count_before(Graph *graph, const Node *mask);

// For each k of the vector `ordinals`, the row-major position of the true element of `mask` that
// has k true ones before it; or the mask's size if there is none.
const Node *graph_find_true(Graph *graph, const Node *mask, const Node *ordinals);

// A constant of `dtype` with these elements.
const Node *graph_constant_of(Graph *graph, DType dtype, Shape shape, const double *elements);

// The signed integer that is as wide as `dtype`.
DType dtype_signed_like(DType dtype);

// The least of `positions` among the elements that are `extreme`, which came from reducing `axes`.
const Node *graph_locate(Graph *graph, const Node *x, const Node *extreme, unsigned axes,
                         const Node *positions);

// Indices as i64, with the negative ones counted from the end of `length`.
const Node *graph_wrap_index(Graph *graph, const Node *indices, Size length);

// torch.diagonal: the two axes go, and the diagonal comes last.
const Node *graph_diagonal(Graph *graph, const Node *x, size_t rows, size_t columns,
                           int64_t offset);

// graph_reduce along the last axis, if there is one.
const Node *graph_reduce_last(Graph *graph, Scalar combine, const Node *x);

// `reduced` with a dimension of 1 for each of the `axes` that it lost.
const Node *graph_keep_axes(Graph *graph, const Node *reduced, unsigned axes);

// Each element's place, in row-major order, among the dimensions of `shape` from `first` on.
const Node *graph_flat_positions(Graph *graph, const Shape *shape, size_t first);

// Repeats the whole of `axis`, or with `each` every position of it in turn.
const Node *graph_repeat(Graph *graph, const Node *x, size_t axis, Size times, bool each);

// torch.tril_indices and triu_indices.
const Node *graph_triangle_indices(Graph *graph, int64_t rows, int64_t columns, int64_t offset,
                                   bool upper);

// For each element of x, whether it equals one of `members`.
const Node *graph_is_in(Graph *graph, const Node *x, const Node *members);
