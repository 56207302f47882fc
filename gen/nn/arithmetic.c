#include "gen/nn/arithmetic.h"

#include <math.h>

static const Node *whole_power(Graph *graph, const Node *x, int exponent) {
  if (exponent == 1) return x;
  const Node *root = whole_power(graph, x, exponent / 2);
  return COMPUTE(graph, exponent % 2 ? "$0 * $0 * $1" : "$0 * $0", root, x);
}

const Node *graph_simple_power(Graph *graph, const Node *x, double exponent) {
  enum { MAX_UNROLLED = 8 };
  if (fabs(exponent) == 0.5) return COMPUTE(graph, exponent > 0 ? "sqrt($0)" : "rsqrt($0)", x);
  if (exponent != floor(exponent) || exponent == 0 || fabs(exponent) > MAX_UNROLLED ||
      (exponent < 0 && !dtype_info(x->dtype)->is_float))
    return NULL;
  const Node *power = whole_power(graph, x, (int)fabs(exponent));
  return exponent > 0 ? power : COMPUTE(graph, "1 / $0", power);
}

// Integers are squared and multiplied, once for each bit of the exponent, and wrap as in PyTorch.
const Node *graph_power(Graph *graph, const Node *base, const Node *exponent) {
  if (dtype_info(base->dtype)->is_float) return graph_binary(graph, SCALAR_POW, base, exponent);
  const Node *power = graph_scalar(graph, base->dtype, 1), *square = base, *bits = exponent;
  for (size_t i = 0; i < 8 * dtype_info(exponent->dtype)->size_bytes; i++) {
    power = COMPUTE(graph, "where(($0 & 1) == 1, $1 * $2, $1)", bits, power, square);
    square = COMPUTE(graph, "$0 * $0", square);
    bits = COMPUTE(graph, "shift_right($0, 1)", bits);
  }
  return COMPUTE(graph, "where($1 < 0 & abs($2) != 1, 0, $0)", power, exponent, base);
}

const Node *graph_shift(Graph *graph, Scalar direction, const Node *x, const Node *amount) {
  const Node *width = graph_integer(graph, x->dtype, 8 * (int64_t)dtype_info(x->dtype)->size_bytes);
  const Node *fits = COMPUTE(graph, "$0 >= 0 & $0 < $1", amount, width);
  return COMPUTE(graph,
                 direction == SCALAR_SHIFT_LEFT
                     ? "where($2, shift_left($0, $1), 0)"
                     : "where($2, shift_right($0, $1), where($0 < 0, $0 | !$0, 0))",
                 x, COMPUTE(graph, "where($1, $0, 0)", amount, fits), fits);
}
