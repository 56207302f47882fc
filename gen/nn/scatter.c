#include "gen/nn/scatter.h"

#include "gen/nn/formula.h"
#include "gen/ops/primitive.h"

const Node *graph_overwrite_at(Graph *graph, const Node *base, size_t axis, const Node *index,
                               const Node *part) {
  const Node *indices[MAX_RANK] = {0};
  indices[axis % MAX_RANK] = index;
  return graph_insert_at(graph, base, indices, part);
}

// The one number of which x is a broadcast, with rank 0; or NULL.
static const Node *find_repeated(Graph *graph, const Node *x) {
  if (x->op == &spread_op) x = x->operands[0];
  if (size_total(graph, &x->shape) != 1) return NULL;
  return graph_reshape(graph, x, (Shape){0});
}

// If a vector is `arange(n) + start`, as the places that a step writes in a cache are, gives that
// start. Otherwise NULL.
static const Node *find_run_start(Graph *graph, const Node *vector) {
  if (vector->op == &iota_op) return graph_integer(graph, DTYPE_I64, 0);
  if (vector->op != &map_op || *(const Scalar *)vector->attributes != SCALAR_ADD) return NULL;
  for (size_t i = 0; i < 2; i++) {
    const Node *start = find_repeated(graph, vector->operands[i]);
    if (start && vector->operands[1 - i]->op == &iota_op) return start;
  }
  return NULL;
}

// Writes `part` as one slice if `indices` count up along `axis`. Otherwise NULL.
static const Node *overwrite_run(Graph *graph, const Node *base, size_t axis, const Node *indices,
                                 const Node *part) {
  Size count = dim(part, (int64_t)axis), room = dim(base, (int64_t)axis);
  if (indices->shape.rank != 1 || dim(indices, 0) != count || !size_at_most(graph, 1, count) ||
      !size_at_most(graph, count, room))
    return NULL;
  const Node *start = find_run_start(graph, indices);
  if (!start) return NULL;
  // Looking the start up among those that leave room makes any other an error.
  Size starts = size_add(graph, size_subtract(graph, room, count), 1);
  start = graph_take(graph, graph_iota(graph, starts), 0, start);
  return graph_insert_from(graph, base, axis, start, part);
}

const Node *graph_scatter_over(Graph *graph, const Node *base, size_t axis, const Node *indices,
                               const Node *updates) {
  if (size_total(graph, &indices->shape) == 0) return base;
  Shape fitting =
      shape_splice(graph, &indices->shape, axis, axis + 1, SHAPE(dim(base, (int64_t)axis)));
  if (!shape_equal(&fitting, &base->shape))
    return graph_fail(graph, "its indices do not fit the tensor");
  indices = graph_distinct_lines(graph, indices, axis);
  if (size_total(graph, &indices->shape) == 1)
    return graph_overwrite_at(graph, base, axis, indices, updates);
  Shape shape =
      shape_splice(graph, &indices->shape, axis, axis + 1, SHAPE(dim(base, (int64_t)axis)));
  const Node *positions = graph_positions(graph, indices->shape, axis);
  const Node *last = graph_scatter(graph, SCALAR_MAX, graph_filled(graph, DTYPE_I64, -1, shape),
                                   axis, indices, positions);
  last = graph_broadcast(graph, graph_any_tie(graph, last, indices, axis), base->shape);
  const Node *winners =
      graph_gather_along(graph, updates, axis, graph_binary_number(graph, SCALAR_MAX, last, 0));
  return graph_select(graph, graph_binary_number(graph, SCALAR_GE, last, 0), winners, base);
}

const Node *graph_index_copy(Graph *graph, const Node *base, size_t axis, const Node *indices,
                             const Node *part) {
  return overwrite_run(graph, base, axis, indices, part)
             ?: graph_scatter_over(graph, base, axis,
                                   graph_place(graph, indices, part->shape, axis), part);
}

const Node *graph_put(Graph *graph, const Node *base, const Node *places, const Node *updates) {
  updates = graph_ravel(graph, updates);
  places = graph_ravel(graph, places);
  const Node *flat = graph_scatter_over(graph, graph_ravel(graph, base), 0, places, updates);
  return graph_reshape(graph, flat, base->shape);
}

const Node *graph_count_hits(Graph *graph, Shape shape, size_t axis, const Node *indices) {
  const Node *ones = graph_filled(graph, DTYPE_I32, 1, indices->shape);
  return graph_scatter(graph, SCALAR_ADD, graph_filled(graph, DTYPE_I32, 0, shape), axis, indices,
                       ones);
}

const Node *graph_scatter_reduce(Graph *graph, ScatterReduction reduction, const Node *base,
                                 size_t axis, const Node *indices, const Node *updates) {
  Scalar combine = reduction.combine;
  if (combine == SCALAR_SELECT) return graph_scatter_over(graph, base, axis, indices, updates);
  bool needs_hits = reduction.is_mean || reduction.excludes_base;
  const Node *hits = needs_hits ? graph_count_hits(graph, base->shape, axis, indices) : NULL;
  if (reduction.excludes_base) {
    // A maximum or minimum may as well start from any of its own updates.
    const Node *start = combine == SCALAR_ADD || combine == SCALAR_MUL
                            ? graph_scalar(graph, base->dtype, combine == SCALAR_MUL)
                            : graph_scatter_over(graph, base, axis, indices, updates);
    base = COMPUTE(graph, "where($0 > 0, $1, $2)", hits, start, base);
  }
  if (combine == SCALAR_ADD && base->dtype == DTYPE_BOOL) combine = SCALAR_MAX;
  const Node *result = graph_scatter(graph, combine, base, axis, indices, updates);
  if (!reduction.is_mean) return result;
  hits = graph_cast(graph, COMPUTE(graph, reduction.excludes_base ? "max($0, 1)" : "$0 + 1", hits),
                    base->dtype);
  return COMPUTE_STORED(graph, reduction.stored,
                        dtype_info(base->dtype)->is_float ? "stored($0) / $1" : "floor_div($0, $1)",
                        result, hits);
}

const Node *graph_scatter_elements(Graph *graph, ScatterReduction reduction, const Node *base,
                                   size_t axis, const Node *indices, const Node *updates) {
  const Node *corners[MAX_RANK + 1] = {base};
  size_t rank = base->shape.rank;
  if (updates->shape.rank == 0) updates = graph_broadcast(graph, updates, indices->shape);
  for (size_t i = 0; i < rank; i++) {
    Size count = dim(indices, (int64_t)i);
    updates = graph_narrow(graph, updates, i, 0, count);
    corners[i + 1] = i == axis ? corners[i] : graph_narrow(graph, corners[i], i, 0, count);
  }
  const Node *result =
      graph_scatter_reduce(graph, reduction, corners[rank], axis, indices, updates);
  for (size_t i = rank; i-- > 0;)
    result = graph_overwrite(graph, corners[i], (Span){i, 0, dim(result, (int64_t)i), 1}, result);
  return result;
}

const Node *graph_index_put(Graph *graph, const Node *x, const Indexing *indexing,
                            const Node *values, ScatterReduction reduction) {
  for (size_t rank = values->shape.rank; rank > indexing->shape.rank; rank--)
    values = graph_pick(graph, values, 0, 0);
  values = graph_broadcast(graph, values, indexing->shape);
  if (reduction.combine == SCALAR_SELECT && size_total(graph, &indexing->common) == 1)
    return graph_insert_at(graph, x, indexing->indices, values);

  // The indexed axes become one, in front, and so do the dimensions of the indices.
  size_t order[MAX_RANK] = {0}, count = 0;
  const Node *flat = graph_filled(graph, DTYPE_I64, 0, indexing->common);
  for (size_t i = 0; i < x->shape.rank; i++) {
    if (!indexing->indices[i]) continue;
    order[count++] = i;
    const Node *checked =
        graph_take(graph, graph_iota(graph, x->shape.dims[i]), 0, indexing->indices[i]);
    flat = COMPUTE(graph, "$0 * $1 + $2", flat, graph_size(graph, x->shape.dims[i]), checked);
  }
  for (size_t i = 0, next = count; i < x->shape.rank; i++)
    if (!indexing->indices[i]) order[next++] = i;
  const Node *fronted = graph_transpose(graph, x, order);

  values = graph_flatten(graph, values, indexing->place, indexing->place + indexing->common.rank);
  values = graph_move_axis(graph, values, indexing->place, 0);
  flat = graph_place(graph, graph_ravel(graph, flat), values->shape, 0);
  const Node *result = graph_scatter_reduce(
      graph, reduction, graph_flatten(graph, fronted, 0, count), 0, flat, values);
  return graph_untranspose(graph, graph_reshape(graph, result, fronted->shape), order);
}
