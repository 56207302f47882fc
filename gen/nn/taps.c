#include "gen/nn/taps.h"

#include <math.h>

#include "gen/nn/formula.h"

enum { MAX_TABLE = 1 << 22 };

void taps_allocate(Graph *graph, Taps *taps, int64_t width) {
  if (taps->from < 1 || taps->from > INT32_MAX || taps->to < 1 || width < 1 ||
      width > MAX_TABLE / taps->to)
    graph_fail(graph, "its sizes are empty or too large");
  size_t count = graph->error ? 0 : (size_t)(taps->to * width);
  taps->positions = graph_table(graph, count, sizeof(int64_t));
  taps->weights = graph_table(graph, count, sizeof(double));
  taps->width = width;
  if (graph->error) taps->to = taps->width = 0;
}

void taps_set(Taps *taps, int64_t result, int64_t tap, int64_t position, double weight) {
  position = position < 0 ? 0 : position < taps->from ? position : taps->from - 1;
  taps->positions[result * taps->width + tap] = position;
  taps->weights[result * taps->width + tap] = weight;
}

const Node *taps_take(Graph *graph, const Taps *taps, const Node *x, size_t axis) {
  Tensor positions = {DTYPE_I64, SHAPE(taps->to, taps->width), taps->positions};
  return graph_take(graph, x, axis, graph_constant(graph, positions));
}

static const Node *taps_weights(Graph *graph, const Taps *taps, const Node *taken, size_t axis) {
  const Node *weights =
      graph_constant_of(graph, taken->dtype, SHAPE(taps->to, taps->width), taps->weights);
  return graph_place(graph, weights, taken->shape, axis);
}

const Node *taps_apply(Graph *graph, const Taps *taps, const Node *x, size_t axis) {
  x = taps_take(graph, taps, x, axis);
  if (taps->width == 1) return graph_pick(graph, x, axis + 1, 0);
  x = COMPUTE(graph, taps->is_ragged ? "where($1 == 0, 0, $0 * $1)" : "$0 * $1", x,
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

// The weights get as many bits as let the greatest fit in an i16.
const Node *taps_apply_to_bytes(Graph *graph, Taps *taps, const Node *x, size_t axis) {
  enum { MAX_BITS = 22 };
  taps_merge(taps);
  double greatest = 0;
  for (int64_t i = 0; i < taps->to * taps->width; i++) greatest = fmax(greatest, taps->weights[i]);
  int bits = 0;
  while (bits < MAX_BITS && round(ldexp(greatest, bits + 1)) <= INT16_MAX) bits++;
  for (int64_t i = 0; i < taps->to * taps->width; i++)
    taps->weights[i] = round(ldexp(taps->weights[i], bits));
  x = taps_apply(graph, taps, graph_cast(graph, x, DTYPE_I32), axis);
  return COMPUTE(graph, "min(relu(shift_right($0 + shift_left(1, $1 - 1), $1)), 255)", x,
                 graph_integer(graph, DTYPE_I32, bits));
}
