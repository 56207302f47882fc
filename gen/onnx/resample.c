// Resizing, and sampling at a grid of points.
#include <math.h>

#include "gen/nn/grid.h"
#include "gen/nn/resize.h"
#include "gen/onnx/operators.h"

#define COORDINATES                                                              \
  "half_pixel half_pixel_symmetric pytorch_half_pixel asymmetric align_corners " \
  "tf_half_pixel_for_nn "                                                        \
  "tf_crop_and_resize"
typedef enum {
  HALF_PIXEL,
  HALF_PIXEL_SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ASYMMETRIC,
  ALIGN_CORNERS,
  TF_HALF_PIXEL,
  CROP,
} Coordinates;

#define ROUNDINGS "round_prefer_floor round_prefer_ceil floor ceil"
// BY_SCALE is for the opsets before 11, which round up when they shrink and down otherwise.
typedef enum { HALF_DOWN, HALF_UP, DOWN, UP, BY_SCALE } Rounding;

typedef struct {
  Coordinates coordinates;
  Rounding rounding;
  Interpolation interpolation;
  bool is_antialiased;
  double outside;  // What lies beyond the input, when cropping.
} Resizing;

// The scale is kept as a ratio, so that a position which should be whole is exactly so.
typedef struct {
  size_t axis;
  Size from, to;
  double numerator, denominator;
  double start, end;  // Of the crop, from 0 to 1.
} ResizedAxis;

static double position_of(Coordinates coordinates, const ResizedAxis *axis, double i) {
  double from = (double)axis->from, to = (double)axis->to;
  double centre = (i + 0.5) * axis->denominator / axis->numerator;
  switch (coordinates) {
    case HALF_PIXEL: return centre - 0.5;
    case HALF_PIXEL_SYMMETRIC:
      return centre - 0.5 + (from - to * axis->denominator / axis->numerator) / 2;
    case PYTORCH_HALF_PIXEL: return to > 1 ? centre - 0.5 : 0;
    case ASYMMETRIC: return i * axis->denominator / axis->numerator;
    case ALIGN_CORNERS: return to > 1 ? i * (from - 1) / (to - 1) : 0;
    case TF_HALF_PIXEL: return centre;
    default: {
      double span = (axis->end - axis->start) * (from - 1);
      return axis->start * (from - 1) + (to > 1 ? i * span / (to - 1) : span / 2);
    }
  }
}

static double round_position(Rounding rounding, double position) {
  switch (rounding) {
    case HALF_DOWN: return ceil(position - 0.5);
    case HALF_UP: return floor(position + 0.5);
    case DOWN: return floor(position);
    default: return ceil(position);
  }
}

// Whether each element is only repeated, which needs no table and so no static size.
static bool only_repeats(const Resizing *resizing, double scale) {
  if (scale == 1) return resizing->coordinates <= ALIGN_CORNERS;
  if (resizing->interpolation.filter != SAMPLE_NEAREST || scale != floor(scale)) return false;
  return resizing->coordinates == ASYMMETRIC
             ? resizing->rounding == DOWN
             : resizing->coordinates < ASYMMETRIC && resizing->rounding <= HALF_UP;
}

static const Node *resize_axis(Graph *graph, const Node *x, Resizing resizing, ResizedAxis axis) {
  double scale = axis.numerator / axis.denominator;
  if (resizing.rounding == BY_SCALE) resizing.rounding = scale < 1 ? UP : DOWN;
  if (only_repeats(&resizing, scale))
    return graph_repeat(graph, x, axis.axis, resize_truncate(scale), true);
  int64_t from = size_require_static(graph, axis.from, "its input's size");
  int64_t to = size_require_static(graph, axis.to, "its output's size");
  if (to == 0) return graph_narrow(graph, x, axis.axis, 0, 0);
  double *positions = graph_table(graph, (size_t)to, 2 * sizeof *positions);
  if (!positions) return x;
  double *inside = positions + to;
  for (int64_t i = 0; i < to; i++) {
    double position = position_of(resizing.coordinates, &axis, (double)i);
    inside[i] = position >= 0 && position <= (double)(from - 1);
    positions[i] = resizing.interpolation.filter == SAMPLE_NEAREST
                       ? round_position(resizing.rounding, position)
                       : position;
  }
  resizing.interpolation.stretch = resizing.is_antialiased ? fmax(1 / scale, 1) : 1;
  x = graph_interpolate(graph, x, axis.axis, positions, to, resizing.interpolation);
  if (resizing.coordinates != CROP) return x;
  const Node *mask = graph_constant_of(graph, DTYPE_BOOL, SHAPE(to), inside);
  const Node *outside = graph_scalar(graph, x->dtype, resizing.outside);
  return graph_select(graph, graph_place(graph, mask, x->shape, axis.axis), x, outside);
}

static Resizing read_resizing(Call *call) {
  static const SampleFilter filters[] = {SAMPLE_NEAREST, SAMPLE_LINEAR, SAMPLE_CUBIC};
  SampleFilter filter = filters[attribute_choice(call, "mode", "nearest linear cubic")];
  if (call->opset < 11) return (Resizing){ASYMMETRIC, BY_SCALE, {filter}};
  return (Resizing){
      (Coordinates)attribute_choice(call, "coordinate_transformation_mode", COORDINATES),
      (Rounding)attribute_choice(call, "nearest_mode", ROUNDINGS),
      {filter, attribute_real(call, "cubic_coeff_a", -0.75),
       .excludes_outside = attribute_int(call, "exclude_outside", false)},
      attribute_int(call, "antialias", false),
      attribute_real(call, "extrapolation_value", 0)};
}

static RealList read_scales(Call *call) {
  const AttributeProto *given = attribute_find(call, "scales", ATTRIBUTE_FLOATS);
  if (!given) return input_reals(call, call->opset < 11 ? 1 : 2);
  double *items = graph_table(call->graph, given->n_floats, sizeof *items);
  for (size_t i = 0; items && i < given->n_floats; i++) items[i] = given->floats[i];
  return (RealList){items, items ? given->n_floats : 0};
}

// The size is rounded down from a product in f32, as runtimes do, so that 10 times 0.7f is 7.
static void set_scale(Graph *graph, ResizedAxis *axis, double scale) {
  if (!(scale > 0 && scale <= INT32_MAX)) graph_fail(graph, "a scale is %g", scale);
  axis->numerator = scale;
  axis->to = size_is_static(axis->from) ? resize_truncate((float)(scale * (double)axis->from))
                                        : axis->from;
}

static void set_size(Graph *graph, ResizedAxis *axis, Size size) {
  Size times = axis->from == 0 ? 1 : size_divide(graph, size, axis->from);
  axis->to = size;
  if (size_is_static(times) && times > 0 && size_multiply(graph, times, axis->from) == size) {
    axis->numerator = (double)times;
    return;
  }
  axis->numerator = (double)size_require_static(graph, size, "its output's size");
  axis->denominator = (double)size_require_static(graph, axis->from, "its input's size");
  if (size < 1) graph_fail(graph, "its output is empty");
}

// Gives all the axes the least or the greatest of their scales.
static void keep_aspect_ratio(Graph *graph, ResizedAxis *axes, size_t count, bool takes_greatest) {
  ResizedAxis chosen = axes[0];
  for (size_t i = 1; i < count; i++)
    if ((axes[i].numerator * chosen.denominator > chosen.numerator * axes[i].denominator) ==
        takes_greatest)
      chosen = axes[i];
  for (ResizedAxis *axis = axes; axis < axes + count; axis++) {
    double from = (double)size_require_static(graph, axis->from, "its input's size");
    axis->numerator = chosen.numerator;
    axis->denominator = chosen.denominator;
    axis->to = resize_truncate(from * chosen.numerator / chosen.denominator + 0.5);
  }
}

const Node *onnx_resize(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, 1, MAX_RANK));
  Resizing resizing = read_resizing(call);
  RealList scales = read_scales(call),
           crop = resizing.coordinates == CROP ? input_reals(call, 1) : (RealList){0};
  SizeList sizes = input_sizes(call, 3), listed = attribute_ints(call, "axes");
  size_t count = listed.count ?: x->shape.rank;
  input_value(call, 1);
  resolve_axes(call, listed, x->shape.rank);
  if (graph->error || (sizes.count ?: scales.count) != count ||
      (crop.count && crop.count != 2 * count))
    return graph_fail(graph, "its scales, sizes or region do not fit its axes");
  if (resizing.interpolation.filter != SAMPLE_NEAREST && !dtype_info(x->dtype)->is_float)
    return graph_fail(graph, "tank resizes integers only in the mode nearest");

  ResizedAxis axes[MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    size_t axis = listed.count ? resolve_axis(call, listed.items[i], x->shape.rank) : i;
    axes[i] = (ResizedAxis){axis, x->shape.dims[axis], .denominator = 1,
                            .start = crop.count ? crop.items[i] : 0,
                            .end = crop.count ? crop.items[count + i] : 1};
    if (sizes.count)
      set_size(graph, &axes[i], sizes.items[i]);
    else
      set_scale(graph, &axes[i], scales.items[i]);
  }
  int policy = attribute_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  if (policy && sizes.count) keep_aspect_ratio(graph, axes, count, policy == 2);
  for (size_t i = count; i-- > 0 && !graph->error;) x = resize_axis(graph, x, resizing, axes[i]);
  return x;
}

// ---- Grids

const Node *onnx_grid_sample(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, 4, 5));
  const Node *grid =
      graph_cast(graph, input_of_rank(call, 1, x->shape.rank, x->shape.rank), x->dtype);
  GridSampling options = {
      (GridMode)attribute_choice(
          call, "mode", call->opset < 20 ? "bilinear nearest bicubic" : "linear nearest cubic"),
      (GridOutside)attribute_choice(call, "padding_mode", "zeros border reflection"),
      attribute_int(call, "align_corners", false), x->dtype};
  if (!dtype_info(x->dtype)->is_float) return graph_fail(graph, "tank supports it only on floats");
  return graph->error ? x : graph_grid_sample(graph, x, grid, options);
}

const Node *onnx_affine_grid(Call *call) {
  Graph *graph = call->graph;
  const Node *theta = graph_widen(graph, input_of_rank(call, 0, 3, 3));
  Shape size = input_shape(call, 1), points = shape_splice(graph, &size, 0, 2, (Shape){0});
  if (points.rank < 2 || points.rank > MAX_SPATIAL || dim(theta, 1) != (Size)points.rank)
    return graph_fail(graph, "its size does not fit its matrices");
  return graph_affine_grid(graph, theta, points, attribute_int(call, "align_corners", false),
                           theta->dtype);
}
