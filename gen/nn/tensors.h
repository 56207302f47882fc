// Shapes, constants and views, on which the rest of gen/nn is built.
//
// Everything in gen/nn is made of the primitives of gen/ops/ops.h. Like those, it does not promote
// dtypes, and is harmless on a failed graph. An optional operand is NULL when absent. A parameter
// called `stored` is the dtype to which steps on the way are rounded: see graph_stored.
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
  const Node **items;  // NULL for one that is absent.
  size_t count;
} NodeList;

typedef struct {
  size_t axis;
  Size start;
  Size count;
  int64_t step;
} Span;

const Node *graph_filled(Graph *graph, DType dtype, double value, Shape shape);
const Node *graph_size_as(Graph *graph, Size size, DType dtype);

// x in f32 if it is f16 or bf16.
const Node *graph_widen(Graph *graph, const Node *x);

// Reshapes the dimensions from `first` up to `end` into `middle`.
const Node *graph_regroup(Graph *graph, const Node *x, size_t first, size_t end, Shape middle);
const Node *graph_flatten(Graph *graph, const Node *x, size_t first, size_t end);
const Node *graph_ravel(Graph *graph, const Node *x);
const Node *graph_at_least_1d(Graph *graph, const Node *x);
const Node *graph_unsqueeze(Graph *graph, const Node *x, size_t axis);
const Node *graph_move_axis(Graph *graph, const Node *x, size_t from, size_t to);
const Node *graph_swap_axes(Graph *graph, const Node *x, size_t a, size_t b);
const Node *graph_swap_last_axes(Graph *graph, const Node *x);
const Node *graph_untranspose(Graph *graph, const Node *x, const size_t *order);
const Node *graph_narrow(Graph *graph, const Node *x, size_t axis, Size start, Size count);
const Node *graph_pick(Graph *graph, const Node *x, size_t axis, Size position);
const Node *graph_flip(Graph *graph, const Node *x, size_t axis);

// Joins tensors of one shape along a new axis.
const Node *graph_stack(Graph *graph, NodeList parts, size_t axis);

// [batch, channels, ...] as [batch, groups, channels of a group, ...].
const Node *graph_group_channels(Graph *graph, const Node *x, Size groups);

// x spread over `shape`, with its dimensions side by side from `axis` on.
const Node *graph_place(Graph *graph, const Node *x, Shape shape, size_t axis);

// Pads one axis with a number. A negative amount cuts.
const Node *graph_pad_axis(Graph *graph, const Node *x, size_t axis, Size low, Size high,
                           double fill);

// Puts `step` - 1 zeros between neighbours.
const Node *graph_dilate(Graph *graph, const Node *x, size_t axis, int64_t step);

// `base` with `part` in place of a span.
const Node *graph_overwrite(Graph *graph, const Node *base, Span span, const Node *part);

// A constant of `dtype` with these elements.
const Node *graph_constant_of(Graph *graph, DType dtype, Shape shape, const double *elements);

// The signed integer that is as wide as `dtype`.
DType dtype_signed_like(DType dtype);

// Each element's place, in row-major order, among the dimensions of `shape` from `first` on.
const Node *graph_flat_positions(Graph *graph, const Shape *shape, size_t first);

// Repeats the whole of `axis`, or with `each` every position of it in turn.
const Node *graph_repeat(Graph *graph, const Node *x, size_t axis, Size times, bool each);
