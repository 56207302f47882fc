// Ops that copy elements into another arrangement.
#include "gen/nn/rearrange.h"
#include "gen/nn/padding.h"
#include "gen/nn/scatter.h"
#include "gen/pt2/aten.h"

const Node *aten_cat(Call *call) {
  Graph *graph = call->graph;
  int join = call->op->variant;
  NodeList parts = arg_tensors(call, "tensors");
  size_t count = 0;
  for (size_t i = 0; i < parts.count; i++) {
    const Node *part = parts.items[i];
    // As in PyTorch, an empty vector may be joined to anything.
    bool is_void = !part || (join == JOIN_CAT && shape_equal(&part->shape, &SHAPE(0)));
    if (is_void) continue;
    if (join == JOIN_STACK)
      part = graph_unsqueeze(graph, part, arg_axis(call, "dim", 0, part->shape.rank + 1));
    if (join == JOIN_COLUMNS && part->shape.rank < 2)
      part = graph_unsqueeze(graph, graph_ravel(graph, part), 1);
    size_t least_rank = join == JOIN_DEPTH ? 3 : join == JOIN_VERTICAL ? 2 : 1;
    part = graph_reshape(graph, part, shape_at_least(graph, part->shape, least_rank));
    parts.items[count++] = graph_cast(graph, part, call->result_dtype);
  }
  arg_ignore(call, "dim");
  if (count == 0) return graph_filled(graph, call->result_dtype, 0, SHAPE(0));
  size_t rank = parts.items[0]->shape.rank;
  int64_t usual =
      join == JOIN_DEPTH ? 2 : (join == JOIN_HORIZONTAL || join == JOIN_COLUMNS) && rank > 1;
  return graph_concat(graph, parts.items, count, arg_axis(call, "dim", usual, rank));
}

const Node *aten_block_diag(Call *call) {
  Graph *graph = call->graph;
  const Value *blocks = arg_first(call);
  const Node *whole = graph_filled(graph, call->result_dtype, 0, SHAPE(0, 0));
  for (size_t i = 0; i < blocks->count; i++) {
    const Node *block = value_read_as(graph, blocks->items[i], whole->dtype);
    block = graph_reshape(graph, block, shape_at_least(graph, block->shape, 2));
    const Node *rows[] = {graph_pad_axis(graph, whole, 1, 0, dim(block, 1), 0),
                          graph_pad_axis(graph, block, 1, dim(whole, 1), 0, 0)};
    whole = graph_concat(graph, rows, 2, 0);
  }
  return whole;
}

const Node *aten_cartesian_product(Call *call) {
  Graph *graph = call->graph;
  const Value *vectors = arg_first(call);
  if (vectors->count == 1) return call_yield_value(call, vectors->items[0]);
  const Node **columns = arena_alloc(graph->arena, vectors->count, sizeof *columns);
  Shape grid = {0};
  for (size_t i = 0; i < vectors->count; i++) {
    columns[i] = value_read(graph, vectors->items[i]);
    shape_append(graph, &grid, dim(columns[i], 0));
  }
  for (size_t i = 0; i < grid.rank; i++)
    columns[i] =
        graph_unsqueeze(graph, graph_ravel(graph, graph_place(graph, columns[i], grid, i)), 1);
  return graph_concat(graph, columns, grid.rank, 1);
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
  const Node *places = graph_iota(graph, arg_size(call, "output_size", 0));
  const Node *ends = graph_scan(graph, SCALAR_ADD, graph_cast(graph, counts, DTYPE_I64), 0);
  return graph_search(graph, ends, 0, places, true);
}

const Node *aten_repeat_interleave(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (!arg(call, "self")) return interleaved_sources(call, x);
  if (!arg(call, "dim")) x = graph_ravel(graph, x);
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  if (arg_required(call, "repeats")->kind != VALUE_TENSOR) {
    arg_ignore(call, "output_size");
    return graph_repeat(graph, x, axis, arg_size(call, "repeats", 1), true);
  }
  const Node *counts =
      graph_broadcast(graph, arg_tensor(call, "repeats"), SHAPE(x->shape.dims[axis]));
  return graph_take(graph, x, axis, interleaved_sources(call, counts));
}

// Without `dims`, the variant is the axis.
const Node *aten_flip(Call *call) {
  const Node *x = arg_self(call);
  SizeList axes =
      arg(call, "dims") ? arg_sizes(call, "dims") : (SizeList){&(Size){call->op->variant}, 1};
  for (size_t i = 0; i < axes.count && x->shape.rank > 0; i++)
    x = graph_flip(call->graph, x, call_axis(call, axes.items[i], x->shape.rank));
  return x;
}

const Node *aten_rotate(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  size_t a = call_axis(call, arg_int_at(call, "dims", 0, 0), x->shape.rank);
  size_t b = call_axis(call, arg_int_at(call, "dims", 1, 1), x->shape.rank);
  for (int64_t turns = arg_int(call, "k", 1) & 3; turns > 0; turns--)
    x = graph_swap_axes(graph, graph_flip(graph, x, b), a, b);
  return x;
}

const Node *aten_roll(Call *call) {
  Graph *graph = call->graph;
  SizeList shifts = arg_sizes(call, "shifts"), axes = arg_sizes(call, "dims");
  const Node *x = axes.count ? arg_self(call) : graph_ravel(graph, arg_self(call));
  for (size_t i = 0; i < shifts.count; i++)
    x = graph_roll(graph, x, i < axes.count ? call_axis(call, axes.items[i], x->shape.rank) : 0,
                   shifts.items[i]);
  return graph_reshape(graph, x, arg_self(call)->shape);
}

// The variant is the direction in which each axis rolls by half its length.
const Node *aten_roll_halfway(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  unsigned axes = arg_axes(call, "dim", x->shape.rank);
  for (size_t axis = 0; axis < x->shape.rank; axis++)
    if (axes >> axis & 1)
      x = graph_roll(
          graph, x, axis,
          size_multiply(graph, size_divide(graph, x->shape.dims[axis], 2), call->op->variant));
  return x;
}

const Node *aten_diff(Call *call) {
  Graph *graph = call->graph;
  const Node *all[] = {arg_optional(call, "prepend", call->dtype), arg_operand(call),
                       arg_optional(call, "append", call->dtype)};
  size_t axis = arg_axis(call, "dim", -1, all[1]->shape.rank);
  int64_t order = arg_int(call, "n", 1);
  if (order == 0) return all[1];
  const Node *x = graph_concat(graph, all + !all[0], 1U + !!all[0] + !!all[2], axis);
  for (; order > 0 && dim(x, (int64_t)axis) != 0 && !graph->error; order--) {
    Size count = size_subtract(graph, dim(x, (int64_t)axis), 1);
    x = FORMULA(call, x->dtype == DTYPE_BOOL ? "$0 ^ $1" : "stored($0 - $1)",
                graph_narrow(graph, x, axis, 1, count), graph_narrow(graph, x, axis, 0, count));
  }
  return x;
}

// The variant says that it flattens its operand first.
const Node *aten_diag_embed(Call *call) {
  Graph *graph = call->graph;
  const Node *x = call->op->variant ? graph_ravel(graph, arg_self(call)) : arg_self(call);
  size_t last = x->shape.rank - 1;
  int64_t offset = arg_int(call, "offset|diagonal", 0);
  size_t rows = arg_axis(call, "dim1", -2, last + 2),
         columns = arg_axis(call, "dim2", -1, last + 2);
  return graph_embed_diagonal(graph, x, rows, columns, offset);
}

const Node *aten_diag(Call *call) {
  const Node *x = arg_self(call);
  if (x->shape.rank == 1) return aten_diag_embed(call);
  return graph_diagonal(call->graph, x, 0, 1, arg_int(call, "diagonal", 0));
}

// select_scatter, at an index that only the run will know.
static const Node *overwrite_at_runtime(Call *call, const Node *x) {
  Graph *graph = call->graph;
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  Shape shape = shape_splice(graph, &x->shape, axis, axis + 1, (Shape){0});
  const Node *index = graph_wrap_index(graph, arg_tensor(call, "index"), x->shape.dims[axis]);
  return graph_overwrite_at(graph, x, axis, index,
                            graph_broadcast(graph, arg_as(call, "src", x->dtype), shape));
}

// slice_scatter, or with the variant set select_scatter.
const Node *aten_overwrite(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (arg_is_runtime(call, "index")) return overwrite_at_runtime(call, x);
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
  return graph_overwrite_diagonal(graph, x, rows, columns, offset, source);
}

const Node *aten_pad(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  int mode = call->op->variant;
  if (mode == PAD_BY_MODE) mode = arg_choice(call, "mode", "constant reflect replicate circular");
  SizeList amounts = arg_sizes(call, "pad|padding");
  const Node *fill = arg_optional(call, "value", x->dtype);
  Margin margins[MAX_RANK] = {0};
  for (size_t i = 0; 2 * i + 1 < amounts.count; i++) {
    size_t axis = call_axis(call, -1 - (Size)i, x->shape.rank);
    margins[axis] = (Margin){amounts.items[2 * i], amounts.items[2 * i + 1]};
  }
  return graph_pad_by_mode(graph, x, margins, (PadMode)mode, fill);
}

// The variant is set for pixel_unshuffle.
const Node *aten_pixel_shuffle(Call *call) {
  int64_t factor = arg_int(call, "upscale_factor|downscale_factor", 1);
  return graph_pixel_shuffle(call->graph, arg_self(call), factor, call->op->variant);
}

const Node *aten_channel_shuffle(Call *call) {
  return graph_channel_shuffle(call->graph, arg_self(call), arg_int(call, "groups", 1));
}
