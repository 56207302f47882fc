#include "gen/models/quantize.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "gen/nn/tensors.h"

enum { BLOCK = 32 };

const char *const quantization_names[] = {"none", "q8", "q4", "int8", NULL};

Error *quantize_lay_out(Quantization quantization, int64_t rows, int64_t columns,
                        QuantizedLayout *out_layout) {
  if (quantization == QUANTIZATION_INT8) {
    *out_layout = (QuantizedLayout){
        {DTYPE_I8, SHAPE(rows, columns)}, {DTYPE_I32, SHAPE(rows)}, (size_t)columns};
    return NULL;
  }
  if (columns % BLOCK)
    return error_new(ERROR_INPUT, "%s needs rows that are a multiple of %d long, not %" PRId64,
                     quantization_names[quantization], BLOCK, columns);
  int64_t blocks = columns / BLOCK;
  Tensor values = quantization == QUANTIZATION_Q8
                      ? (Tensor){DTYPE_I8, SHAPE(rows, blocks, BLOCK)}
                      : (Tensor){DTYPE_I32, SHAPE(rows, blocks, BLOCK / NIBBLES_PER_I32)};
  *out_layout = (QuantizedLayout){values, {DTYPE_F16, SHAPE(rows, blocks)}, BLOCK};
  return NULL;
}

// ---- Quantizing

// The first element of the greatest magnitude, or NaN if there is one.
static double find_peak(const double *elements, size_t length) {
  double peak = elements[0];
  for (size_t i = 1; i < length; i++)
    if (fabs(elements[i]) > fabs(peak) || isnan(elements[i])) peak = elements[i];
  return peak;
}

static bool quantize_fixed_point(const double *elements, size_t length, int8_t *values,
                                 int32_t *out_scale) {
  double peak = fabs(find_peak(elements, length));
  if (!(peak < 0x1p16)) return false;
  double scale = fmax(1, ceil(peak * 0x1p15 / 127));
  for (size_t i = 0; i < length; i++) values[i] = (int8_t)rint(elements[i] * 0x1p15 / scale);
  *out_scale = (int32_t)scale;
  return true;
}

// Each step is in f32, as in ggml, since its rounding decides some of the values.
static bool quantize_block(Quantization quantization, const double *elements, size_t block,
                           void *values, void *scales) {
  // Nibbles stand for -8 to 7, so the peak becomes -8 whatever its sign.
  float peak = (float)find_peak(elements, BLOCK);
  float scale = quantization == QUANTIZATION_Q4 ? peak / -8 : fabsf(peak) / 127;
  if (!isfinite(dtype_round(DTYPE_F16, scale))) return false;
  dtype_store_f64(DTYPE_F16, scales, block, scale);
  float inverse = isfinite(1 / scale) ? 1 / scale : 0;
  for (size_t i = 0, place = block * BLOCK; i < BLOCK; i++, place++) {
    float steps = (float)elements[i] * inverse;
    if (quantization == QUANTIZATION_Q8)
      ((int8_t *)values)[place] = (int8_t)roundf(steps);
    else
      ((uint32_t *)values)[place / NIBBLES_PER_I32] |= MIN((uint32_t)(steps + 8.5f), 15u)
                                                       << 4 * (place % NIBBLES_PER_I32);
  }
  return true;
}

bool quantize_line(Quantization quantization, const double *elements, size_t length, size_t line,
                   void *values, void *scales) {
  if (quantization != QUANTIZATION_INT8)
    return quantize_block(quantization, elements, line, values, scales);
  return quantize_fixed_point(elements, length, (int8_t *)values + line * length,
                              (int32_t *)scales + line);
}

// ---- In a graph

// The values have `leading` dimensions before those that make up a row.
static const Node *expand(Graph *graph, Matrix matrix, size_t leading, DType dtype) {
  const Node *x = matrix.values;
  if (matrix.scales) {
    x = graph_dequantize(graph, x, matrix.scales);
    x = graph_flatten(graph, x, leading, x->shape.rank);
  }
  return graph_cast(graph, x, dtype);
}

const Node *matrix_expand(Graph *graph, Matrix matrix, DType dtype) {
  return expand(graph, matrix, 1, dtype);
}

const Node *matrix_rows(Graph *graph, Matrix matrix, const Node *ids, DType dtype) {
  matrix.values = graph_take(graph, matrix.values, 0, ids);
  if (matrix.scales) matrix.scales = graph_take(graph, matrix.scales, 0, ids);
  return expand(graph, matrix, ids->shape.rank, dtype);
}
