// Random steps that move elements: views, padding, and reading and writing by indices.
#include "gen/nn/padding.h"
#include "gen/nn/scatter.h"
#include "gen/random/steps.h"

enum { MAX_STEP_RANK = 5 };

static Step spread(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){.max_rank = MAX_STEP_RANK - 1});
  size_t rank = x->node->shape.rank, axes[MAX_RANK] = {0};
  Shape shape = {rank + draft_one_in(draft, 3)};
  draft_shuffle(draft, axes, shape.rank);
  for (size_t i = 0; i < shape.rank; i++) {
    Size size = i < rank ? x->node->shape.dims[i] : 1;
    shape.dims[axes[i]] = size == 1 && draft_one_in(draft, 2) ? draft_size(draft) : size;
  }
  return (Step){graph_spread(draft->graph, x->node, shape, axes), x->is_exact};
}

// Joins neighbouring dimensions, and splits factors off.
static Step reshape(Draft *draft) {
  Graph *graph = draft->graph;
  const Value *x = draft_operand(draft, (Needs){0});
  Shape shape = {0};
  Size pending = 1;
  for (size_t i = 0; i < x->node->shape.rank; i++) {
    pending = size_multiply(graph, pending, x->node->shape.dims[i]);
    int64_t factor = draft_between(draft, 1, 4);
    bool divides = size_is_static(pending) && pending % factor == 0;
    if (shape.rank < MAX_STEP_RANK - 1 && divides && draft_one_in(draft, 2)) {
      shape.dims[shape.rank++] = factor;
      pending /= factor;
    }
    if (shape.rank < MAX_STEP_RANK - 1 && draft_one_in(draft, 2)) {
      shape.dims[shape.rank++] = pending;
      pending = 1;
    }
  }
  if (pending != 1) shape.dims[shape.rank++] = pending;
  return (Step){graph_reshape(graph, x->node, shape), x->is_exact};
}

static Span draw_span(Draft *draft, const Node *x) {
  Span span = {draft_below(draft, x->shape.rank)};
  Size size = x->shape.dims[span.axis];
  int64_t length = draft_number_of(draft, size);
  span.step = ONE_OF(draft, int64_t, 1, 1, 2, 3);
  span.start = draft_between(draft, 0, length / 2);
  span.count = span.step == 1 && draft_one_in(draft, 2)
                   ? size_subtract(draft->graph, size, span.start)
                   : draft_between(draft, 1, (length - 1 - span.start) / span.step + 1);
  if (!length) graph_fail(draft->graph, "an empty axis has no span");
  return span;
}

// The shape of x with another size along one axis.
static Shape resized(const Node *x, size_t axis, Size size) {
  Shape shape = x->shape;
  shape.dims[axis] = size;
  return shape;
}

static Step slice(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  Span span = draw_span(draft, x->node);
  return (Step){graph_slice(draft->graph, x->node, span.axis, span.start, span.count, span.step),
                x->is_exact};
}

static Step insert(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  Span span = draw_span(draft, x->node);
  const Node *part =
      draft_new(draft, x->node->dtype, resized(x->node, span.axis, span.count))->node;
  return (Step){graph_insert(draft->graph, x->node, span.axis, span.start, span.step, part),
                x->is_exact};
}

// As a decoder writes into its cache.
static Step insert_from_data(Draft *draft) {
  Graph *graph = draft->graph;
  const Value *x = draft_operand(draft, (Needs){1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  int64_t length = draft_number_of(draft, x->node->shape.dims[axis]);
  int64_t count = draft_one_in(draft, 2) ? 1 : draft_between(draft, 1, length);
  const Node *start = draft_new_indices(draft, (Shape){0}, length - count + 1);
  const Node *part = draft_new(draft, x->node->dtype, resized(x->node, axis, count))->node;
  return (Step){count == 1 ? graph_overwrite_at(graph, x->node, axis, start, part)
                           : graph_insert_from(graph, x->node, axis,
                                               graph_cast(graph, start, DTYPE_I64), part),
                x->is_exact};
}

static Step concat(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  const Value *y = draft_operand(draft, (Needs){.like = x->node});
  size_t axis = draft_below(draft, x->node->shape.rank);
  Shape between = resized(x->node, axis, draft_size(draft));
  const Node *parts[] = {x->node, draft_new(draft, x->node->dtype, between)->node, y->node};
  return (Step){graph_concat(draft->graph, parts, 2 + draft_below(draft, 2), axis),
                x->is_exact && y->is_exact};
}

static Step pad(Draft *draft) {
  Graph *graph = draft->graph;
  const Value *x = draft_operand(draft, (Needs){1});
  PadMode mode = draft_one_in(draft, 3) ? (PadMode)draft_below(draft, 4) : PAD_CONSTANT;
  Margin margins[MAX_RANK] = {0};
  for (size_t i = draft_below(draft, x->node->shape.rank); i < x->node->shape.rank; i++) {
    margins[i].low = draft_between(draft, mode == PAD_CONSTANT ? -1 : 0, 3);
    margins[i].high = draft_between(draft, mode == PAD_CONSTANT ? -1 : 0, 3);
  }
  const Node *fill = graph_scalar(graph, x->node->dtype, (double)draft_below(draft, 2));
  return (Step){graph_pad_by_mode(graph, x->node, margins, mode, fill), x->is_exact};
}

static Step flip(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  return (Step){graph_flip(draft->graph, x->node, draft_below(draft, x->node->shape.rank)),
                x->is_exact};
}

// With axis 0, an embedding.
static Step take(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1, MAX_STEP_RANK - 1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  const Node *ids = draft_new_indices(draft, draft_shape(draft, 0, 2), x->node->shape.dims[axis]);
  return (Step){graph_take(draft->graph, x->node, axis, ids), x->is_exact};
}

static const Node *indices_along(Draft *draft, const Node *x, size_t axis) {
  return draft_new_indices(draft, resized(x, axis, draft_size(draft)), x->shape.dims[axis]);
}

static Step gather(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  const Node *indices = indices_along(draft, x->node, axis);
  return (Step){graph_gather_along(draft->graph, x->node, axis, indices), x->is_exact};
}

static Step scatter(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  const Node *indices = indices_along(draft, x->node, axis);
  const Node *updates = draft_new(draft, x->node->dtype, indices->shape)->node;
  Scalar combine = ONE_OF(draft, Scalar, SCALAR_ADD, SCALAR_MAX, SCALAR_MIN, SCALAR_SELECT);
  return (Step){graph_scatter_reduce(draft->graph, (ScatterReduction){combine}, x->node, axis,
                                     indices, updates),
                x->is_exact && combine != SCALAR_ADD};
}

StepMaker *const movement_steps[] = {
    spread, spread, spread, reshape, reshape, slice,  slice,   insert, insert_from_data,
    concat, pad,    flip,   take,    take,    gather, scatter, NULL,
};
