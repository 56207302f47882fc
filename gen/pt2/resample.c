// Resizing and adaptive pooling, one axis at a time, by tables of which positions each result draws
// on. The tables are computed here as PyTorch computes them, so that ties fall alike.
#include <math.h>

#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"

enum { MAX_TABLE = 1 << 22 };

typedef struct {
  int64_t from;
  int64_t to;
  int64_t width;  // Taps for each result.
  int64_t *positions;
  double *weights;
  bool
      is_ragged;  // A tap without weight only fills the row, and not even an infinity there counts.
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

static const Node *taps_weights(Graph *graph, const Taps *taps, const Node *taken, size_t axis) {
  const Node *weights =
      graph_constant_of(graph, taken->dtype, SHAPE(taps->to, taps->width), taps->weights);
  return graph_place(graph, weights, taken->shape, axis);
}

static const Node *taps_apply(Call *call, const Taps *taps, const Node *x, size_t axis) {
  Graph *graph = call->graph;
  x = taps_take(graph, taps, x, axis);
  if (taps->width == 1) return graph_pick(graph, x, axis + 1, 0);
  x = FORMULA(call, taps->is_ragged ? "where($1 == 0, 0, $0 * $1)" : "$0 * $1", x,
              taps_weights(graph, taps, x, axis));
  return graph_reduce(graph, SCALAR_ADD, x, 2U << axis);
}

// Taps at one position become one.
static void taps_merge(Taps *taps) {
  for (int64_t i = 1; i < taps->to * taps->width; i++) {
    if (i % taps->width == 0 || taps->positions[i] != taps->positions[i - 1]) continue;
    taps->weights[i] += taps->weights[i - 1];
    taps->weights[i - 1] = 0;
  }
}

// Bytes are filtered in fixed point, with as many bits as let the greatest weight fit in int16.
static const Node *taps_apply_to_bytes(Call *call, Taps *taps, const Node *x, size_t axis) {
  enum { MAX_BITS = 22 };
  Graph *graph = call->graph;
  taps_merge(taps);
  double greatest = 0;
  for (int64_t i = 0; i < taps->to * taps->width; i++) greatest = fmax(greatest, taps->weights[i]);
  int bits = 0;
  while (bits < MAX_BITS && round(ldexp(greatest, bits + 1)) <= INT16_MAX) bits++;
  for (int64_t i = 0; i < taps->to * taps->width; i++)
    taps->weights[i] = round(ldexp(taps->weights[i], bits));
  x = taps_apply(call, taps, graph_cast(graph, x, DTYPE_I32), axis);
  return FORMULA(call, "min(relu(shift_right($0 + shift_left(1, $1 - 1), $1)), 255)", x,
                 graph_integer(graph, DTYPE_I32, bits));
}

// ---- Adaptive pooling

// A window that is short of the widest repeats its last position, with no weight.
static Taps adaptive_taps(Graph *graph, Size from, Size to) {
  Taps taps = {size_require_static(graph, from, "its input's size"), to, .is_ragged = true};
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
      x = taps_apply(call, &taps, x, axis);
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
  bool is_direct;   // See uses_direct_kernel.
  DType precision;  // Of PyTorch's arithmetic on positions.
  DType weight_dtype;
  double scale;  // Input positions for each of the result's.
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

// Where the centre of result `i` lies in the input.
static double source_of(Sampling sampling, int64_t i) {
  double source = sampling.aligns_corners ? sampling.scale * (double)i
                                          : sampling.scale * ((double)i + 0.5) - 0.5;
  return dtype_round(sampling.precision, source);
}

static void nearest_taps(Graph *graph, Taps *taps, Sampling sampling) {
  taps_allocate(graph, taps, 1);
  double shift = sampling.filter == SAMPLE_NEAREST_EXACT ? 0.5 : 0;
  for (int64_t i = 0; i < taps->to; i++) {
    double source = shift != 0 && !sampling.is_direct ? source_of(sampling, i) + shift
                                                      : ((double)i + shift) * sampling.scale;
    taps_set(taps, i, 0, whole((float)source), 1);
  }
}

static void smooth_taps(Graph *graph, Taps *taps, Sampling sampling) {
  taps_allocate(graph, taps, sampling.filter == SAMPLE_LINEAR ? 2 : 4);
  for (int64_t i = 0; i < taps->to; i++) {
    double centre = source_of(sampling, i);
    if (sampling.filter == SAMPLE_LINEAR) centre = fmax(centre, 0);
    centre = floor(centre) + dtype_round(sampling.weight_dtype, centre - floor(centre));
    int64_t first = whole(floor(centre)) + 1 - taps->width / 2;
    for (int64_t k = 0; k < taps->width; k++)
      taps_set(taps, i, k, first + k,
               filter_weight(sampling.filter, (double)(first + k) - centre, -0.75));
  }
}

// When shrinking, the filter widens to match; and taps outside the input are left out.
static void antialiased_taps(Graph *graph, Taps *taps, Sampling sampling) {
  double stretch = fmax(sampling.scale, 1),
         support = stretch * (sampling.filter == SAMPLE_LINEAR ? 1 : 2);
  taps->is_ragged = true;
  taps_allocate(graph, taps, 2 * whole(ceil(support)) + 1);
  for (int64_t i = 0; i < taps->to; i++) {
    double centre = dtype_round(sampling.precision, sampling.scale * ((double)i + 0.5)), total = 0;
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

// PyTorch has two kernels, which round differently. The direct one takes small images, and many
// channels that come last in memory. Where a size stays or doubles, its nearest neighbour passes
// over the scale factor.
static bool uses_direct_kernel(Call *call, const Node *x, const int64_t *sizes) {
  enum { SMALL_IMAGE = 128, FEW_CHANNELS = 3 };
  if (x->shape.rank == 4 && sizes[2] + sizes[3] <= SMALL_IMAGE) return true;
  return x->shape.rank > 3 && dim(x, 1) > FEW_CHANNELS && tensor_is_channels_last(arg_first(call));
}

// Whether each position is only repeated, which needs no table and so no static size.
static bool only_repeats(Call *call, double factor) {
  return call->op->variant < SAMPLE_LINEAR && !arg(call, "output_size") && factor >= 1 &&
         factor == floor(factor) && (float)(1 / factor) * factor >= 1;
}

static const Node *resize_axis(Call *call, const Node *x, size_t axis, const int64_t *sizes) {
  Graph *graph = call->graph;
  DType dtype = call->result_dtype;
  Taps taps = {size_require_static(graph, x->shape.dims[axis], "its input's size"), sizes[axis]};
  Sampling sampling = {call->op->variant & ~SAMPLE_ANTIALIASED,
                       arg_int(call, "align_corners", false)};
  bool is_nearest = sampling.filter < SAMPLE_LINEAR,
       is_antialiased = call->op->variant & SAMPLE_ANTIALIASED;
  sampling.is_direct = call->op->variant <= SAMPLE_LINEAR && uses_direct_kernel(call, x, sizes);
  bool is_bytes = dtype == DTYPE_U8 && !is_nearest;
  bool is_double = is_bytes || (dtype == DTYPE_F64 && !(is_nearest && sampling.is_direct));
  sampling.precision = is_double ? DTYPE_F64 : DTYPE_F32;
  sampling.weight_dtype = is_nearest || is_bytes || sampling.is_direct ? sampling.precision : dtype;

  double factor = scale_factor(call, axis - 2, x->shape.rank - 2);
  if (sampling.is_direct && sampling.filter == SAMPLE_NEAREST &&
      (taps.to == taps.from || taps.to == 2 * taps.from))
    factor = 0;
  sampling.scale = factor > 0 ? 1 / factor : (double)taps.from / (double)taps.to;
  if (sampling.aligns_corners)
    sampling.scale = taps.to > 1 ? (double)(taps.from - 1) / (double)(taps.to - 1) : 0;
  sampling.scale = dtype_round(sampling.precision, sampling.scale);

  bool ignores_scale = is_bytes || is_antialiased || sampling.filter == SAMPLE_LINEAR;
  if (taps.to == taps.from && (ignores_scale || sampling.scale == 1)) return x;
  (is_nearest       ? nearest_taps
   : is_antialiased ? antialiased_taps
                    : smooth_taps)(graph, &taps, sampling);
  if (is_bytes) return taps_apply_to_bytes(call, &taps, x, axis);
  for (int64_t i = 0; i < taps.to * taps.width; i++)
    taps.weights[i] = dtype_round(sampling.weight_dtype, taps.weights[i]);
  return taps_apply(call, &taps, x, axis);
}

const Node *aten_upsample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  size_t rank = x->shape.rank;
  if (call->op->variant >= SAMPLE_LINEAR && !dtype_info(x->dtype)->is_float && x->dtype != DTYPE_U8)
    return graph_fail(graph, "it is supported only on floats and uint8");
  int64_t sizes[MAX_RANK] = {0};
  for (size_t axis = 2; axis < rank; axis++) {
    double scaled = (double)x->shape.dims[axis] * scale_factor(call, axis - 2, rank - 2);
    sizes[axis] = arg_int_at(call, "output_size", axis - 2,
                             size_is_static(x->shape.dims[axis]) ? whole(scaled) : INT32_MAX);
  }
  for (size_t axis = rank; axis-- > 2 && !graph->error;) {
    double factor = scale_factor(call, axis - 2, rank - 2);
    x = only_repeats(call, factor) ? graph_repeat(graph, x, axis, whole(factor), true)
                                   : resize_axis(call, x, axis, sizes);
  }
  return x;
}
