#include "gen/nn/windows.h"

int64_t sliding_reach(const SlidingAxis *axis) { return axis->dilation * (axis->size - 1) + 1; }

static Size count_windows(Graph *graph, const SlidingAxis *axis, Size length, bool rounds_up) {
  Size inside = size_add(graph, length, axis->low);
  Size room =
      size_add(graph, size_add(graph, inside, axis->high), axis->step - sliding_reach(axis));
  Size count = (rounds_up ? size_divide_up : size_divide)(graph, room, axis->step);
  // A window may not start in the padding at the end.
  if (rounds_up) count = size_min(graph, count, size_divide_up(graph, inside, axis->step));
  if (!size_at_most(graph, 1, count)) graph_fail(graph, "its input may be smaller than its kernel");
  return count;
}

const Node *graph_slide(Graph *graph, const Node *x, const Sliding *sliding, double fill) {
  if (sliding->count == 0 || sliding->count > x->shape.rank)
    return graph_fail(graph, "its kernel does not fit its input");
  size_t first = x->shape.rank - sliding->count;
  Margin margins[MAX_RANK] = {0};
  Window windows[MAX_SPATIAL];
  for (size_t i = 0; i < sliding->count; i++) {
    const SlidingAxis *axis = &sliding->axes[i];
    Size length = x->shape.dims[first + i];
    Size count = count_windows(graph, axis, length, sliding->rounds_up);
    Size end =
        size_add(graph, size_multiply(graph, count, axis->step), sliding_reach(axis) - axis->step);
    Size overhang = size_subtract(graph, end, size_add(graph, length, axis->low));
    windows[i] = (Window){axis->size, axis->step, axis->dilation, count};
    margins[first + i] = (Margin){
        axis->low, sliding->rounds_up ? size_max(graph, axis->high, overhang) : axis->high};
  }
  x = graph_pad(graph, x, margins, graph_scalar(graph, x->dtype, fill));
  return graph_window(graph, x, first, windows, sliding->count);
}

// [..., height, width] to [..., taps, windows].
static const Node *to_columns(Graph *graph, const Node *x, const Sliding *sliding, double fill) {
  size_t first = x->shape.rank - 2;
  x = graph_slide(graph, x, sliding, fill);
  if (graph->error) return x;
  x = graph_flatten(graph, graph_flatten(graph, x, first + 2, first + 4), first, first + 2);
  return graph_move_axis(graph, x, first, first + 1);
}

const Node *graph_to_columns(Graph *graph, const Node *x, const Sliding *sliding) {
  const Node *columns = to_columns(graph, x, sliding, 0);
  return graph_flatten(graph, columns, columns->shape.rank - 3, columns->shape.rank - 1);
}

// The elements of the padding are added up in one more place, which is then cut off.
const Node *graph_from_columns(Graph *graph, const Node *x, const Sliding *sliding, Shape image) {
  if (x->shape.rank < 2) return graph_fail(graph, "its input has no columns");
  Size area = size_product(graph, &image, 0, 2);
  const Node *places =
      to_columns(graph, graph_flat_positions(graph, &image, 0), sliding, (double)area);
  size_t axis = x->shape.rank - 1;
  Size channels = size_divide(graph, dim(x, -2), dim(places, 0));
  places = graph_flatten(graph, places, 0, 2);
  x = graph_regroup(graph, x, axis - 1, MAX_RANK, SHAPE(channels, dim(places, 0)));
  const Node *zeros =
      graph_filled(graph, x->dtype, 0,
                   shape_splice(graph, &x->shape, axis, MAX_RANK, SHAPE(size_add(graph, area, 1))));
  const Node *sums =
      graph_scatter(graph, SCALAR_ADD, zeros, axis, graph_broadcast(graph, places, x->shape), x);
  return graph_regroup(graph, graph_narrow(graph, sums, axis, 0, area), axis, MAX_RANK, image);
}
