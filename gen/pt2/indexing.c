// Reading and writing by index.

#include "gen/nn/gather.h"
#include "gen/nn/reductions.h"
#include "gen/nn/scatter.h"
#include "gen/pt2/aten.h"
#include "gen/pt2/selection.h"

// ---- Embeddings

// padding_idx only keeps a row from being trained.
const Node *aten_embedding(Call *call) {
  arg_ignore(call, "padding_idx|scale_grad_by_freq|sparse");
  const Node *indices = arg_tensor(call, "indices");
  return graph_take(call->graph, arg_self(call), 0, indices);
}

// If the ids are a Piece of a vector, reads the whole vector, with offsets moved to the piece.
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

const Node *aten_embedding_renorm(Call *call) {
  Graph *graph = call->graph;
  const Node *table = arg_operand(call);
  const Node *ids = graph_ravel(graph, arg_tensor(call, "indices"));
  const Node *norms = graph_vector_norm(graph, table, arg_real(call, "norm_type", 2), 1U << 1);
  const Node *scales = FORMULA(call, "where($0 > 0 & $1 > max_norm, max_norm / ($1 + 1e-7), 1)",
                               graph_count_hits(graph, norms->shape, 0, ids), norms);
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
  if (!arg(call, "dim")) {
    indices = graph_ravel(graph, indices);
    return graph_take(graph, graph_ravel(graph, x), 0, indices);
  }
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
  if (size_total(graph, &indices->shape) == 0)
    return graph_filled(graph, x->dtype, 0, indices->shape);
  return graph_gather_along(graph, x, axis, indices);
}

const Node *aten_masked_select(Call *call) {
  Graph *graph = call->graph;
  const Node *both[] = {arg_self(call), arg_tensor(call, "mask")};
  Shape shape = graph_broadcast_shape(graph, both, 2);
  const Node *mask = graph_broadcast(graph, both[1], shape);
  return call_yield_value(call,
                          selection_of(graph, graph_broadcast(graph, both[0], shape), mask, 0));
}

// ---- Advanced indexing: x[:, i, j]

static bool is_mask(const Node *index) {
  return index->dtype == DTYPE_BOOL || index->dtype == DTYPE_U8;
}

// The only index, if that is a mask, and the first axis that it covers.
static const Node *find_lone_mask(NodeList list, size_t *out_first) {
  const Node *mask = NULL;
  for (size_t i = 0; i < list.count; i++) {
    if (!list.items[i]) continue;
    if (mask || !is_mask(list.items[i])) return NULL;
    mask = list.items[i];
    *out_first = i;
  }
  return mask;
}

static Indexing read_indexing(Call *call, const Node *x, NodeList list) {
  for (size_t i = 0; i < list.count; i++)
    if (list.items[i] && is_mask(list.items[i]))
      graph_fail(call->graph,
                 "indexing by a mask gives a shape that depends on the data; use torch.where");
  return indexing_of(call->graph, x, list);
}

const Node *aten_index(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  NodeList list = arg_tensors(call, "indices");
  size_t first;
  const Node *mask = find_lone_mask(list, &first);
  if (mask) return call_yield_value(call, selection_of(graph, x, mask, first));
  Indexing indexing = read_indexing(call, x, list);
  return graph_index(graph, x, &indexing);
}

// ---- Scattering

static ScatterReduction arg_accumulate(Call *call) {
  return (ScatterReduction){arg_int(call, "accumulate", false) ? SCALAR_ADD : SCALAR_SELECT};
}

// Without `reduce`, the variant is the way to combine.
static ScatterReduction arg_reduction(Call *call) {
  static const Scalar combines[] = {SCALAR_ADD, SCALAR_ADD, SCALAR_ADD, SCALAR_MUL,
                                    SCALAR_MUL, SCALAR_MAX, SCALAR_MIN};
  if (!arg(call, "reduce")) return (ScatterReduction){(Scalar)call->op->variant};
  int choice = arg_choice(call, "reduce", "mean add sum multiply prod amax amin");
  return (ScatterReduction){combines[choice], choice == 0, !arg_int(call, "include_self", true),
                            call->result_dtype};
}

// Replacing needs no f32. Casts of the whole tensor would keep it from being written in place.
static void keep_narrow_if_replacing(Call *call, ScatterReduction reduction) {
  if (reduction.combine == SCALAR_SELECT) call->dtype = call->result_dtype;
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

const Node *aten_index_put(Call *call) {
  Graph *graph = call->graph;
  NodeList list = arg_tensors(call, "indices");
  size_t first;
  const Node *mask = find_lone_mask(list, &first);
  if (mask) return put_masked(call, arg_operand(call), mask, first);

  keep_narrow_if_replacing(call, arg_accumulate(call));
  const Node *x = arg_operand(call), *values = arg_as(call, "values", call->dtype);
  Indexing indexing = read_indexing(call, x, list);
  return graph_index_put(graph, x, &indexing, values, arg_accumulate(call));
}

const Node *aten_index_update(Call *call) {
  Graph *graph = call->graph;
  keep_narrow_if_replacing(call, arg_reduction(call));
  const Node *x = graph_at_least_1d(graph, arg_operand(call));
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  const Node *indices = graph_ravel(graph, arg_tensor(call, "index"));
  if (arg(call, "value")) indices = graph_wrap_index(graph, indices, x->shape.dims[axis]);
  Shape shape = shape_splice(graph, &x->shape, axis, axis + 1, indices->shape);
  const Node *updates = FORMULA(call, "$0 * alpha=1", arg_as(call, "source|value", call->dtype));
  updates = graph_broadcast(graph, updates, shape);
  ScatterReduction reduction = arg_reduction(call);
  x = reduction.combine == SCALAR_SELECT
          ? graph_index_copy(graph, x, axis, indices, updates)
          : graph_scatter_reduce(graph, reduction, x, axis,
                                 graph_place(graph, indices, shape, axis), updates);
  return graph_reshape(graph, x, arg_self(call)->shape);
}

const Node *aten_put(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_ravel(graph, arg_operand(call));
  const Node *places =
      graph_wrap_index(graph, graph_ravel(graph, arg_tensor(call, "index")), dim(x, 0));
  x = graph_scatter_reduce(graph, arg_accumulate(call), x, 0, places,
                           graph_ravel(graph, arg_as(call, "source", call->dtype)));
  return graph_reshape(graph, x, arg_self(call)->shape);
}

const Node *aten_scatter(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_at_least_1d(graph, arg_operand(call));
  const Node *indices = graph_at_least_1d(graph, arg_tensor(call, "index")),
             *updates = arg_as(call, "src|value", call->dtype);
  size_t axis = arg_axis(call, "dim", 0, x->shape.rank);
  if (size_total(graph, &indices->shape) == 0) {
    arg_ignore(call, "reduce|include_self");
    return arg_self(call);
  }
  const Node *result =
      graph_scatter_elements(graph, arg_reduction(call), x, axis, indices, updates);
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

const Node *aten_nonzero(Call *call) {
  const Node *x = arg_as(call, "self", DTYPE_BOOL);
  return graph_nonzero(call->graph, x, arg_size(call, "size", 0),
                       FORMULA(call, "fill_value=-1", NULL));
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
  return graph_narrow(
      graph, graph_count_hits(graph, SHAPE(count + 1), 0, graph_cast(graph, bins, DTYPE_I32)), 0, 0,
      count);
}
