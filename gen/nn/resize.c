#include "gen/nn/resize.h"

#include <math.h>

#include "gen/nn/taps.h"

// Keys's cubic, whose `slope` at 1 is -0.75 in PyTorch and -0.5 in its antialiasing.
static double filter_weight(SampleFilter filter, double distance, double slope) {
  double d = fabs(distance);
  if (filter == SAMPLE_LINEAR) return fmax(1 - d, 0);
  if (d < 1) return ((slope + 2) * d - (slope + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * slope : 0;
}

int64_t resize_truncate(double x) {
  return dtype_load_i64(DTYPE_F64, &(double){fmin(fmax(x, -INT32_MAX), INT32_MAX)}, 0);
}

// Where the centre of result `i` lies in the input.
static double source_of(Sampling sampling, double scale, int64_t i) {
  double source = sampling.aligns_corners ? scale * (double)i : scale * ((double)i + 0.5) - 0.5;
  return dtype_round(sampling.precision, source);
}

static void nearest_taps(Graph *graph, Taps *taps, Sampling sampling, double scale) {
  taps_allocate(graph, taps, 1);
  double shift = sampling.filter == SAMPLE_NEAREST_EXACT ? 0.5 : 0;
  for (int64_t i = 0; i < taps->to; i++) {
    double source = shift != 0 && sampling.rounds_centre ? source_of(sampling, scale, i) + shift
                                                         : ((double)i + shift) * scale;
    taps_set(taps, i, 0, resize_truncate((float)source), 1);
  }
}

static void smooth_taps(Graph *graph, Taps *taps, Sampling sampling, double scale) {
  taps_allocate(graph, taps, sampling.filter == SAMPLE_LINEAR ? 2 : 4);
  for (int64_t i = 0; i < taps->to; i++) {
    double centre = source_of(sampling, scale, i);
    if (sampling.filter == SAMPLE_LINEAR) {
      centre = fmax(centre, 0);
      centre = floor(centre) + dtype_round(sampling.weight_dtype, centre - floor(centre));
    }
    int64_t first = resize_truncate(floor(centre)) + 1 - taps->width / 2;
    for (int64_t k = 0; k < taps->width; k++)
      taps_set(taps, i, k, first + k,
               filter_weight(sampling.filter, (double)(first + k) - centre, -0.75));
  }
}

// When shrinking, the filter widens to match; and taps outside the input are left out.
static void antialiased_taps(Graph *graph, Taps *taps, Sampling sampling, double scale) {
  double stretch = fmax(scale, 1), support = stretch * (sampling.filter == SAMPLE_LINEAR ? 1 : 2);
  taps->is_ragged = true;
  taps_allocate(graph, taps, 2 * resize_truncate(ceil(support)) + 1);
  for (int64_t i = 0; i < taps->to; i++) {
    double centre = dtype_round(sampling.precision, scale * ((double)i + 0.5)), total = 0;
    int64_t first = resize_truncate(fmax(centre - support + 0.5, 0));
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

const Node *graph_resize(Graph *graph, const Node *x, size_t axis, int64_t size, double factor,
                         Sampling sampling) {
  Taps taps = {size_require_static(graph, dim(x, (int64_t)axis), "its input's size"), size};
  double scale = factor > 0 ? 1 / factor : (double)taps.from / (double)taps.to;
  if (sampling.aligns_corners)
    scale = taps.to > 1 ? (double)(taps.from - 1) / (double)(taps.to - 1) : 0;
  scale = dtype_round(sampling.precision, scale);

  bool ignores_scale =
      sampling.is_bytes || sampling.is_antialiased || sampling.filter == SAMPLE_LINEAR;
  if (taps.to == taps.from && (ignores_scale || scale == 1)) return x;
  (sampling.filter < SAMPLE_LINEAR ? nearest_taps
   : sampling.is_antialiased       ? antialiased_taps
                                   : smooth_taps)(graph, &taps, sampling, scale);
  if (sampling.is_bytes) return taps_apply_to_bytes(graph, &taps, x, axis);
  for (int64_t i = 0; i < taps.to * taps.width; i++)
    taps.weights[i] = dtype_round(sampling.weight_dtype, taps.weights[i]);
  return taps_apply(graph, &taps, x, axis);
}

const Node *graph_interpolate(Graph *graph, const Node *x, size_t axis, const double *positions,
                              int64_t count, Interpolation interpolation) {
  Taps taps = {size_require_static(graph, dim(x, (int64_t)axis), "its input's size"), count,
               .is_ragged = true};
  SampleFilter filter = interpolation.filter;
  int64_t reach = resize_truncate(ceil(interpolation.stretch * (filter == SAMPLE_LINEAR ? 1 : 2)));
  taps_allocate(graph, &taps, filter == SAMPLE_NEAREST ? 1 : 2 * reach);
  for (int64_t i = 0; i < taps.to; i++) {
    int64_t first = resize_truncate(floor(positions[i])) - (taps.width - 1) / 2;
    double *weights = taps.weights + i * taps.width, total = 0;
    for (int64_t k = 0, at = first; k < taps.width; k++, at++) {
      bool is_left_out = interpolation.excludes_outside && (at < 0 || at >= taps.from);
      double distance = ((double)at - positions[i]) / interpolation.stretch;
      taps_set(&taps, i, k, at,
               is_left_out ? 0 : filter_weight(filter, distance, interpolation.slope));
      total += weights[k];
    }
    for (int64_t k = 0; total != 0 && k < taps.width; k++) weights[k] /= total;
  }
  return taps_apply(graph, &taps, x, axis);
}
