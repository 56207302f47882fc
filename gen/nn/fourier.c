#include "gen/nn/fourier.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/products.h"
#include "tank/base/portable_math.h"

enum { MAX_LENGTH = 4096 };

// Exactly 0 at a quarter turn, so that a result that must be real has no imaginary part.
static double cosine_of_turn(int64_t numerator, int64_t denominator) {
  if (4 * numerator % denominator == 0 && 4 * numerator / denominator % 2) return 0;
  return portable_cos(2 * M_PI * (double)numerator / (double)denominator);
}

// The transform's matrix, of `shape`: [results, terms].
static Complex roots_of_unity(Graph *graph, const Transform *transform, DType dtype, Shape shape) {
  int64_t n = transform->length;
  double parts[2][MAX_LENGTH];
  for (int64_t k = 0; k < n; k++) {
    parts[0][k] = transform->scale * cosine_of_turn(k, n);
    parts[1][k] = transform->scale * transform->sign * cosine_of_turn(4 * k - n, 4 * n);
  }
  const Node *terms = graph_positions(graph, shape, 1), *length = graph_size(graph, n);
  const Node *powers =
      COMPUTE(graph, "$0 * $1 % $2", graph_positions(graph, shape, 0), terms, length);
  const Node *roots[2];
  for (size_t i = 0; i < 2; i++) {
    roots[i] = graph_take(graph, graph_constant_of(graph, dtype, SHAPE(n), parts[i]), 0, powers);
    // Each term of a half signal also counts for its mirror image, if that is another term.
    if (transform->takes_half)
      roots[i] = COMPUTE(graph, "where(2 * $1 % $2 == 0, $0, 2 * $0)", roots[i], terms, length);
  }
  return (Complex){roots[0], roots[1]};
}

// Cuts or pads the axis to fit.
static const Node *multiply_along(Graph *graph, const Node *x, size_t axis, const Node *matrix) {
  size_t last = x->shape.rank - 1;
  x = graph_pad_axis(graph, x, axis, 0, size_subtract(graph, dim(matrix, 1), dim(x, (int64_t)axis)),
                     0);
  return graph_move_axis(
      graph, graph_linear(graph, graph_move_axis(graph, x, axis, last), matrix, NULL), last, axis);
}

Complex graph_fourier(Graph *graph, Complex z, Transform transform) {
  int64_t n = transform.length, half = n / 2 + 1;
  if (n < 1 || n > MAX_LENGTH) graph_fail(graph, "its length must be between 1 and %d", MAX_LENGTH);
  if (graph->error) return z;
  Complex roots =
      roots_of_unity(graph, &transform, z.real->dtype,
                     SHAPE(transform.gives_half ? half : n, transform.takes_half ? half : n));
  Complex y = {multiply_along(graph, z.real, transform.axis, roots.real),
               multiply_along(graph, z.real, transform.axis, roots.imaginary)};
  if (!z.imaginary) return y;
  return (Complex){COMPUTE(graph, "$0 - $1", y.real,
                           multiply_along(graph, z.imaginary, transform.axis, roots.imaginary)),
                   COMPUTE(graph, "$0 + $1", y.imaginary,
                           multiply_along(graph, z.imaginary, transform.axis, roots.real))};
}

Complex graph_short_time_fourier(Graph *graph, Complex z, const Node *window, int64_t hop,
                                 Transform transform) {
  size_t axis = transform.axis;
  Window frames = {transform.length, hop, 1};
  frames.count = size_divide(graph, size_add(graph, dim(z.real, -1), hop - frames.size), hop);
  const Node **parts[] = {&z.real, &z.imaginary};
  for (size_t i = 0; i < 2 && *parts[i]; i++) {
    const Node *framed =
        COMPUTE(graph, "$0 * $1", graph_window(graph, *parts[i], axis, &frames, 1), window);
    *parts[i] = graph_swap_axes(graph, framed, axis, axis + 1);
  }
  return graph_fourier(graph, z, transform);
}
