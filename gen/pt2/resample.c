// Resizing and adaptive pooling, one axis at a time, by tables of which positions each result draws
// on. The tables are computed here in float, as PyTorch computes them, so that ties fall alike.
#include <math.h>

#include "gen/layers.h"
#include "gen/pt2/aten.h"

enum { MAX_TABLE = 1 << 22 };

typedef struct {
  int64_t from;
  int64_t to;
  int64_t width;  // Taps for each result.
  int64_t *positions;
  double *weights;
} Taps;

// After a fault, there are no results to fill in.
static void taps_allocate(Graph *graph, Taps *taps, int64_t width) {
  if (taps->from < 1 || taps->from > INT32_MAX || taps->to < 1 || width < 1 ||
      width > MAX_TABLE / taps->to)
    graph_fail(graph, "its sizes are empty or too large");
  size_t count = graph->error ? 0 : (size_t)(taps->to * width);
  taps->positions = graph_table(graph, count, sizeof(int64_t));
  taps->weights = graph_table(graph, count, sizeof(double));
  taps->width = width;
  if (graph->error) taps->to = taps->width = 0;
}

static void taps_set(Taps *taps, int64_t result, int64_t tap, int64_t position, double weight) {
  position = position < 0 ? 0 : position < taps->from ? position : taps->from - 1;
  taps->positions[result * taps->width + tap] = position;
  taps->weights[result * taps->width + tap] = weight;
}

// The taps stand in a new axis after `axis`.
static const Node *taps_take(Graph *graph, const Taps *taps, const Node *x, size_t axis) {
  Tensor positions = {DTYPE_I64, SHAPE(taps->to, taps->width), taps->positions};
  return graph_take(graph, x, axis, graph_constant(graph, positions));
}

static const Node *taps_apply(Graph *graph, const Taps *taps, const Node *x, size_t axis) {
  x = taps_take(graph, taps, x, axis);
  if (taps->width == 1) return graph_pick(graph, x, axis + 1, 0);
  Tensor weights = {x->dtype, SHAPE(taps->to, taps->width)};
  size_t count = shape_count(&weights.shape);
  void *data = arena_alloc(graph->arena, count, sizeof(double));
  for (size_t i = 0; i < count; i++) dtype_store_f64(x->dtype, data, i, taps->weights[i]);
  weights.data = data;
  x = graph_binary(graph, SCALAR_MUL, x,
                   graph_place(graph, graph_constant(graph, weights), x->shape, axis));
  return graph_reduce(graph, SCALAR_ADD, x, 2U << axis);
}

// ---- Adaptive pooling

// A window that is short of the widest repeats its last position, with no weight.
static Taps adaptive_taps(Graph *graph, Size from, Size to) {
  Taps taps = {size_require_static(graph, from, "its input's size"), to};
  taps_allocate(graph, &taps, to < 1 ? 0 : taps.from / to + (taps.from % to ? 2 : 0));
  for (int64_t i = 0; i < taps.to; i++) {
    int64_t start = i * from / to, count = ((i + 1) * from + to - 1) / to - start;
    for (int64_t k = 0; k < taps.width; k++)
      taps_set(&taps, i, k, start + (k < count ? k : count - 1),
               k < count ? 1.0 / (double)count : 0);
  }
  return taps;
}

const Node *aten_adaptive_avg_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  SizeList sizes = arg_sizes(call, "output_size");
  for (size_t i = sizes.count; i-- > 0;) {
    size_t axis = call_axis(call, (Size)i - (Size)sizes.count, x->shape.rank);
    Size from = x->shape.dims[axis], to = sizes.items[i];
    Size width = size_divide(graph, from, to);
    if (size_multiply(graph, width, to) == from) {
      x = graph_mean(graph, graph_regroup(graph, x, axis, axis + 1, SHAPE(to, width)), 2U << axis);
    } else {
      Taps taps = adaptive_taps(graph, from, arg_int_at(call, "output_size", i, 0));
      x = taps_apply(graph, &taps, x, axis);
    }
  }
  return x;
}

const Node *aten_adaptive_max_pool(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  size_t count = arg_sizes(call, "output_size").count;
  size_t first = call_axis(call, -(Size)count, x->shape.rank);
  const Node *positions =
      graph_broadcast(graph, graph_flat_positions(graph, &x->shape, first), x->shape);
  for (size_t i = count; i-- > 0 && !graph->error;) {
    size_t axis = first + i;
    Taps taps = adaptive_taps(graph, x->shape.dims[axis], arg_int_at(call, "output_size", i, 0));
    const Node *windows = taps_take(graph, &taps, x, axis);
    x = graph_reduce(graph, SCALAR_MAX, windows, 2U << axis);
    positions =
        graph_locate(graph, windows, x, 2U << axis, taps_take(graph, &taps, positions, axis));
  }
  call_yield(call, x);
  return positions;
}

// ---- Resizing

typedef struct {
  int filter;
  bool aligns_corners;
  float scale;  // Input positions for each of the result's.
} Sampling;

// Keys's cubic, whose `slope` at 1 is -0.75 in PyTorch and -0.5 in its antialiasing.
static double filter_weight(int filter, double distance, double slope) {
  double d = fabs(distance);
  if (filter == SAMPLE_LINEAR) return fmax(1 - d, 0);
  if (d < 1) return ((slope + 2) * d - (slope + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * slope : 0;
}

static int64_t whole(double x) {
  return dtype_load_i64(DTYPE_F64, &(double){fmin(fmax(x, -INT32_MAX), INT32_MAX)}, 0);
}

static void nearest_taps(Graph *graph, Taps *taps, Sampling sampling) {
  taps_allocate(graph, taps, 1);
  float shift = sampling.filter == SAMPLE_NEAREST_EXACT ? 0.5F : 0;
  for (int64_t i = 0; i < taps->to; i++)
    taps_set(taps, i, 0, whole(((float)i + shift) * sampling.scale), 1);
}

static void smooth_taps(Graph *graph, Taps *taps, Sampling sampling) {
  taps_allocate(graph, taps, sampling.filter == SAMPLE_LINEAR ? 2 : 4);
  for (int64_t i = 0; i < taps->to; i++) {
    float centre = sampling.aligns_corners ? sampling.scale * (float)i
                                           : sampling.scale * ((float)i + 0.5F) - 0.5F;
    int64_t first = whole(floorf(centre)) + 1 - taps->width / 2;
    for (int64_t k = 0; k < taps->width; k++)
      taps_set(taps, i, k, first + k,
               filter_weight(sampling.filter, (double)(first + k) - centre, -0.75));
  }
}

// When shrinking, the filter widens to match; and taps outside the input are left out.
static void antialiased_taps(Graph *graph, Taps *taps, Sampling sampling) {
  double stretch = fmax(sampling.scale, 1),
         support = stretch * (sampling.filter == SAMPLE_LINEAR ? 1 : 2);
  taps_allocate(graph, taps, 2 * whole(ceil(support)) + 1);
  for (int64_t i = 0; i < taps->to; i++) {
    double centre = sampling.scale * ((double)i + 0.5), total = 0;
    int64_t first = whole(fmax(centre - support + 0.5, 0));
    double *weights = taps->weights + i * taps->width;
    for (int64_t k = 0; k < taps->width; k++) {
      double weight =
          filter_weight(sampling.filter, ((double)(first + k) + 0.5 - centre) / stretch, -0.5);
      taps_set(taps, i, k, first + k, first + k < taps->from ? weight : 0);
      total += weights[k];
    }
    for (int64_t k = 0; total != 0 && k < taps->width; k++) weights[k] /= total;
  }
}

// 0 if the size alone is given.
static double scale_factor(Call *call, size_t i, size_t count) {
  static const char *const names[] = {"scales_w|scales", "scales_h", "scales_d"};
  const Value *list = arg(call, "scale_factors");
  if (list && i < list->count)
    return value_is_constant(list->items[i]) ? value_constant(list->items[i]) : 0;
  return count - 1 - i < COUNT_OF(names) ? arg_real(call, names[count - 1 - i], 0) : 0;
}

const Node *aten_upsample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  Sampling sampling = {call->op->variant & ~SAMPLE_ANTIALIASED,
                       arg_int(call, "align_corners", false)};
  bool is_nearest = sampling.filter < SAMPLE_LINEAR;
  if (!is_nearest && !dtype_info(x->dtype)->is_float)
    return graph_fail(graph, "it is supported only on floats");
  for (size_t axis = 2, rank = x->shape.rank; axis < rank && !graph->error; axis++) {
    double factor = scale_factor(call, axis - 2, rank - 2);
    if (is_nearest && factor >= 1 && factor == floor(factor) && !arg(call, "output_size")) {
      x = graph_repeat(graph, x, axis, whole(factor), true);
      continue;
    }
    Taps taps = {size_require_static(graph, x->shape.dims[axis], "its input's size")};
    taps.to = arg_int_at(call, "output_size", axis - 2, whole((double)taps.from * factor));
    sampling.scale = factor > 0 ? (float)(1 / factor) : (float)taps.from / (float)taps.to;
    if (sampling.aligns_corners)
      sampling.scale = taps.to > 1 ? (float)(taps.from - 1) / (float)(taps.to - 1) : 0;
    if (taps.to == taps.from && sampling.filter != SAMPLE_CUBIC) continue;
    if (is_nearest)
      nearest_taps(graph, &taps, sampling);
    else if (call->op->variant & SAMPLE_ANTIALIASED)
      antialiased_taps(graph, &taps, sampling);
    else
      smooth_taps(graph, &taps, sampling);
    x = taps_apply(graph, &taps, x, axis);
  }
  return x;
}

// ---- Sampling at a grid of points

enum { GRID_BILINEAR, GRID_NEAREST, GRID_BICUBIC };
enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION };

// Of one axis, for every point.
typedef struct {
  size_t count;
  const Node *positions[4];
  const Node *weights[4];
} GridTaps;

static const Node *bring_inside(Call *call, const Node *x, const Node *length) {
  int64_t outside = arg_int(call, "padding_mode", OUTSIDE_ZEROS);
  if (outside == OUTSIDE_REFLECTION) {
    // The mirrors stand on the outermost pixels' centres, or on their far edges.
    const Node *edge =
        graph_scalar(call->graph, x->dtype, arg_int(call, "align_corners", false) ? 0 : 0.5);
    const Node *span = FORMULA(call, "max($0 - 1 + 2 * $1, 1)", length, edge);
    x = FORMULA(call, "$1 - abs($1 - ($0 + $2) % (2 * $1)) - $2", x, span, edge);
  }
  return outside == OUTSIDE_ZEROS ? x : FORMULA(call, "min(max($0, 0), $1 - 1)", x, length);
}

static GridTaps grid_taps(Call *call, const Node *coordinate, Size size) {
  Graph *graph = call->graph;
  int64_t mode = arg_int(call, "interpolation_mode", GRID_BILINEAR);
  const Node *length = graph_size_as(graph, size, call->dtype);
  const Node *x = FORMULA(
      call,
      arg_int(call, "align_corners", false) ? "($0 + 1) / 2 * ($1 - 1)" : "(($0 + 1) * $1 - 1) / 2",
      coordinate, length);
  if (mode != GRID_BICUBIC) x = bring_inside(call, x, length);
  GridTaps taps = {mode == GRID_NEAREST ? 1 : mode == GRID_BICUBIC ? 4 : 2};
  const Node *base = FORMULA(call,
                             mode == GRID_NEAREST   ? "round($0)"
                             : mode == GRID_BICUBIC ? "floor($0) - 1"
                                                    : "floor($0)",
                             x);
  for (size_t k = 0; k < taps.count; k++) {
    const Node *position = graph_binary_number(graph, SCALAR_ADD, base, (double)k);
    const char *filter = mode == GRID_NEAREST   ? "1"
                         : mode != GRID_BICUBIC ? "1 - $0"
                         : k == 1 || k == 2     ? "(1.25 * $0 - 2.25) * $0 * $0 + 1"
                                                : "((($0 - 5) * $0 + 8) * $0 - 4) * -0.75";
    const Node *weight = FORMULA(call, filter, FORMULA(call, "abs($0 - $1)", x, position));
    if (mode == GRID_BICUBIC) position = bring_inside(call, position, length);
    const Node *inside = FORMULA(call, "$0 >= 0 & $0 < $1", position, length);
    taps.weights[k] = FORMULA(call, "where($0, $1, 0)", inside, weight);
    taps.positions[k] =
        graph_cast(graph, FORMULA(call, "where($0, $1, 0)", inside, position), DTYPE_I64);
  }
  return taps;
}

const Node *aten_grid_sample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call), *grid = arg_as(call, "grid", call->dtype);
  if (x->shape.rank != 4) return graph_fail(graph, "it is supported only on images");
  grid = graph_unsqueeze(graph, grid, 1);
  GridTaps columns = grid_taps(call, graph_pick(graph, grid, 4, 0), dim(x, 3));
  GridTaps rows = grid_taps(call, graph_pick(graph, grid, 4, 1), dim(x, 2));
  Shape shape = SHAPE(dim(x, 0), dim(x, 1), dim(grid, 2), dim(grid, 3));
  const Node *sum = graph_scalar(graph, call->dtype, 0);
  for (size_t i = 0; i < rows.count * columns.count; i++) {
    size_t row = i / columns.count, column = i % columns.count;
    const Node *indices[] = {graph_positions(graph, shape, 0), graph_positions(graph, shape, 1),
                             rows.positions[row], columns.positions[column]};
    sum = FORMULA(call, "$0 + $1 * $2 * $3", sum, rows.weights[row], columns.weights[column],
                  graph_gather(graph, x, indices, COUNT_OF(indices), shape));
  }
  return sum;
}
