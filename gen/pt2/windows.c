// Convolution and pooling: pad, view as windows, then contract or reduce.
#include <math.h>

#include "gen/pt2/aten.h"

enum { MAX_SPATIAL = 3 };

// How windows slide over the last `count` axes of a tensor.
typedef struct {
  size_t first;
  size_t count;
  Window windows[MAX_SPATIAL];
  Margin margins[MAX_RANK];
  bool rounds_up;  // A last window may reach past the margin.
} Sliding;

static int64_t reach_of(const Window *window) { return window->dilation * (window->size - 1) + 1; }

// Pooling steps by whole windows unless told otherwise.
static Sliding read_sliding(Call *call, const Shape *shape, Shape kernel, bool is_pooling) {
  Graph *graph = call->graph;
  if (kernel.rank == 0 || kernel.rank > MAX_SPATIAL || kernel.rank > shape->rank) {
    graph_fail(graph, "its kernel does not fit its input");
    return (Sliding){0};
  }
  Sliding sliding = {shape->rank - kernel.rank, kernel.rank};
  bool is_named = arg(call, "padding") && arg(call, "padding")->kind == VALUE_STRING;
  for (size_t i = 0; i < sliding.count; i++) {
    Window *window = &sliding.windows[i];
    window->size = size_require_static(graph, kernel.dims[i], "its kernel's size");
    if (window->size > INT32_MAX) window->size = 0;
    window->step = arg_int_at(call, "stride", i, is_pooling ? window->size : 1);
    window->dilation = arg_int_at(call, "dilation", i, 1);
    int64_t total = !is_named ? 2 * arg_int_at(call, "padding", i, 0)
                    : arg_choice(call, "padding", "valid same") ? reach_of(window) - 1
                                                                : 0;
    sliding.margins[sliding.first + i] = (Margin){total / 2, total - total / 2};
  }
  return sliding;
}

static void count_windows(Graph *graph, Sliding *sliding, const Shape *shape) {
  bool rounds_up = sliding->rounds_up;
  for (size_t i = 0; i < sliding->count; i++) {
    Window *window = &sliding->windows[i];
    const Margin *margin = &sliding->margins[sliding->first + i];
    Size inside = size_add(graph, shape->dims[sliding->first + i], margin->low);
    Size room =
        size_add(graph, size_add(graph, inside, margin->high), window->step - reach_of(window));
    window->count =
        size_divide(graph, size_add(graph, room, rounds_up ? window->step - 1 : 0), window->step);
    // A window may not start in the padding at the end.
    if (rounds_up)
      window->count =
          size_min(graph, window->count,
                   size_divide(graph, size_add(graph, inside, window->step - 1), window->step));
    if (!size_at_most(graph, 1, window->count))
      graph_fail(graph, "its input may be smaller than its kernel");
  }
}

// Pads with `fill` as far as the windows reach, or at least as far as the margins.
static const Node *slide(Graph *graph, const Node *x, const Sliding *sliding, double fill) {
  Margin margins[MAX_RANK] = {0};
  for (size_t i = 0; i < sliding->count; i++) {
    size_t axis = sliding->first + i;
    const Window *window = &sliding->windows[i];
    margins[axis] = sliding->margins[axis];
    Size needed = size_add(graph, size_multiply(graph, window->count, window->step),
                           reach_of(window) - window->step);
    needed =
        size_subtract(graph, needed, size_add(graph, dim(x, (int64_t)axis), margins[axis].low));
    if (sliding->rounds_up) margins[axis].high = size_max(graph, margins[axis].high, needed);
  }
  x = graph_pad(graph, x, margins, graph_scalar(graph, x->dtype, fill));
  return graph_window(graph, x, sliding->first, sliding->windows, sliding->count);
}

static Shape arg_kernel(Call *call, size_t count) {
  Shape kernel = {count};
  for (size_t i = 0; i < count; i++) kernel.dims[i] = arg_int_at(call, "kernel_size", i, 1);
  return kernel;
}

// ---- Convolution

// The transposed convolution is a plain one, of a spread-out input by the mirrored kernel.
static void untranspose(Call *call, const Node **x, const Node **weight, Sliding *sliding,
                        Size groups) {
  Graph *graph = call->graph;
  for (size_t i = 0; i < sliding->count; i++) {
    Window *window = &sliding->windows[i];
    Margin *margin = &sliding->margins[2 + i];
    *x = graph_dilate(graph, *x, 2 + i, window->step);
    *weight = graph_flip(graph, *weight, 2 + i);
    window->step = 1;
    margin->low = reach_of(window) - 1 - margin->low;
    margin->high = margin->low + arg_int_at(call, "output_padding", i, 0);
  }
  *weight = graph_regroup(graph, *weight, 0, 1,
                          SHAPE(groups, size_divide(graph, dim(*weight, 0), groups)));
  *weight = graph_flatten(graph, graph_move_axis(graph, *weight, 1, 2), 0, 2);
}

// windows[batch, channel, positions..., taps...] by weight[filter, channel of its group, taps...].
static const Node *correlate(Graph *graph, const Node *windows, const Node *weight, size_t count,
                             Size groups) {
  static const char *const plain[] = {"", "ncwz,fcz->nfw", "nchwyz,fcyz->nfhw",
                                      "ncdhwxyz,fcxyz->nfdhw"};
  static const char *const grouped[] = {"", "ngcwz,gfcz->ngfw", "ngchwyz,gfcyz->ngfhw",
                                        "ngcdhwk,gfck->ngfdhw"};
  if (groups == 1) return graph_contract_wide(graph, plain[count], windows, weight);
  if (count == MAX_SPATIAL) {
    windows = graph_flatten(graph, windows, 2 + count, MAX_RANK);
    weight = graph_flatten(graph, weight, 2, MAX_RANK);
  }
  windows = graph_regroup(graph, windows, 1, 2, SHAPE(groups, dim(weight, 1)));
  weight =
      graph_regroup(graph, weight, 0, 1, SHAPE(groups, size_divide(graph, dim(weight, 0), groups)));
  return graph_flatten(graph, graph_contract_wide(graph, grouped[count], windows, weight), 1, 3);
}

// The variant says transposed.
const Node *aten_convolution(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_as(call, "input", call->result_dtype),
             *weight = arg_as(call, "weight", call->result_dtype);
  bool lacks_batch = x->shape.rank < weight->shape.rank;
  if (lacks_batch) x = graph_unsqueeze(graph, x, 0);
  Size groups = arg_int(call, "groups", 1);
  Sliding sliding =
      read_sliding(call, &x->shape, shape_splice(graph, &weight->shape, 0, 2, (Shape){0}), false);
  arg_ignore(call, "output_padding");
  if (arg_int(call, "transposed", call->op->variant))
    untranspose(call, &x, &weight, &sliding, groups);
  count_windows(graph, &sliding, &x->shape);
  const Node *y = correlate(graph, slide(graph, x, &sliding, 0), weight, sliding.count, groups);
  if (arg(call, "bias"))
    y = FORMULA(call, "$0 + $1", y,
                graph_place(graph, call_operand(call, arg(call, "bias")), y->shape, 1));
  return lacks_batch ? graph_pick(graph, y, 0, 0) : y;
}

// ---- Pooling. The variant is the number of spatial axes.

static Sliding read_pooling(Call *call, const Node *x) {
  Sliding sliding =
      read_sliding(call, &x->shape, arg_kernel(call, (size_t)call->op->variant), true);
  sliding.rounds_up = arg_int(call, "ceil_mode", false);
  count_windows(call->graph, &sliding, &x->shape);
  return sliding;
}

const Node *aten_max_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  Sliding sliding = read_pooling(call, x);
  unsigned taps = axes_between(x->shape.rank, x->shape.rank + sliding.count);
  DType dtype = x->dtype;
  const Node *windows =
      slide(graph, dtype_info(dtype)->is_float ? x : graph_cast(graph, x, DTYPE_I64), &sliding,
            -INFINITY);
  const Node *max = graph_reduce(graph, SCALAR_MAX, windows, taps);
  call_yield(call, max);
  const Node *positions =
      graph_broadcast(graph, graph_flat_positions(graph, &x->shape, sliding.first), x->shape);
  return graph_locate(graph, windows, max, taps, slide(graph, positions, &sliding, INT32_MAX));
}

// How many of each window's taps along one axis count toward its mean.
static const Node *count_taps(Call *call, const Sliding *sliding, size_t i, Size length) {
  Graph *graph = call->graph;
  const Window *window = &sliding->windows[i];
  Size margin = sliding->margins[sliding->first + i].low;
  Size counted = arg_int(call, "count_include_pad", true) ? margin : 0;
  if (counted == margin && !sliding->rounds_up) return graph_size(graph, window->size);
  Shape shape = SHAPE(window->count);
  for (size_t k = i + 1; k < sliding->count; k++) shape_append(graph, &shape, 1);
  const Node *start = FORMULA(call, "$0 * $1 - $2", graph_positions(graph, shape, 0),
                              graph_size(graph, window->step), graph_size(graph, margin));
  return FORMULA(call, "min($0 + $1, $2 + $3) - max($0, -$3)", start,
                 graph_size(graph, window->size), graph_size(graph, length),
                 graph_size(graph, counted));
}

const Node *aten_avg_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  Sliding sliding = read_pooling(call, x);
  const Node *sum = graph_reduce(graph, SCALAR_ADD, slide(graph, x, &sliding, 0),
                                 axes_between(x->shape.rank, x->shape.rank + sliding.count));
  const Node *count = NULL;
  for (size_t i = 0; i < sliding.count; i++) {
    const Node *taps = count_taps(call, &sliding, i, x->shape.dims[sliding.first + i]);
    count = count ? FORMULA(call, "$0 * $1", count, taps) : taps;
  }
  if (!count || arg(call, "divisor_override")) return FORMULA(call, "$0 / divisor_override", sum);
  return FORMULA(call, "$0 / $1", sum, graph_cast(graph, count, call->dtype));
}

// ---- Windows as columns

// [..., height, width] to [..., taps, windows].
static const Node *to_columns(Call *call, const Node *x, double fill) {
  Graph *graph = call->graph;
  Sliding sliding = read_sliding(call, &x->shape, arg_kernel(call, 2), false);
  count_windows(graph, &sliding, &x->shape);
  size_t first = sliding.first;
  x = graph_flatten(graph,
                    graph_flatten(graph, slide(graph, x, &sliding, fill), first + 2, first + 4),
                    first, first + 2);
  return graph_move_axis(graph, x, first, first + 1);
}

const Node *aten_im2col(Call *call) {
  const Node *columns = to_columns(call, arg_self(call), 0);
  return graph_flatten(call->graph, columns, columns->shape.rank - 3, columns->shape.rank - 1);
}

// Adds each element back where im2col would have taken it from; the padding's go to one more place.
const Node *aten_col2im(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  if (x->shape.rank < 2) return graph_fail(graph, "its input has no columns");
  Shape image = SHAPE(arg_int_at(call, "output_size", 0, 0), arg_int_at(call, "output_size", 1, 0));
  Size area = size_product(graph, &image, 0, 2);
  const Node *places = to_columns(call, graph_flat_positions(graph, &image, 0), (double)area);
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
