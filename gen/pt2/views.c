// Ops whose results share their operand's elements.
#include "gen/nn/gather.h"
#include "gen/nn/rearrange.h"
#include "gen/nn/reductions.h"
#include "gen/nn/scatter.h"
#include "gen/pt2/archive.h"
#include "gen/pt2/aten.h"

static const Node *yield_view(Call *call, Alias alias) {
  return call_yield_value(call, value_view(call->graph, arg_first(call), alias));
}

static const Node *yield_opaque_view(Call *call, const Node *node) {
  return call_yield_value(call, value_opaque_view(call->graph, arg_first(call), node));
}

static const Node *yield_slice(Call *call, Span span, bool keeps_axis) {
  Shape middle = keeps_axis ? SHAPE(span.count) : (Shape){0};
  Shape shape = shape_splice(call->graph, &arg_self(call)->shape, span.axis, span.axis + 1, middle);
  return yield_view(call, (Alias){ALIAS_SLICE, span, shape});
}

// The last axis, of those not yet placed, along which neighbours are `stride` apart; or MAX_RANK.
static size_t find_axis(const StorageView *view, unsigned placed, int64_t stride) {
  for (size_t axis = view->shape.rank; axis-- > 0;)
    if (!(placed >> axis & 1) && (view->shape.dims[axis] == 1 || view->strides[axis] == stride))
      return axis;
  return MAX_RANK;
}

// The order of a tensor's axes in PyTorch's memory. False if its elements are not packed.
static bool find_memory_order(const Value *tensor, StorageView *out_view,
                              size_t out_order[MAX_RANK]) {
  Error *err = declared_view(tensor->json, out_view);
  if (err || (err = shape_check(&out_view->shape, out_view->dtype))) {
    error_free(err);
    return false;
  }
  unsigned placed = 0;
  int64_t stride = 1;
  for (size_t i = out_view->shape.rank; i-- > 0;) {
    size_t axis = out_order[i] = find_axis(out_view, placed, stride);
    if (axis == MAX_RANK) return false;
    placed |= 1U << axis;
    stride *= out_view->shape.dims[axis];
  }
  return true;
}

static bool is_contiguous(Call *call) {
  StorageView view;
  size_t order[MAX_RANK];
  bool ok = find_memory_order(arg_first(call), &view, order);
  for (size_t i = 0; ok && i < view.shape.rank; i++) ok = order[i] == i;
  return ok;
}

bool tensor_is_channels_last(const Value *tensor) {
  StorageView view;
  size_t order[MAX_RANK];
  if (!find_memory_order(tensor, &view, order) || view.shape.rank < 3) return false;
  int64_t stride = 1;
  for (size_t i = view.shape.rank; i > 0; i--) {
    size_t axis = i == view.shape.rank ? 1 : i == 1 ? 0 : i;
    if (view.shape.dims[axis] != 1 && view.strides[axis] != stride) return false;
    stride *= view.shape.dims[axis];
  }
  return true;
}

// The stride along `dim`, or without one the offset, that the tensor has in PyTorch's memory.
const Node *aten_layout(Call *call) {
  Graph *graph = call->graph;
  const Value *self = arg_first(call);
  if (self->piece && !arg(call, "dim"))
    return call_yield_value(call, value_of_number(graph, self->piece->start));
  const Shape *shape = &arg_self(call)->shape;
  size_t axis = arg_axis(call, "dim", 0, shape->rank);
  if (arg(call, "dim") && is_contiguous(call))
    return call_yield_value(
        call, value_of_size(graph, size_product(graph, shape, axis + 1, shape->rank)));
  const json_t *declared = arg(call, "dim") ? json_array_get(json_at(self->json, "strides"), axis)
                                            : json_at(self->json, "storage_offset");
  if (!json_at(declared, "as_int")) return graph_fail(graph, "it asks about a layout that varies");
  return call_yield_value(
      call,
      value_new(graph, (Value){VALUE_INTEGER, json_integer_value(json_at(declared, "as_int"))}));
}

// ---- Reshaping

static const Node *yield_reshaped(Call *call, Shape shape, bool surely_view) {
  if (surely_view || is_contiguous(call))
    return yield_view(call, (Alias){ALIAS_RESHAPE, .shape = shape});
  return yield_opaque_view(call, graph_reshape(call->graph, arg_self(call), shape));
}

const Node *aten_alias(Call *call) { return yield_reshaped(call, arg_self(call)->shape, true); }

const Node *aten_contiguous(Call *call) {
  if (arg(call, "memory_format")) return yield_opaque_view(call, arg_self(call));
  return is_contiguous(call) ? aten_alias(call) : arg_self(call);
}

const Node *aten_dropout(Call *call) {
  bool trains = arg_int(call, "train", true);
  if (arg_real(call, "p", 0) == 1 && trains) {
    call_yield(call, FORMULA(call, "$0 * 0", arg_operand(call)));
    return graph_filled(call->graph, DTYPE_BOOL, 0, arg_self(call)->shape);
  }
  if (arg_real(call, "p", 0) != 0 && trains)
    return graph_fail(call->graph,
                      "it drops elements at random; call model.eval() before exporting");
  aten_alias(call);
  return graph_filled(call->graph, DTYPE_BOOL, 1, arg_self(call)->shape);
}

static Shape resolve_wildcard(Graph *graph, Shape shape, Size total) {
  for (size_t i = 0; i < shape.rank; i++) {
    if (shape.dims[i] != -1) continue;
    shape.dims[i] = 1;
    shape.dims[i] = size_divide(graph, total, size_total(graph, &shape));
  }
  return shape;
}

// The last axis grows or shrinks with the width of an element, whose low bits come first.
static const Node *reinterpret(Call *call, const Node *x, DType dtype) {
  Graph *graph = call->graph;
  if (x->dtype == DTYPE_BOOL) x = graph_cast(graph, x, DTYPE_U8);
  if (dtype == DTYPE_BOOL) return graph_cast(graph, reinterpret(call, x, DTYPE_U8), dtype);
  int64_t from = 8 * (int64_t)dtype_info(x->dtype)->size_bytes,
          to = 8 * (int64_t)dtype_info(dtype)->size_bytes;
  if (from == to) return graph_bitcast(graph, x, dtype);
  DType wide = dtype_signed_like(from > to ? x->dtype : dtype);
  size_t last = x->shape.rank - 1;
  int64_t ratio = from > to ? from / to : to / from;
  const Node *shifts =
      graph_binary_number(graph, SCALAR_MUL, graph_cast(graph, graph_iota(graph, ratio), wide),
                          (double)(from > to ? to : from));
  x = graph_cast(graph, graph_bitcast(graph, x, dtype_signed_like(x->dtype)), wide);
  if (from > to) {
    x = FORMULA(call, "shift_right($0, $1)", graph_unsqueeze(graph, x, last + 1), shifts);
    x = graph_cast(graph, graph_flatten(graph, x, last, MAX_RANK), dtype_signed_like(dtype));
  } else {
    x = graph_regroup(graph, x, last, MAX_RANK,
                      SHAPE(size_divide(graph, dim(x, -1), ratio), ratio));
    x = FORMULA(call, "shift_left($0 & $1, $2)", x,
                graph_integer(graph, wide, (INT64_C(1) << from) - 1), shifts);
    x = graph_reduce_last(graph, SCALAR_ADD, x);
  }
  return graph_bitcast(graph, x, dtype);
}

// The variant says that it never copies.
const Node *aten_reshape(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (arg(call, "dtype") && x->dtype != call->result_dtype)
    return yield_opaque_view(call, reinterpret(call, x, call->result_dtype));
  if (arg(call, "dtype")) return aten_alias(call);
  Shape shape =
      arg(call, "other") ? arg_tensor(call, "other")->shape : arg_shape(call, "size|shape");
  shape = resolve_wildcard(graph, shape, size_total(graph, &x->shape));
  return yield_reshaped(call, shape, call->op->variant);
}

const Node *aten_flatten(Call *call) {
  const Node *x = arg_self(call);
  size_t first = arg_axis(call, "start_dim", 0, x->shape.rank);
  size_t last = arg_axis(call, "end_dim", -1, x->shape.rank);
  return yield_reshaped(call, graph_flatten(call->graph, x, first, last + 1)->shape, false);
}

const Node *aten_unflatten(Call *call) {
  const Shape *shape = &arg_self(call)->shape;
  size_t axis = arg_axis(call, "dim", 0, shape->rank);
  Shape middle = resolve_wildcard(call->graph, arg_shape(call, "sizes"), shape->dims[axis]);
  return yield_reshaped(call, shape_splice(call->graph, shape, axis, axis + 1, middle), true);
}

const Node *aten_squeeze(Call *call) {
  const Node *x = arg_self(call);
  bool names_none = arg(call, "dim") && arg_sizes(call, "dim").count == 0;
  unsigned axes = names_none ? 0 : arg_axes(call, "dim", x->shape.rank);
  Shape shape = {0};
  for (size_t i = 0; i < x->shape.rank; i++)
    if (x->shape.dims[i] != 1 || !(axes >> i & 1))
      shape_append(call->graph, &shape, x->shape.dims[i]);
  return yield_reshaped(call, shape, true);
}

const Node *aten_unsqueeze(Call *call) {
  const Shape *shape = &arg_self(call)->shape;
  size_t axis = arg_axis(call, "dim", 0, shape->rank + 1);
  return yield_reshaped(call, shape_splice(call->graph, shape, axis, axis, SHAPE(1)), true);
}

// The variant is the least rank. Of a list, each tensor gets it.
const Node *aten_at_least(Call *call) {
  Graph *graph = call->graph;
  Value *given = arg_first(call);
  bool is_list = given->kind == VALUE_LIST;
  for (size_t i = 0; i < (is_list ? given->count : 1); i++) {
    Value *tensor = is_list ? given->items[i] : given;
    Shape shape =
        shape_at_least(graph, value_read(graph, tensor)->shape, (size_t)call->op->variant);
    call_yield_value(call, value_view(graph, tensor, (Alias){ALIAS_RESHAPE, .shape = shape}));
  }
  return NULL;
}

// ---- Transposing

// Without an order, it reverses the axes.
const Node *aten_permute(Call *call) {
  size_t rank = arg_self(call)->shape.rank;
  SizeList order = arg_sizes(call, "dims");
  Alias alias = {ALIAS_TRANSPOSE};
  for (size_t i = 0; i < rank; i++)
    alias.order[i] = i < order.count ? call_axis(call, order.items[i], rank) : rank - 1 - i;
  return yield_view(call, alias);
}

const Node *aten_transpose(Call *call) {
  size_t rank = arg_self(call)->shape.rank;
  size_t a = arg_axis(call, "dim0|axis0", rank < 2 ? 0 : -2, rank);
  size_t b = arg_axis(call, "dim1|axis1", -1, rank);
  Alias alias = {ALIAS_TRANSPOSE};
  for (size_t i = 0; i < rank; i++) alias.order[i] = i == a ? b : i == b ? a : i;
  return yield_view(call, alias);
}

const Node *aten_move_axes(Call *call) {
  size_t rank = arg_self(call)->shape.rank;
  SizeList from = arg_sizes(call, "source"), to = arg_sizes(call, "destination");
  Alias alias = {ALIAS_TRANSPOSE};
  unsigned moved = 0, filled = 0;
  for (size_t i = 0; i < from.count && i < to.count; i++) {
    size_t place = call_axis(call, to.items[i], rank);
    alias.order[place] = call_axis(call, from.items[i], rank);
    moved |= 1U << alias.order[place];
    filled |= 1U << place;
  }
  for (size_t place = 0, axis = 0; place < rank; place++) {
    while (moved >> axis & 1) axis++;
    if (!(filled >> place & 1)) alias.order[place] = axis++;
  }
  return yield_view(call, alias);
}

// ---- Broadcasting

const Node *aten_expand(Call *call) {
  arg_ignore(call, "implicit");
  const Node *x = arg_self(call);
  Shape shape = arg(call, "other") ? arg_tensor(call, "other")->shape : arg_shape(call, "size");
  for (size_t i = 0; i < shape.rank; i++)
    if (shape.dims[i] == -1) shape.dims[i] = dim(x, (int64_t)i - (int64_t)shape.rank);
  if (shape_equal(&shape, &x->shape)) return aten_alias(call);
  return yield_opaque_view(call, graph_broadcast(call->graph, x, shape));
}

// The variant says that each tensor has an axis of its own.
const Node *aten_meshgrid(Call *call) {
  Graph *graph = call->graph;
  const Value *list = arg_first(call);
  const Node **nodes = arena_alloc(graph->arena, list->count, sizeof *nodes);
  bool swaps = arg_choice(call, "indexing", "ij xy") && list->count > 1;
  for (size_t i = 0; i < list->count; i++) {
    nodes[i] = value_read(graph, list->items[i]);
    Shape shape = SHAPE(dim(nodes[i], 0));
    for (size_t k = (swaps && i < 2 ? 1 - i : i) + 1; call->op->variant && k < list->count; k++)
      shape_append(graph, &shape, 1);
    if (call->op->variant) nodes[i] = graph_reshape(graph, nodes[i], shape);
  }
  Shape shape = graph_broadcast_shape(graph, nodes, list->count);
  for (size_t i = 0; i < list->count; i++)
    call_yield_value(
        call, value_opaque_view(graph, list->items[i], graph_broadcast(graph, nodes[i], shape)));
  return NULL;
}

// ---- Slicing

// A position that may count from the end. Its sign must not depend on the inputs.
static Size from_start(Graph *graph, Size position, Size length) {
  if (size_at_most(graph, 0, position)) return position;
  if (!size_at_most(graph, position, -1))
    graph_fail(graph, "the position %s may count from either end", size_describe(graph, position));
  return size_add(graph, position, length);
}

static Span span_between(Graph *graph, const Node *x, size_t axis, Size start, Size end,
                         int64_t step) {
  Size length = x->shape.dims[axis];
  start = size_min(graph, size_max(graph, from_start(graph, start, length), 0), length);
  end = size_min(graph, size_max(graph, from_start(graph, end, length), start), length);
  Size extent = size_subtract(graph, end, start);
  return (Span){axis, start, size_divide_up(graph, extent, step), step};
}

Span arg_slice(Call *call, const Node *x) {
  return span_between(call->graph, x, arg_axis(call, "dim", 0, x->shape.rank),
                      arg_size(call, "start", 0), arg_size(call, "end", SIZE_LIMIT),
                      arg_int(call, "step", 1));
}

Span arg_selection(Call *call, const Node *x) {
  Graph *graph = call->graph;
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  Size length = x->shape.dims[axis];
  Span span = {axis, from_start(graph, arg_size(call, "index|start", 0), length),
               arg_size(call, "length", 1), 1};
  if (!size_at_most(graph, 0, span.start) ||
      !size_at_most(graph, size_add(graph, span.start, span.count), length))
    graph_fail(graph, "position %s may be outside a dimension of %s",
               size_describe(graph, span.start), size_describe(graph, length));
  return span;
}

static const Node *runtime_bound(Call *call, const char *name, Size fallback) {
  Graph *graph = call->graph;
  Size length = dim(arg_self(call), 0);
  const Node *bound = arg(call, name) ? arg_as(call, name, DTYPE_I64) : graph_size(graph, fallback);
  return FORMULA(call, "min(max($0, 0), $1)", graph_wrap_index(graph, bound, length),
                 graph_size(graph, length));
}

const Node *aten_slice(Call *call) {
  const Node *x = arg_self(call);
  bool is_runtime = arg_is_runtime(call, "start") || arg_is_runtime(call, "end");
  if (!is_runtime || x->shape.rank != 1 || arg_int(call, "step", 1) != 1)
    return yield_slice(call, arg_slice(call, x), true);
  arg_ignore(call, "dim");
  const Node *start = runtime_bound(call, "start", 0);
  const Node *end = FORMULA(call, "max($0, $1)", start, runtime_bound(call, "end", dim(x, 0)));
  return call_yield_value(call, value_of_piece(call->graph, (Piece){arg_first(call), start, end}));
}

const Node *aten_narrow(Call *call) {
  return yield_slice(call, arg_selection(call, arg_self(call)), true);
}

const Node *aten_select(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  if (!arg_is_runtime(call, "index")) return yield_slice(call, arg_selection(call, x), false);
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  const Node *index = graph_wrap_index(graph, arg_tensor(call, "index"), x->shape.dims[axis]);
  return yield_view(call, (Alias){ALIAS_SELECT, {axis}, .index = index});
}

// Where piece `i` of `count` ends.
static Size split_end(Call *call, Size length, Size start, size_t i, size_t count) {
  Graph *graph = call->graph;
  const char *names = "split_size|split_sizes|indices|sections|chunks";
  SizeList sizes = arg_sizes(call, names);
  Size size = sizes.count ? sizes.items[i < sizes.count ? i : 0] : 1;
  if (call->op->variant == SPLIT_UNBIND) size_require_static(graph, length, "its length");
  if (i + 1 == count) return length;
  if (call->op->variant == SPLIT_SECTIONS && arg(call, "indices")) return size;
  if (call->op->variant == SPLIT_SECTIONS || call->op->variant == SPLIT_CHUNKS) {
    // Chunks all round up. Of sections, only the first `length % size` do.
    Size earlier = call->op->variant == SPLIT_SECTIONS ? (Size)i : 0;
    size = size_divide_up(graph, size_subtract(graph, length, earlier), size);
  }
  return size_add(graph, start, size);
}

static const Node *split_at_runtime(Call *call) {
  Graph *graph = call->graph;
  const Value *sizes = arg_required(call, "split_sizes");
  Piece piece = {arg_first(call), .end = graph_size(graph, 0)};
  for (size_t i = 0; i < sizes->count; i++) {
    piece.start = piece.end;
    piece.end =
        FORMULA(call, "$0 + $1", piece.start, value_read_as(graph, sizes->items[i], DTYPE_I64));
    call_yield_value(call, value_of_piece(graph, piece));
  }
  return NULL;
}

// The archive tells how many pieces there are.
const Node *aten_split(Call *call) {
  const Node *x = arg_self(call);
  int64_t usual = call_is(call, "dsplit") ? 2 : call_is(call, "hsplit") && x->shape.rank > 1;
  size_t axis = arg_axis(call, "dim", usual, x->shape.rank);
  if (x->shape.rank == 1 && arg_is_runtime(call, "split_sizes")) return split_at_runtime(call);
  if (arg(call, "tensor_indices_or_sections"))
    return graph_fail(call->graph,
                      "its shapes depend on the data; give it a list in place of a tensor");
  Size start = 0;
  for (size_t i = 0; i < call->expected_count; i++) {
    Size end = split_end(call, x->shape.dims[axis], start, i, call->expected_count);
    yield_slice(call, span_between(call->graph, x, axis, start, end, 1),
                call->op->variant != SPLIT_UNBIND);
    start = end;
  }
  return NULL;
}

// ---- Views that are written through by scattering

// `take` finds the view's elements in the operand, and then their places among its positions.
static const Node *yield_gathered(Call *call, const Node *(*take)(Call *call, const Node *x)) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  const Node *elements = take(call, x),
             *places = take(call, graph_flat_positions(graph, &x->shape, 0));
  return call_yield_value(call, value_gathered_view(graph, arg_first(call), elements, places));
}

static const Node *take_diagonal(Call *call, const Node *x) {
  size_t rank = x->shape.rank;
  int64_t first = call_is(call, "linalg_diagonal") ? -2 : 0;
  return graph_diagonal(call->graph, x, arg_axis(call, "dim1", first, rank),
                        arg_axis(call, "dim2", first + 1, rank),
                        arg_int(call, "offset|diagonal", 0));
}

const Node *aten_diagonal(Call *call) { return yield_gathered(call, take_diagonal); }

static const Node *take_windows(Call *call, const Node *x) {
  Graph *graph = call->graph;
  size_t axis = arg_axis(call, "dimension", 0, x->shape.rank);
  Window window = {arg_int(call, "size", 1), arg_int(call, "step", 1), 1};
  if (x->shape.rank == 0) return graph_narrow(graph, graph_ravel(graph, x), 0, 0, window.size);
  window.count = size_divide(graph, size_add(graph, x->shape.dims[axis], window.step - window.size),
                             window.step);
  if (window.size == 0) {
    Shape shape = shape_splice(graph, &x->shape, axis, axis + 1, SHAPE(window.count));
    shape_append(graph, &shape, 0);
    return graph_filled(graph, x->dtype, 0, shape);
  }
  return graph_window(graph, x, axis, &window, 1);
}

const Node *aten_unfold(Call *call) { return yield_gathered(call, take_windows); }

// Where as_strided's elements lie in `owner`, or NULL unless that is packed and holds them all.
static const Node *strided_places(Call *call, Value *owner, Size offset) {
  Graph *graph = call->graph;
  StorageView view;
  size_t order[MAX_RANK] = {0};
  if (!find_memory_order(owner, &view, order)) return NULL;
  const Node *positions = graph_flat_positions(graph, &value_read(graph, owner)->shape, 0);
  const Node *storage = graph_ravel(graph, graph_transpose(graph, positions, order));
  Shape shape = arg_shape(call, "size");
  SizeList strides = arg_sizes(call, "stride");
  Size first = size_subtract(graph, offset, view.offset), last = first;
  const Node *index = graph_size(graph, first);
  for (size_t i = 0; i < shape.rank && i < strides.count; i++) {
    last = size_add(graph, last,
                    size_multiply(graph, size_subtract(graph, shape.dims[i], 1), strides.items[i]));
    index = FORMULA(call, "$0 + $1 * $2", index, graph_positions(graph, shape, i),
                    graph_size(graph, strides.items[i]));
  }
  bool is_outside = size_at_most(graph, first, -1) || size_at_most(graph, dim(storage, 0), last);
  if (is_outside && size_total(graph, &shape) != 0) return NULL;
  return graph_gather(graph, storage, &index, 1, shape);
}

// It may reach past its operand, into what that is a view of. With `src`, it is as_strided_scatter.
const Node *aten_as_strided(Call *call) {
  Graph *graph = call->graph;
  Value *owner = arg_first(call);
  StorageView view = {0};
  error_free(declared_view(owner->json, &view));
  Size offset = arg_size(call, "storage_offset", view.offset);
  const Node *places;
  while (!(places = strided_places(call, owner, offset))) {
    if (!owner->base || owner->alias->kind == ALIAS_OPAQUE || arg(call, "src"))
      return graph_fail(graph,
                        "as_strided is supported only within a tensor whose elements are packed");
    owner = owner->base;
  }
  const Node *x = value_read(graph, owner);
  if (arg(call, "src")) return graph_put(graph, x, places, arg_as(call, "src", x->dtype));
  const Node *elements = graph_take(graph, graph_ravel(graph, x), 0, places);
  return call_yield_value(call, value_gathered_view(graph, owner, elements, places));
}
