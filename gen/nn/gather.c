#include "gen/nn/gather.h"

#include "gen/nn/formula.h"
#include "gen/ops/primitive.h"

const Node *graph_wrap_index(Graph *graph, const Node *indices, Size length) {
  indices = graph_cast(graph, indices, DTYPE_I64);
  const Node *wrapped = graph_binary(graph, SCALAR_ADD, indices, graph_size(graph, length));
  return graph_select(graph, graph_binary_number(graph, SCALAR_LT, indices, 0), wrapped, indices);
}

const Node *graph_take_wrapping(Graph *graph, const Node *x, size_t axis, const Node *indices) {
  if (axis < x->shape.rank) op_require_range(graph, indices, x, axis, true);
  return graph_take(graph, x, axis, graph_wrap_index(graph, indices, dim(x, (int64_t)axis)));
}

const Node *graph_gather_along(Graph *graph, const Node *x, size_t axis, const Node *indices) {
  if (x->shape.rank <= 1 && indices->shape.rank <= 1)
    return graph_take(graph, graph_ravel(graph, x), 0, indices);
  if (x->shape.rank != indices->shape.rank)
    return graph_fail(graph, "the index has not as many dimensions as the tensor");
  const Node *all[MAX_RANK];
  for (size_t i = 0; i < x->shape.rank; i++)
    all[i] = i == axis ? indices : graph_positions(graph, indices->shape, i);
  return graph_gather(graph, x, all, x->shape.rank, indices->shape);
}

// For each element in row-major order, how many are true up to and including it.
static const Node *running_count(Graph *graph, const Node *mask) {
  return graph_scan(graph, SCALAR_ADD, graph_cast(graph, graph_ravel(graph, mask), DTYPE_I64), 0);
}

const Node *graph_count_before(Graph *graph, const Node *mask) {
  const Node *before = graph_binary_number(graph, SCALAR_SUB, running_count(graph, mask), 1);
  return graph_reshape(graph, graph_unary(graph, SCALAR_RELU, before), mask->shape);
}

const Node *graph_find_true(Graph *graph, const Node *mask, const Node *ordinals) {
  return graph_search(graph, running_count(graph, mask), 0, ordinals, true);
}

const Node *graph_nonzero(Graph *graph, const Node *x, Size count, const Node *fill) {
  const Node *flat = graph_ravel(graph, x);
  const Node *places =
      graph_unsqueeze(graph, graph_find_true(graph, flat, graph_iota(graph, count)), 1);
  const Node *columns[MAX_RANK + 1] = {graph_narrow(graph, places, 1, 0, 0)};
  for (size_t i = 0; i < x->shape.rank; i++)
    columns[i + 1] =
        COMPUTE(graph, "where($0 == $3, $4, $0 / max($1, 1) % max($2, 1))", places,
                graph_size(graph, size_product(graph, &x->shape, i + 1, x->shape.rank)),
                graph_size(graph, x->shape.dims[i]), graph_size(graph, dim(flat, 0)), fill);
  return graph_concat(graph, columns, x->shape.rank + 1, 1);
}

Indexing indexing_of(Graph *graph, const Node *x, NodeList list) {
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

const Node *graph_index(Graph *graph, const Node *x, const Indexing *indexing) {
  const Node *all[MAX_RANK];
  for (size_t i = 0, whole = 0; i < x->shape.rank; i++) {
    const Node *index = indexing->indices[i];
    if (index) {
      all[i] = graph_place(graph, index, indexing->shape,
                           indexing->place + indexing->common.rank - index->shape.rank);
    } else {
      all[i] = graph_positions(graph, indexing->shape,
                               whole + (whole < indexing->place ? 0 : indexing->common.rank));
      whole++;
    }
  }
  return graph_gather(graph, x, all, x->shape.rank, indexing->shape);
}
