#include "gen/nn/special.h"

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"

static const Node *number(Graph *graph, double value) {
  return graph_scalar(graph, DTYPE_F32, value);
}

// ---- Gamma. A small argument is first raised by 4, to where Stirling's series is short.

const Node *graph_log_gamma(Graph *graph, const Node *x) {
  const Node *right = COMPUTE(
      graph,
      "x := where($0 < 0, 1 - $0, $0); z := where(x < 4, x + 4, x); w := 1 / (z * z); "
      "tail := (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z; "
      "steps := where(x < 4, log(x) + log((x + 1) * (x + 2) * (x + 3)), 0); "
      "where(x == 1 | x == 2, 0, (z - 0.5) * (log(z) - 1) + 0.41893853320467274 + tail - steps)",
      x);
  return COMPUTE(graph,
                 "left := log(pi) - log(abs(sin(pi * ($0 - round($0))))) - $1; "
                 "where($0 <= 0 & $0 == floor($0), inf, where($0 < 0, left, $1))",
                 x, right);
}

static const Node *digamma(Graph *graph, const Node *x) {
  return COMPUTE(
      graph,
      "x := where($0 < 0, 1 - $0, $0); z := x + 4; w := 1 / (z * z); "
      "tail := w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240))); "
      "right := log(z) - 0.5 / z - tail - 1 / (x + 3) - 1 / (x + 2) - 1 / (x + 1) - 1 / x; "
      "angle := pi * ($0 - round($0)); "
      "where($0 < 0, where(angle == 0, nan, right - pi * cos(angle) / sin(angle)), right)",
      x);
}

// The sum of (q + k)^-s over k from 0, for a positive q, by Euler and Maclaurin's formula. The
// first terms lie along an axis, since a driver is slow to compile many powers.
static const Node *hurwitz_zeta(Graph *graph, const Node *s, const Node *q) {
  enum { STEPS = 6 };
  const Node *terms = COMPUTE(graph, "pow($1 + $2, -$0)", graph_unsqueeze(graph, s, s->shape.rank),
                              graph_unsqueeze(graph, q, q->shape.rank),
                              graph_cast(graph, graph_iota(graph, STEPS), DTYPE_F32));
  return COMPUTE(
      graph,
      "s := min($0, 100); z := $1 + $2; w := 1 / (z * z); "
      "fourth := 1 / 30240 - (s + 5) * (s + 6) * w / 1209600; "
      "second := 1 / 12 - (s + 1) * (s + 2) * w * (1 / 720 - (s + 3) * (s + 4) * w * fourth); "
      "$3 + exp((1 - s) * log(z)) * (1 / (s - 1) + 0.5 / z + s * w * second)",
      s, q, number(graph, STEPS), graph_reduce_last(graph, SCALAR_ADD, terms));
}

// For a negative q and a whole s, the terms left of 0 are the difference of two sums on its right.
const Node *graph_zeta(Graph *graph, const Node *s, const Node *q) {
  const Node *right =
      hurwitz_zeta(graph, s, COMPUTE(graph, "where($0 < 0, $0 - floor($0), $0)", q));
  const Node *left =
      COMPUTE(graph, "$0 - $1", hurwitz_zeta(graph, s, COMPUTE(graph, "ceil($0) - $0", q)),
              hurwitz_zeta(graph, s, COMPUTE(graph, "1 - $0", q)));
  return COMPUTE(graph,
                 "both := where($0 == floor($0), $2 + where($0 % 2 == 0, $3, -$3), nan); "
                 "sum := where($1 > 0, $2, where($1 == floor($1), inf, both)); "
                 "where($0 == 1, inf, where($0 < 1, nan, sum))",
                 s, q, right, left);
}

// PyTorch reflects this one, and rounds the angle, which shows near the poles.
static const Node *trigamma(Graph *graph, const Node *x) {
  const Node *sine = COMPUTE(graph, "sin($0)", graph_round(graph, COMPUTE(graph, "pi * $0", x)));
  const Node *right = hurwitz_zeta(graph, number(graph, 2), COMPUTE(graph, "max($0, 1 - $0)", x));
  return COMPUTE(graph, "where($0 < 0.5, pi * pi / ($1 * $1) - $2, $2)", x, sine, right);
}

const Node *graph_polygamma(Graph *graph, const Node *x, int64_t order) {
  enum { MAX_ORDER = 34 };  // The factorial of any more overflows.
  if (order == 0) return digamma(graph, x);
  if (order == 1) return trigamma(graph, x);
  if (order < 0 || order > MAX_ORDER)
    return graph_fail(graph, "its n must be between 0 and %d", MAX_ORDER);
  double factor = -1;
  for (int64_t k = 1; k <= order; k++) factor *= (double)-k;
  return COMPUTE(graph, "$0 * $1", graph_zeta(graph, number(graph, (double)order + 1), x),
                 number(graph, factor));
}

// ---- The error function

// Where the product would overflow, it is Laplace's continued fraction.
const Node *graph_scaled_erfc(Graph *graph, const Node *x) {
  const Node *fraction = x;
  for (int k = 12; k > 0; k--)
    fraction = COMPUTE(graph, "$0 + $1 / $2", x, number(graph, k / 2.0), fraction);
  return COMPUTE(graph, "where($0 < 3, exp($0 * $0) * erfc($0), rsqrt(pi) / $1)", x, fraction);
}

const Node *graph_log_normal_cdf(Graph *graph, const Node *x) {
  const Node *t = COMPUTE(graph, "$0 * 0.7071067811865476", x);
  return COMPUTE(graph, "where($0 < -1, log($1 / 2) - $0 * $0, log1p(-erfc($0) / 2))", t,
                 graph_scaled_erfc(graph, COMPUTE(graph, "-$0", t)));
}

// The x whose erf is `y`, which is not negative. `rest` is 1 - y, with the digits that y has lost
// near 1. Winitzki's estimate has three digits right, and each of Halley's steps triples them.
static const Node *inverse_erf(Graph *graph, const Node *y, const Node *rest) {
  const Node *x = COMPUTE(graph,
                          "l := where($0 < 0.5, log1p(-$0 * $0), log($1 * (1 + $0))); "
                          "b := 4.3307467508 + l / 2; c := -l / 0.147; root := sqrt(b * b + c); "
                          "sqrt(where(b > 0, c / (root + b), root - b))",
                          y, rest);
  for (int i = 0; i < 2; i++)
    x = COMPUTE(graph,
                "miss := where($1 < 0.5, erf($0) - $1, $2 - erfc($0)); half := exp($0 * $0 / 2); "
                "step := miss * half * half * 0.886226925452758; $0 - step / (1 + $0 * step)",
                x, y, rest);
  return COMPUTE(graph, "where($0 == 0, inf, $1)", rest, x);
}

const Node *graph_inverse_erf(Graph *graph, const Node *x) {
  const Node *y = COMPUTE(graph, "abs($0)", x);
  return COMPUTE(graph, "where($1 < 0, -$0, $0)",
                 inverse_erf(graph, y, COMPUTE(graph, "1 - $0", y)), x);
}

const Node *graph_inverse_normal_cdf(Graph *graph, const Node *x) {
  const Node *rest = COMPUTE(graph, "2 * min($0, 1 - $0)", x);
  return COMPUTE(graph, "where($1 < 0.5, -$0, $0) * sqrt(2)",
                 inverse_erf(graph, COMPUTE(graph, "1 - $0", rest), rest), x);
}

// ---- Modified Bessel functions of the first kind

// The power series near 0, and the asymptotic one beyond.
const Node *graph_scaled_bessel(Graph *graph, const Node *x, int order) {
  const Node *size = COMPUTE(graph, "abs($0)", x), *square = COMPUTE(graph, "$0 * $0 / 4", x);
  const Node *near = number(graph, 1), *far = near;
  for (int k = 20; k > 0; k--)
    near = COMPUTE(graph, "1 + $0 * $1 * $2", near, square, number(graph, 1.0 / (k * (k + order))));
  for (int k = 10; k > 0; k--)
    far = COMPUTE(graph, "1 + $0 * $2 / $1", far, size,
                  number(graph, ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8.0 * k)));
  if (order) near = COMPUTE(graph, "$0 * $1 / 2", near, size);
  const Node *y = COMPUTE(graph, "where($0 < 10, $1 * exp(-$0), $2 * rsqrt($0) * rsqrt(2 * pi))",
                          size, near, far);
  return order ? COMPUTE(graph, "where($0 < 0, -$1, $1)", x, y) : y;
}
