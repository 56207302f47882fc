#include "gen/nn/pooling.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"
#include "gen/nn/taps.h"

static unsigned tap_axes(const Node *x, const Sliding *sliding) {
  return axes_between(x->shape.rank, x->shape.rank + sliding->count);
}

static const Node *pooled_positions(Graph *graph, const Node *x, size_t count) {
  return graph_broadcast(graph, graph_flat_positions(graph, &x->shape, x->shape.rank - count),
                         x->shape);
}

Maxima graph_max_pool(Graph *graph, const Node *x, const Sliding *sliding) {
  unsigned taps = tap_axes(x, sliding);
  if (!dtype_info(x->dtype)->is_float) x = graph_cast(graph, x, DTYPE_I64);
  const Node *windows = graph_slide(graph, x, sliding, -INFINITY);
  const Node *max = graph_reduce(graph, SCALAR_MAX, windows, taps);
  const Node *positions =
      graph_slide(graph, pooled_positions(graph, x, sliding->count), sliding, INT32_MAX);
  return (Maxima){max, graph_locate(graph, windows, max, taps, positions)};
}

const Node *graph_sum_pool(Graph *graph, const Node *x, const Sliding *sliding) {
  return graph_reduce(graph, SCALAR_ADD, graph_slide(graph, x, sliding, 0), tap_axes(x, sliding));
}

// How many of each window's taps along one axis count toward its mean. `windows` is the shape that
// they are counted in, with that axis first.
static const Node *count_taps(Graph *graph, const SlidingAxis *axis, Shape windows, Size length,
                              bool counts_padding) {
  const Node *start = COMPUTE(graph, "$0 * $1 - $2", graph_positions(graph, windows, 0),
                              graph_size(graph, axis->step), graph_size(graph, axis->low));
  return COMPUTE(graph,
                 axis->dilation == 1
                     ? "min($0 + $1, $2 + $3) - max($0, -$4)"
                     : "min($1, -floor_div($0 - $2 - $3, $5)) - max(-floor_div($0 + $4, $5), 0)",
                 start, graph_size(graph, axis->size), graph_size(graph, length),
                 graph_size(graph, counts_padding ? axis->high : 0),
                 graph_size(graph, counts_padding ? axis->low : 0),
                 graph_size(graph, axis->dilation));
}

const Node *graph_average_pool(Graph *graph, const Node *x, const Sliding *sliding,
                               bool counts_padding) {
  const Node *sum = graph_sum_pool(graph, x, sliding), *count = NULL;
  for (size_t i = 0; i < sliding->count; i++) {
    const SlidingAxis *axis = &sliding->axes[i];
    int64_t from_end = (int64_t)i - (int64_t)sliding->count;
    Shape windows = SHAPE(dim(sum, from_end));
    for (size_t k = i + 1; k < sliding->count; k++) shape_append(graph, &windows, 1);
    bool all_count = !sliding->rounds_up && (counts_padding || (!axis->low && !axis->high));
    const Node *taps = all_count
                           ? graph_size(graph, axis->size)
                           : count_taps(graph, axis, windows, dim(x, from_end), counts_padding);
    count = count ? COMPUTE(graph, "$0 * $1", count, taps) : taps;
  }
  return count ? COMPUTE(graph, "$0 / $1", sum, graph_cast(graph, count, sum->dtype)) : sum;
}

// ---- Adaptive pooling

// A window that is short of the widest repeats its last position, with no weight.
static Taps adaptive_taps(Graph *graph, Size from, Size to) {
  Taps taps = {size_require_static(graph, from, "its input's size"),
               size_require_static(graph, to, "its output's size"), .is_ragged = true};
  taps_allocate(graph, &taps, to < 1 ? 0 : taps.from / to + (taps.from % to ? 2 : 0));
  for (int64_t i = 0; i < taps.to; i++) {
    int64_t start = i * from / to, count = ((i + 1) * from + to - 1) / to - start;
    for (int64_t k = 0; k < taps.width; k++)
      taps_set(&taps, i, k, start + (k < count ? k : count - 1),
               k < count ? 1.0 / (double)count : 0);
  }
  return taps;
}

const Node *graph_adaptive_average_pool(Graph *graph, const Node *x, Shape sizes) {
  if (sizes.rank > x->shape.rank) return graph_fail(graph, "its input has too few dimensions");
  size_t first = x->shape.rank - sizes.rank;
  for (size_t i = sizes.rank; i-- > 0 && !graph->error;) {
    size_t axis = first + i;
    Size from = x->shape.dims[axis], to = sizes.dims[i];
    Size width = size_divide(graph, from, to);
    if (size_multiply(graph, width, to) == from) {
      x = graph_mean(graph, graph_regroup(graph, x, axis, axis + 1, SHAPE(to, width)), 2U << axis);
    } else {
      Taps taps = adaptive_taps(graph, from, to);
      x = taps_apply(graph, &taps, x, axis);
    }
  }
  return x;
}

Maxima graph_adaptive_max_pool(Graph *graph, const Node *x, Shape sizes) {
  if (sizes.rank > x->shape.rank) graph_fail(graph, "its input has too few dimensions");
  size_t first = x->shape.rank - sizes.rank;
  const Node *positions = pooled_positions(graph, x, sizes.rank);
  for (size_t i = sizes.rank; i-- > 0 && !graph->error;) {
    size_t axis = first + i;
    Taps taps = adaptive_taps(graph, x->shape.dims[axis], sizes.dims[i]);
    const Node *windows = taps_take(graph, &taps, x, axis);
    x = graph_reduce(graph, SCALAR_MAX, windows, 2U << axis);
    positions =
        graph_locate(graph, windows, x, 2U << axis, taps_take(graph, &taps, positions, axis));
  }
  return (Maxima){x, positions};
}
