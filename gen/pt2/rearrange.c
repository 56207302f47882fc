// Ops that copy elements into another arrangement.
#include "gen/pt2/aten.h"

const Node *aten_cat(Call *call) {
  Graph *graph = call->graph;
  int join = call->op->variant;
  NodeList parts = arg_tensors(call, "tensors");
  size_t count = 0;
  for (size_t i = 0; i < parts.count; i++) {
    const Node *part = parts.items[i];
    // For history's sake, an empty vector may be joined to anything.
    bool is_void = !part || (join == JOIN_CAT && shape_equal(&part->shape, &SHAPE(0)));
    if (is_void) continue;
    if (join == JOIN_STACK)
      part = graph_unsqueeze(graph, part, arg_axis(call, "dim", 0, part->shape.rank + 1));
    for (size_t rank = part->shape.rank; rank < (join == JOIN_ROWS ? 2 : 1); rank++)
      part = graph_unsqueeze(graph, part, 0);
    parts.items[count++] = graph_cast(graph, part, call->result_dtype);
  }
  arg_ignore(call, "dim");
  if (count == 0) return graph_filled(graph, call->result_dtype, 0, SHAPE(0));
  size_t rank = parts.items[0]->shape.rank;
  return graph_concat(graph, parts.items, count,
                      arg_axis(call, "dim", join == JOIN_COLUMNS && rank > 1, rank));
}

const Node *aten_repeat(Call *call) {
  const Node *x = arg_self(call);
  Shape times = arg_shape(call, "repeats|dims");
  for (size_t rank = x->shape.rank; rank < times.rank; rank++)
    x = graph_unsqueeze(call->graph, x, 0);
  for (size_t i = 0; i < times.rank; i++)
    x = graph_repeat(call->graph, x, x->shape.rank - times.rank + i, times.dims[i], false);
  return x;
}

// For counts in a tensor: the item that each place of the result comes from.
static const Node *interleaved_sources(Call *call, const Node *counts) {
  Graph *graph = call->graph;
  if (!arg(call, "output_size"))
    return graph_fail(graph, "its shape depends on the data; give output_size");
  const Node *places =
      graph_unsqueeze(graph, graph_iota(graph, arg_size(call, "output_size", 0)), 1);
  const Node *ends = graph_scan(graph, SCALAR_ADD, graph_cast(graph, counts, DTYPE_I64), 0);
  return graph_reduce(graph, SCALAR_ADD,
                      graph_cast(graph, FORMULA(call, "$0 <= $1", ends, places), DTYPE_I64),
                      1U << 1);
}

const Node *aten_repeat_interleave(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (!arg(call, "self")) return interleaved_sources(call, x);
  if (!arg(call, "dim")) x = graph_flatten(graph, x, 0, MAX_RANK);
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  if (arg_required(call, "repeats")->kind != VALUE_TENSOR) {
    arg_ignore(call, "output_size");
    return graph_repeat(graph, x, axis, arg_size(call, "repeats", 1), true);
  }
  const Node *counts =
      graph_broadcast(graph, arg_tensor(call, "repeats"), SHAPE(x->shape.dims[axis]));
  return graph_take(graph, x, axis, interleaved_sources(call, counts));
}

const Node *aten_flip(Call *call) {
  const Node *x = arg_self(call);
  SizeList axes = arg_sizes(call, "dims");
  for (size_t i = 0; i < axes.count && x->shape.rank > 0; i++)
    x = graph_flip(call->graph, x, call_axis(call, axes.items[i], x->shape.rank));
  return x;
}

const Node *aten_roll(Call *call) {
  Graph *graph = call->graph;
  SizeList shifts = arg_sizes(call, "shifts"), axes = arg_sizes(call, "dims");
  const Node *x = axes.count ? arg_self(call) : graph_flatten(graph, arg_self(call), 0, MAX_RANK);
  for (size_t i = 0; i < shifts.count; i++) {
    size_t axis = i < axes.count ? call_axis(call, axes.items[i], x->shape.rank) : 0;
    Size length = x->shape.dims[axis];
    x = graph_take(graph, x, axis,
                   FORMULA(call, "($0 - $1) % $2", graph_iota(graph, length),
                           graph_size(graph, shifts.items[i]), graph_size(graph, length)));
  }
  return graph_reshape(graph, x, arg_self(call)->shape);
}

const Node *aten_diff(Call *call) {
  Graph *graph = call->graph;
  const Node *all[] = {arg_optional(call, "prepend", call->dtype), arg_operand(call),
                       arg_optional(call, "append", call->dtype)};
  size_t axis = arg_axis(call, "dim", -1, all[1]->shape.rank);
  const Node *x = graph_concat(graph, all + !all[0], 1U + !!all[0] + !!all[2], axis);
  for (int64_t n = arg_int(call, "n", 1); n > 0 && dim(x, (int64_t)axis) != 0 && !graph->error;
       n--) {
    Size count = size_subtract(graph, dim(x, (int64_t)axis), 1);
    x = FORMULA(call, "$0 - $1", graph_narrow(graph, x, axis, 1, count),
                graph_narrow(graph, x, axis, 0, count));
  }
  return x;
}

const Node *aten_diag_embed(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  size_t last = x->shape.rank - 1;
  int64_t offset = arg_int(call, "offset|diagonal", 0);
  size_t rows = arg_axis(call, "dim1", -2, last + 2),
         columns = arg_axis(call, "dim2", -1, last + 2);
  x = graph_pad_axis(graph, x, last, offset > 0 ? offset : 0, offset < 0 ? -offset : 0, 0);
  Shape square = SHAPE(dim(x, -1), dim(x, -1));
  x = FORMULA(call, "where($0 - $1 == $2, $3, 0)", graph_positions(graph, square, 1),
              graph_positions(graph, square, 0), graph_size(graph, offset),
              graph_unsqueeze(graph, x, last));
  size_t order[MAX_RANK];
  for (size_t i = 0, next = 0; i < MAX_RANK; i++)
    order[i] = i == rows ? last : i == columns ? last + 1 : next++;
  return graph_transpose(graph, x, order);
}

const Node *aten_diag(Call *call) {
  const Node *x = arg_self(call);
  if (x->shape.rank == 1) return aten_diag_embed(call);
  return graph_diagonal(call->graph, x, 0, 1, arg_int(call, "diagonal", 0));
}

// The variant says select, not slice.
const Node *aten_overwrite(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  Span span = call->op->variant ? arg_selection(call, x) : arg_slice(call, x);
  Shape shape = shape_splice(graph, &x->shape, span.axis, span.axis + 1,
                             call->op->variant ? (Shape){0} : SHAPE(span.count));
  return graph_overwrite(graph, x, span,
                         graph_broadcast(graph, arg_as(call, "src", x->dtype), shape));
}

const Node *aten_overwrite_diagonal(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  size_t rows = arg_axis(call, "dim1", 0, x->shape.rank),
         columns = arg_axis(call, "dim2", 1, x->shape.rank);
  int64_t offset = arg_int(call, "offset", 0);
  const Node *source = arg_as(call, "src", x->dtype);
  if (dim(source, -1) == 0) return x;
  const Node *row = graph_positions(graph, x->shape, rows),
             *column = graph_positions(graph, x->shape, columns);
  const Node *hits = FORMULA(call, "$0 - $1 == $2", column, row, graph_size(graph, offset));
  const Node *indices[MAX_RANK];
  for (size_t i = 0, axis = 0; i < source->shape.rank; i++, axis++) {
    while (axis == rows || axis == columns) axis++;
    indices[i] = i + 1 < source->shape.rank
                     ? graph_positions(graph, x->shape, axis)
                     : FORMULA(call, "where($0, min($1, $2), 0)", hits, row, column);
  }
  return graph_select(graph, hits,
                      graph_gather(graph, source, indices, source->shape.rank, x->shape), x);
}

const Node *aten_pad(Call *call) {
  // Of the position, and the length.
  static const char *const sources[] = {
      [PAD_REFLECT] = "$1 - 1 - abs($1 - 1 - abs($0))",
      [PAD_REPLICATE] = "min(max($0, 0), $1 - 1)",
      [PAD_CIRCULAR] = "$0 % $1",
  };
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  int mode = call->op->variant;
  if (mode == PAD_BY_MODE) mode = arg_choice(call, "mode", "constant reflect replicate circular");
  SizeList amounts = arg_sizes(call, "pad|padding");
  const Node *fill = arg_optional(call, "value", x->dtype);
  Margin margins[MAX_RANK] = {0};
  for (size_t i = 0; 2 * i + 1 < amounts.count; i++) {
    size_t axis = call_axis(call, -1 - (Size)i, x->shape.rank);
    Margin margin = margins[axis] = (Margin){amounts.items[2 * i], amounts.items[2 * i + 1]};
    if (mode == PAD_CONSTANT || (margin.low == 0 && margin.high == 0)) continue;
    Size length = x->shape.dims[axis];
    const Node *positions =
        graph_iota(graph, size_add(graph, length, size_add(graph, margin.low, margin.high)));
    positions = FORMULA(call, "$0 - $1", positions, graph_size(graph, margin.low));
    x = graph_take(graph, x, axis,
                   FORMULA(call, sources[mode], positions, graph_size(graph, length)));
  }
  return mode == PAD_CONSTANT
             ? graph_pad(graph, x, margins, fill ? fill : graph_scalar(graph, x->dtype, 0))
             : x;
}

// The variant says unshuffle.
const Node *aten_pixel_shuffle(Call *call) {
  static const size_t order[MAX_RANK] = {0, 1, 4, 2, 5, 3};
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (x->shape.rank < 3) return graph_fail(graph, "it needs channels, rows and columns");
  size_t first = x->shape.rank - 3;
  Size r = arg_int(call, "upscale_factor|downscale_factor", 1);
  Size n = size_product(graph, &x->shape, 0, first), c = dim(x, -3), h = dim(x, -2), w = dim(x, -1);
  const Node *y;
  Shape image;
  if (call->op->variant) {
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

const Node *aten_channel_shuffle(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  Size groups = arg_int(call, "groups", 1);
  x = graph_regroup(graph, x, 1, 2, SHAPE(groups, size_divide(graph, dim(x, 1), groups)));
  return graph_flatten(graph, graph_move_axis(graph, x, 1, 2), 1, 3);
}
