// Reading and writing by index.
#include <math.h>

#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"
#include "gen/pt2/selection.h"

// ---- Embeddings

// padding_idx only keeps a row from being trained.
const Node *aten_embedding(Call *call) {
  arg_ignore(call, "padding_idx|scale_grad_by_freq|sparse");
  return graph_take(call->graph, arg_self(call), 0, arg_tensor(call, "indices"));
}

// Bags in a piece of a vector are bags in the whole of it, further on.
static void read_ids(Call *call, Bag *bag) {
  Graph *graph = call->graph;
  Value *ids = arg_required(call, "indices"), *weights = arg(call, "per_sample_weights");
  const Piece *piece = ids->piece;
  bag->ids = graph_ravel(graph, value_read(graph, piece ? piece->whole : ids));
  if (weights && piece && weights->piece) {
    // The weights are moved to lie beside their ids.
    const Node *all = value_read_as(graph, weights->piece->whole, bag->table->dtype);
    const Node *sources =
        FORMULA(call, "min(max($0 - $1 + $2, 0), $3 - 1)", graph_iota(graph, dim(bag->ids, 0)),
                piece->start, weights->piece->start, graph_size(graph, dim(all, 0)));
    bag->weights = graph_take(graph, all, 0, sources);
  } else if (weights) {
    bag->weights =
        graph_ravel(graph, value_read_as(graph, piece ? ids : weights, bag->table->dtype));
  }
  if (!piece) return;
  const Node *offsets[] = {
      FORMULA(call, "$0 + $1", graph_cast(graph, bag->offsets, DTYPE_I64), piece->start),
      graph_unsqueeze(graph, piece->end, 0)};
  bag->offsets = graph_concat(graph, offsets, bag->closed ? 1 : 2, 0);
  bag->closed = true;
}

// The variant says that a negative padding_idx counts from the end. Otherwise it means none.
const Node *aten_embedding_bag(Call *call) {
  static const BagMode modes[] = {BAG_SUM, BAG_MEAN, BAG_MAX};
  Graph *graph = call->graph;
  arg_ignore(call, "scale_grad_by_freq|sparse");
  size_t mode = (size_t)arg_int(call, "mode", 0);
  if (mode >= COUNT_OF(modes)) return graph_fail(graph, "its mode is unknown");
  Bag bag = {arg_self(call), .offsets = arg_tensor(call, "offsets"),
             .closed = arg_int(call, "include_last_offset", false), .mode = modes[mode]};
  read_ids(call, &bag);
  bag.padding = arg_size(call, "padding_idx", -1);
  if (call->op->variant && arg(call, "padding_idx") && bag.padding < 0)
    bag.padding = size_add(graph, bag.padding, dim(bag.table, 0));
  bag.has_padding = size_require_static(graph, bag.padding, "its padding_idx") >= 0;
  call_yield(call, graph_bag(graph, bag));
  return call_withhold_rest(call,
                            "it reads a result of embedding_bag other than the first, and those "
                            "are not the same across PyTorch's modes");
}

// How often each position along `axis` of `shape` is among the indices.
static const Node *count_hits(Graph *graph, Shape shape, size_t axis, const Node *indices) {
  return graph_scatter(graph, SCALAR_ADD, graph_filled(graph, DTYPE_I32, 0, shape), axis, indices,
                       graph_filled(graph, DTYPE_I32, 1, indices->shape));
}

const Node *aten_embedding_renorm(Call *call) {
  Graph *graph = call->graph;
  const Node *table = arg_operand(call);
  const Node *ids = graph_ravel(graph, arg_tensor(call, "indices"));
  const Node *norms = vector_norm(call, table, arg_real(call, "norm_type", 2), 1U << 1);
  const Node *scales = FORMULA(call, "where($0 > 0 & $1 > max_norm, max_norm / ($1 + 1e-7), 1)",
                               count_hits(graph, norms->shape, 0, ids), norms);
  return FORMULA(call, "$0 * $1", table, graph_place(graph, scales, table->shape, 0));
}

// ---- Gathering

const Node *aten_index_select(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call), *indices = graph_ravel(graph, arg_tensor(call, "index"));
  const Node *taken = graph_take(graph, graph_at_least_1d(graph, x),
                                 arg_axis(call, "dim", 0, x->shape.rank), indices);
  return x->shape.rank ? taken : graph_reshape(graph, taken, x->shape);
}

const Node *aten_take(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_ravel(graph, arg_self(call));
  return graph_take(graph, x, 0, graph_wrap_index(graph, arg_tensor(call, "index"), dim(x, 0)));
}

// The variant says that the other axes broadcast.
const Node *aten_gather(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "sparse_grad");
  const Node *x = arg_self(call), *indices = arg_tensor(call, "index|indices");
  if (!arg(call, "dim"))
    return graph_take(graph, graph_ravel(graph, x), 0, graph_ravel(graph, indices));
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  if (call->op->variant) {
    Shape shape = x->shape;
    for (size_t i = 0; i < shape.rank; i++)
      if (i != axis && shape.dims[i] == 1) shape.dims[i] = dim(indices, (int64_t)i);
    x = graph_broadcast(graph, x, shape);
    indices = graph_wrap_index(graph, indices, shape.dims[axis]);
    shape.dims[axis] = dim(indices, (int64_t)axis);
    indices = graph_broadcast(graph, indices, shape);
  }
  if (size_product(graph, &indices->shape, 0, indices->shape.rank) == 0)
    return graph_filled(graph, x->dtype, 0, indices->shape);
  return graph_gather_along(graph, x, axis, indices);
}

const Node *aten_masked_select(Call *call) {
  Graph *graph = call->graph;
  const Node *both[] = {arg_self(call), arg_tensor(call, "mask")};
  Shape shape = graph_broadcast_shape(graph, both, 2);
  return call_yield_value(call, selection_of(graph, graph_broadcast(graph, both[0], shape),
                                             graph_broadcast(graph, both[1], shape), 0));
}

// ---- Advanced indexing: x[:, i, j]

typedef struct {
  const Node *indices[MAX_RANK];  // For each axis of x; NULL where it is taken whole.
  Shape common;                   // What they broadcast to.
  size_t place;                   // Where that stands in the result.
  Shape shape;                    // Of the result.
} Indexing;

static bool is_mask(const Node *index) {
  return index->dtype == DTYPE_BOOL || index->dtype == DTYPE_U8;
}

// The only index, if that is a mask, and the first axis that it covers.
static const Node *find_lone_mask(NodeList list, size_t *out_first) {
  const Node *mask = NULL;
  for (size_t i = 0; i < list.count; i++) {
    if (!list.items[i]) continue;
    if (mask || !is_mask(list.items[i])) return NULL;
    mask = list.items[ *out_first = i];
  }
  return mask;
}

static Indexing read_indexing(Call *call, const Node *x, NodeList list) {
  Graph *graph = call->graph;
  Indexing indexing = {0};
  const Node *present[MAX_RANK];
  size_t count = 0;
  Shape rest = {0};
  for (size_t i = 0; i < x->shape.rank; i++) {
    const Node *index = i < list.count ? list.items[i] : NULL;
    if (!index) {
      shape_append(graph, &rest, x->shape.dims[i]);
      continue;
    }
    if (is_mask(index))
      graph_fail(graph,
                 "indexing by a mask gives a shape that depends on the data; use torch.where");
    // Indices that are not neighbours put their dimensions first.
    indexing.place = count == 0 ? i : list.items[i - 1] ? indexing.place : 0;
    present[count++] = indexing.indices[i] = graph_wrap_index(graph, index, x->shape.dims[i]);
  }
  if (count == 0 || list.count > x->shape.rank)
    graph_fail(graph, "its indices do not fit the tensor");
  indexing.common = graph_broadcast_shape(graph, present, count);
  indexing.shape = shape_splice(graph, &rest, indexing.place, indexing.place, indexing.common);
  return indexing;
}

const Node *aten_index(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  NodeList list = arg_tensors(call, "indices");
  size_t first;
  const Node *mask = find_lone_mask(list, &first);
  if (mask) return call_yield_value(call, selection_of(graph, x, mask, first));
  Indexing indexing = read_indexing(call, x, list);
  const Node *all[MAX_RANK];
  for (size_t i = 0, whole = 0; i < x->shape.rank; i++) {
    const Node *index = indexing.indices[i];
    if (index) {
      all[i] = graph_place(graph, index, indexing.shape,
                           indexing.place + indexing.common.rank - index->shape.rank);
    } else {
      all[i] = graph_positions(graph, indexing.shape,
                               whole + (whole < indexing.place ? 0 : indexing.common.rank));
      whole++;
    }
  }
  return graph_gather(graph, x, all, x->shape.rank, indexing.shape);
}

// ---- Scattering. SCALAR_SELECT stands for replacing.

static const Node *scatter(Graph *graph, Scalar combine, const Node *base, size_t axis,
                           const Node *indices, const Node *updates) {
  if (combine == SCALAR_SELECT) return graph_scatter_over(graph, base, axis, indices, updates);
  if (combine == SCALAR_ADD && base->dtype == DTYPE_BOOL) combine = SCALAR_MAX;
  return graph_scatter(graph, combine, base, axis, indices, updates);
}

// The values of x[:, mask] = values, each where it goes. `after` axes follow those of the mask.
static const Node *spread_values(Call *call, const Node *mask, size_t after) {
  Graph *graph = call->graph;
  const Selection *selection = arg_required(call, "values")->selection;
  if (selection && value_read(graph, selection->whole)->shape.rank == selection->axis + 1 + after) {
    const Node *whole = graph_cast(graph, selection_read_at(graph, selection, mask), call->dtype);
    return graph_regroup(graph, whole, selection->axis, selection->axis + 1, mask->shape);
  }
  const Node *values = arg_as(call, "values", call->dtype);
  if (values->shape.rank <= after) return values;
  size_t axis = values->shape.rank - after - 1;
  if (dim(values, (int64_t)axis) == 0) return graph_scalar(graph, call->dtype, 0);
  return graph_take(graph, values, axis,
                    dim(values, (int64_t)axis) == 1
                        ? graph_filled(graph, DTYPE_I64, 0, mask->shape)
                        : graph_count_before(graph, graph_cast(graph, mask, DTYPE_BOOL)));
}

// The mask covers the axes from `first` on.
static const Node *put_masked(Call *call, const Node *x, const Node *mask, size_t first) {
  Graph *graph = call->graph;
  const Node *values = spread_values(call, mask, x->shape.rank - first - mask->shape.rank);
  if (arg_int(call, "accumulate", false))
    values = FORMULA(call, x->dtype == DTYPE_BOOL ? "$0 | $1" : "$0 + $1", x, values);
  return graph_select(
      graph, graph_place(graph, graph_cast(graph, mask, DTYPE_BOOL), x->shape, first), values, x);
}

// The indexed axes become one, in front, and so do the dimensions of the indices.
const Node *aten_index_put(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  NodeList list = arg_tensors(call, "indices");
  size_t first;
  const Node *mask = find_lone_mask(list, &first);
  if (mask) return put_masked(call, x, mask, first);

  const Node *values = arg_as(call, "values", call->dtype);
  Indexing indexing = read_indexing(call, x, list);
  size_t order[MAX_RANK] = {0}, count = 0;
  const Node *flat = graph_filled(graph, DTYPE_I64, 0, indexing.common);
  for (size_t i = 0; i < x->shape.rank; i++) {
    if (!indexing.indices[i]) continue;
    order[count++] = i;
    const Node *checked =
        graph_take(graph, graph_iota(graph, x->shape.dims[i]), 0, indexing.indices[i]);
    flat = FORMULA(call, "$0 * $1 + $2", flat, graph_size(graph, x->shape.dims[i]), checked);
  }
  for (size_t i = 0, next = count; i < x->shape.rank; i++)
    if (!indexing.indices[i]) order[next++] = i;
  const Node *fronted = graph_transpose(graph, x, order);

  for (size_t rank = values->shape.rank; rank > indexing.shape.rank; rank--)
    values = graph_pick(graph, values, 0, 0);
  values = graph_flatten(graph, graph_broadcast(graph, values, indexing.shape), indexing.place,
                         indexing.place + indexing.common.rank);
  values = graph_move_axis(graph, values, indexing.place, 0);
  flat = graph_place(graph, graph_ravel(graph, flat), values->shape, 0);
  Scalar combine = arg_int(call, "accumulate", false) ? SCALAR_ADD : SCALAR_SELECT;
  const Node *result =
      scatter(graph, combine, graph_flatten(graph, fronted, 0, count), 0, flat, values);
  return graph_untranspose(graph, graph_reshape(graph, result, fronted->shape), order);
}

static const Node *scatter_reduce(Call *call, const Node *base, size_t axis, const Node *indices,
                                  const Node *updates) {
  static const struct {
    Scalar combine;
    const char *without_self;
  } reductions[] = {{SCALAR_ADD, "0"}, {SCALAR_ADD, "0"}, {SCALAR_ADD, "0"}, {SCALAR_MUL, "1"},
                    {SCALAR_MUL, "1"}, {SCALAR_MAX},      {SCALAR_MIN}};
  Graph *graph = call->graph;
  if (!arg(call, "reduce"))
    return scatter(graph, (Scalar)call->op->variant, base, axis, indices, updates);
  int choice = arg_choice(call, "reduce", "mean add sum multiply prod amax amin");
  bool includes_self = arg_int(call, "include_self", true);
  const Node *hits = count_hits(graph, base->shape, axis, indices);
  if (!includes_self) {
    // A maximum or minimum may as well start from any of its own updates.
    const char *start = reductions[choice].without_self;
    base = graph_select(graph, FORMULA(call, "$0 > 0", hits),
                        start ? FORMULA(call, start, NULL)
                              : graph_scatter_over(graph, base, axis, indices, updates),
                        base);
  }
  const Node *result = scatter(graph, reductions[choice].combine, base, axis, indices, updates);
  if (choice != 0) return result;
  hits =
      graph_cast(graph, FORMULA(call, includes_self ? "$0 + 1" : "max($0, 1)", hits), call->dtype);
  return FORMULA(call, dtype_info(call->dtype)->is_float ? "stored($0) / $1" : "floor_div($0, $1)",
                 result, hits);
}

const Node *aten_index_update(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_at_least_1d(graph, arg_operand(call));
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  const Node *indices = graph_ravel(graph, arg_tensor(call, "index"));
  if (arg(call, "value")) indices = graph_wrap_index(graph, indices, x->shape.dims[axis]);
  Shape shape = shape_splice(graph, &x->shape, axis, axis + 1, indices->shape);
  const Node *updates = FORMULA(call, "$0 * alpha=1", arg_as(call, "source|value", call->dtype));
  x = scatter_reduce(call, x, axis, graph_place(graph, indices, shape, axis),
                     graph_broadcast(graph, updates, shape));
  return graph_reshape(graph, x, arg_self(call)->shape);
}

const Node *aten_put(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_ravel(graph, arg_operand(call));
  const Node *places =
      graph_wrap_index(graph, graph_ravel(graph, arg_tensor(call, "index")), dim(x, 0));
  x = scatter(graph, arg_int(call, "accumulate", false) ? SCALAR_ADD : SCALAR_SELECT, x, 0, places,
              graph_ravel(graph, arg_as(call, "source", call->dtype)));
  return graph_reshape(graph, x, arg_self(call)->shape);
}

// The indices may cover only a corner of the other axes.
const Node *aten_scatter(Call *call) {
  Graph *graph = call->graph;
  const Node *corners[MAX_RANK + 1] = {graph_at_least_1d(graph, arg_operand(call))};
  const Node *indices = graph_at_least_1d(graph, arg_tensor(call, "index")),
             *updates = arg_as(call, "src|value", call->dtype);
  size_t rank = corners[0]->shape.rank, axis = arg_axis(call, "dim", 0, rank);
  if (size_product(graph, &indices->shape, 0, indices->shape.rank) == 0) {
    arg_ignore(call, "reduce|include_self");
    return arg_self(call);
  }
  if (updates->shape.rank == 0) updates = graph_broadcast(graph, updates, indices->shape);
  for (size_t i = 0; i < rank; i++) {
    Size count = dim(indices, (int64_t)i);
    updates = graph_narrow(graph, updates, i, 0, count);
    corners[i + 1] = i == axis ? corners[i] : graph_narrow(graph, corners[i], i, 0, count);
  }
  const Node *result = scatter_reduce(call, corners[rank], axis, indices, updates);
  for (size_t i = rank; i-- > 0;)
    result = graph_overwrite(graph, corners[i], (Span){i, 0, dim(result, (int64_t)i), 1}, result);
  return graph_reshape(graph, result, arg_self(call)->shape);
}

const Node *aten_masked_scatter(Call *call) {
  Graph *graph = call->graph;
  const Node *both[] = {arg_self(call), arg_as(call, "mask", DTYPE_BOOL)};
  const Node *mask = graph_broadcast(graph, both[1], graph_broadcast_shape(graph, both, 2));
  const Node *source = graph_ravel(graph, arg_tensor(call, "source"));
  if (dim(source, 0) == 0) return graph_broadcast(graph, both[0], mask->shape);
  return graph_select(graph, mask, graph_take(graph, source, 0, graph_count_before(graph, mask)),
                      both[0]);
}

// The coordinates of the first `size` elements that are not 0.
const Node *aten_nonzero(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_as(call, "self", DTYPE_BOOL), *flat = graph_ravel(graph, x);
  const Node *places = graph_unsqueeze(
      graph, graph_find_true(graph, flat, graph_iota(graph, arg_size(call, "size", 0))), 1);
  const Node *columns[MAX_RANK + 1] = {graph_narrow(graph, places, 1, 0, 0)};
  for (size_t i = 0; i < x->shape.rank; i++)
    columns[i + 1] =
        FORMULA(call, "where($0 == $3, fill_value=-1, $0 / max($1, 1) % max($2, 1))", places,
                graph_size(graph, size_product(graph, &x->shape, i + 1, x->shape.rank)),
                graph_size(graph, x->shape.dims[i]), graph_size(graph, dim(flat, 0)));
  return graph_concat(graph, columns, x->shape.rank + 1, 1);
}

// The variant is the number of spatial axes.
const Node *aten_max_unpool(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "stride|padding");
  const Node *x = arg_self(call);
  size_t first = call_axis(call, -call->op->variant, x->shape.rank);
  Shape shape = shape_splice(graph, &x->shape, first, MAX_RANK, arg_shape(call, "output_size"));
  const Node *zeros =
      graph_flatten(graph, graph_filled(graph, x->dtype, 0, shape), first, MAX_RANK);
  const Node *places = graph_flatten(graph, arg_tensor(call, "indices"), first, MAX_RANK);
  return graph_reshape(
      graph,
      graph_scatter_over(graph, zeros, first, places, graph_flatten(graph, x, first, MAX_RANK)),
      shape);
}

// Without bounds, it takes those of the data.
const Node *aten_histogram(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_ravel(graph, arg_operand(call));
  const Node *low = FORMULA(call, "stored(min=0)", NULL),
             *high = FORMULA(call, "stored(max=0)", NULL);
  if (arg_real(call, "min", 0) == arg_real(call, "max", 0) && dim(x, 0) != 0) {
    low = graph_reduce(graph, SCALAR_MIN, x, 1);
    high = graph_reduce(graph, SCALAR_MAX, x, 1);
  }
  const Node *bins = FORMULA(
      call,
      "spread := where($1 == $2, 1, 0); low := stored($1 - spread); high := stored($2 + spread); "
      "bin := stored(stored(stored($0 - low) * stored(bins=100)) / stored(high - low)); "
      "where($0 >= low & $0 <= high, min(bin, bins=100 - 1), bins=100)",
      x, low, high);
  int64_t count = arg_int(call, "bins", 100);
  return graph_narrow(graph,
                      count_hits(graph, SHAPE(count + 1), 0, graph_cast(graph, bins, DTYPE_I32)), 0,
                      0, count);
}
