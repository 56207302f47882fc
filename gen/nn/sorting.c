#include "gen/nn/sorting.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/gather.h"
#include "gen/nn/reductions.h"

// Finds the best few one by one, which beats sorting all of a long axis.
static const Node *select_best(Graph *graph, const Node *x, size_t axis, Size count,
                               bool descending) {
  unsigned axes = 1U << axis;
  Scalar better = descending ? SCALAR_MAX : SCALAR_MIN;
  const Node *worst = graph_scalar(graph, x->dtype, descending ? -INFINITY : INFINITY);
  const Node *positions = graph_positions(graph, x->shape, axis);
  const Node *length = graph_size(graph, x->shape.dims[axis]);
  if (!descending) {
    // NaN sorts last. So it counts as an infinity that stands behind all the other elements.
    positions = COMPUTE(graph, "where($0 != $0, $1 + $2, $1)", x, positions, length);
    x = COMPUTE(graph, "where($0 != $0, inf, $0)", x);
  }
  const Node **found = arena_alloc(graph->arena, (size_t)count, sizeof *found);
  for (Size i = 0; i < count; i++) {
    found[i] = graph_unsqueeze(
        graph, graph_locate(graph, x, graph_reduce(graph, better, x, axes), axes, positions), axis);
    const Node *taken = COMPUTE(graph, "$0 == $1", positions, found[i]);
    x = graph_select(graph, taken, worst, x);
    positions = graph_select(graph, taken, graph_integer(graph, DTYPE_I64, INT32_MAX), positions);
  }
  const Node *best = graph_concat(graph, found, (size_t)count, axis);
  return descending ? best : COMPUTE(graph, "$0 % $1", best, length);
}

const Node *graph_top_positions(Graph *graph, const Node *x, size_t axis, Size count,
                                bool descending) {
  enum { FEW = 64, LONG_AXIS = 1024 };
  if (dtype_info(x->dtype)->is_float && count > 0 && count <= FEW &&
      x->shape.dims[axis] >= LONG_AXIS)
    return select_best(graph, x, axis, count, descending);
  return graph_narrow(graph, graph_sort(graph, x, axis, descending), axis, 0, count);
}

const Node *graph_is_in(Graph *graph, const Node *x, const Node *members) {
  enum { FEW = 64 };
  members = graph_ravel(graph, members);
  const Node *flat = graph_ravel(graph, x);
  if (size_at_most(graph, dim(members, 0), FEW) || size_at_most(graph, dim(flat, 0), FEW))
    return graph_reduce_last(
        graph, SCALAR_MAX,
        graph_binary(graph, SCALAR_EQ, graph_unsqueeze(graph, x, x->shape.rank), members));
  const Node *sorted = graph_take(graph, members, 0, graph_sort(graph, members, 0, false)),
             *bounds = sorted;
  // NaN equals nothing and sorts last, but only as infinity does it leave the search in order.
  if (dtype_info(x->dtype)->is_float) {
    const Node *infinity = graph_scalar(graph, x->dtype, INFINITY);
    bounds = graph_select(graph, graph_binary(graph, SCALAR_EQ, sorted, sorted), sorted, infinity);
  }
  const Node *places = graph_search(graph, bounds, 0, flat, false);
  const Node *candidates = graph_take(graph, graph_pad_axis(graph, sorted, 0, 0, 1, 0), 0, places);
  const Node *exists = graph_binary(graph, SCALAR_LT, places, graph_size(graph, dim(members, 0)));
  return graph_reshape(
      graph,
      graph_binary(graph, SCALAR_AND, exists, graph_binary(graph, SCALAR_EQ, candidates, flat)),
      x->shape);
}

// ---- Order statistics

SortedRows graph_sort_rows(Graph *graph, const Node *x) {
  size_t last = x->shape.rank ? x->shape.rank - 1 : 0;
  return (SortedRows){x, last, graph_top_positions(graph, x, last, dim(x, -1), false)};
}

const Node *graph_positions_at(Graph *graph, const SortedRows *rows, const Node *places) {
  Shape shape = shape_splice(graph, &rows->x->shape, rows->last, MAX_RANK, SHAPE(dim(places, -1)));
  places = graph_broadcast(graph, graph_wrap_index(graph, places, dim(rows->x, -1)), shape);
  return graph_gather_along(graph, rows->positions, rows->last, places);
}

static const Node *reduce_rows(Graph *graph, Scalar combine, const Node *x) {
  return graph_unsqueeze(graph, graph_reduce_last(graph, combine, x), x->shape.rank - 1);
}

// The place, in each row, of its last number. Unless `skips_nan`, it is -1 if the row has a NaN.
static const Node *last_place(Graph *graph, const SortedRows *rows, bool skips_nan) {
  const Node *count = reduce_rows(
      graph, SCALAR_ADD, graph_cast(graph, COMPUTE(graph, "$0 == $0", rows->x), DTYPE_I64));
  return COMPUTE(graph, skips_nan ? "$0 - 1" : "where($0 == $1, $0 - 1, -1)", count,
                 graph_size(graph, dim(rows->x, -1)));
}

const Node *graph_median_place(Graph *graph, const SortedRows *rows, bool skips_nan) {
  return COMPUTE(graph, "floor_div($0, 2)", last_place(graph, rows, skips_nan));
}

// That element ends the first of the longest runs in a sorted row.
const Node *graph_mode_place(Graph *graph, const SortedRows *rows) {
  const Node *sorted = graph_gather_along(graph, rows->x, rows->last, rows->positions);
  const Node *places = graph_positions(graph, sorted->shape, rows->last);
  const Node *starts = COMPUTE(graph, "where($0 == $1, 0, $2)", sorted,
                               graph_pad_axis(graph, sorted, rows->last, 1, -1, 0), places);
  const Node *runs =
      COMPUTE(graph, "$0 - $1", places, graph_scan(graph, SCALAR_MAX, starts, rows->last));
  const Node *ends =
      COMPUTE(graph, "where($0 == $1, $2, $3)", runs, reduce_rows(graph, SCALAR_MAX, runs), places,
              graph_size(graph, dim(sorted, -1)));
  return reduce_rows(graph, SCALAR_MIN, ends);
}

const Node *graph_quantiles(Graph *graph, const SortedRows *rows, const Node *q,
                            QuantileMethod method, bool skips_nan, DType stored) {
  static const char *const adjusted[] = {"$0", "floor($0)", "ceil($0)",
                                         "(floor($0) + ceil($0)) / 2", "round($0)"};
  const Node *place =
      COMPUTE_STORED(graph, stored, "where($1 < 0, -1, stored($0 * $1))", q,
                     graph_cast(graph, last_place(graph, rows, skips_nan), q->dtype));
  place = COMPUTE(graph, adjusted[method], place);
  const Node *sides[] = {COMPUTE(graph, "floor($0)", place), COMPUTE(graph, "ceil($0)", place)};
  for (size_t i = 0; i < COUNT_OF(sides); i++)
    sides[i] =
        graph_gather_along(graph, rows->x, rows->last, graph_positions_at(graph, rows, sides[i]));
  return COMPUTE(graph, "where($0 == floor($0), $1, $1 + ($2 - $1) * ($0 - floor($0)))", place,
                 sides[0], sides[1]);
}
