// The gamma function's family, the error function's and Bessel's, from series in the graph's own
// scalars. The series are as long as f32 needs, so f64 is refused.
#include <math.h>

#include "gen/pt2/aten.h"

static const Node *number(Call *call, double value) {
  return graph_scalar(call->graph, call->dtype, value);
}

static const Node *operand(Call *call) {
  if (call->dtype == DTYPE_F64)
    graph_fail(call->graph, "tank computes %s only as exactly as f32, not for f64", call->name);
  return FORMULA(call, "self", NULL);
}

// ---- Gamma. Each steps 4 away from 0, to where Stirling's series is short.

static const Node *log_gamma(Call *call, const Node *x) {
  const Node *right = FORMULA(
      call,
      "x := where($0 < 0, 1 - $0, $0); z := where(x < 4, x + 4, x); w := 1 / (z * z); "
      "tail := (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z; "
      "steps := where(x < 4, log(x) + log((x + 1) * (x + 2) * (x + 3)), 0); "
      "where(x == 1 | x == 2, 0, (z - 0.5) * (log(z) - 1) + 0.41893853320467274 + tail - steps)",
      x);
  return FORMULA(call,
                 "left := log(pi) - log(abs(sin(pi * ($0 - round($0))))) - $1; "
                 "where($0 <= 0 & $0 == floor($0), inf, where($0 < 0, left, $1))",
                 x, right);
}

// With `p`, of the multivariate gamma function.
const Node *aten_log_gamma(Call *call) {
  const Node *x = operand(call);
  int64_t count = arg_int(call, "p", 1);
  if (count == 1) return log_gamma(call, x);
  Graph *graph = call->graph;
  size_t rank = x->shape.rank;
  x = FORMULA(call, "stored($0 - $1 / 2)", graph_unsqueeze(graph, x, rank),
              graph_cast(graph, graph_iota(graph, count), call->dtype));
  x = graph_reduce_last(graph, SCALAR_ADD, call_stored(call, log_gamma(call, x)));
  return FORMULA(call, "stored($0) + stored(p * (p - 1) * log(pi) / 4)", x);
}

static const Node *digamma(Call *call, const Node *x) {
  return FORMULA(
      call,
      "x := where($0 < 0, 1 - $0, $0); z := x + 4; w := 1 / (z * z); "
      "tail := w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240))); "
      "right := log(z) - 0.5 / z - tail - 1 / (x + 3) - 1 / (x + 2) - 1 / (x + 1) - 1 / x; "
      "angle := pi * ($0 - round($0)); "
      "where($0 < 0, where(angle == 0, nan, right - pi * cos(angle) / sin(angle)), right)",
      x);
}

// The sum of (q + k)^-s over k from 0, for a positive q, by Euler and Maclaurin's formula. The
// first terms lie along an axis, since a driver is slow to compile many powers.
static const Node *hurwitz_zeta(Call *call, const Node *s, const Node *q) {
  enum { STEPS = 6 };
  Graph *graph = call->graph;
  const Node *terms = FORMULA(call, "pow($1 + $2, -$0)", graph_unsqueeze(graph, s, s->shape.rank),
                              graph_unsqueeze(graph, q, q->shape.rank),
                              graph_cast(graph, graph_iota(graph, STEPS), call->dtype));
  return FORMULA(
      call,
      "s := min($0, 100); z := $1 + $2; w := 1 / (z * z); "
      "fourth := 1 / 30240 - (s + 5) * (s + 6) * w / 1209600; "
      "second := 1 / 12 - (s + 1) * (s + 2) * w * (1 / 720 - (s + 3) * (s + 4) * w * fourth); "
      "$3 + exp((1 - s) * log(z)) * (1 / (s - 1) + 0.5 / z + s * w * second)",
      s, q, number(call, STEPS), graph_reduce_last(graph, SCALAR_ADD, terms));
}

// For a negative q and a whole s, the terms left of 0 are the difference of two sums on its right.
static const Node *zeta(Call *call, const Node *s, const Node *q) {
  const Node *right = hurwitz_zeta(call, s, FORMULA(call, "where($0 < 0, $0 - floor($0), $0)", q));
  const Node *left =
      FORMULA(call, "$0 - $1", hurwitz_zeta(call, s, FORMULA(call, "ceil($0) - $0", q)),
              hurwitz_zeta(call, s, FORMULA(call, "1 - $0", q)));
  return FORMULA(call,
                 "both := where($0 == floor($0), $2 + where($0 % 2 == 0, $3, -$3), nan); "
                 "sum := where($1 > 0, $2, where($1 == floor($1), inf, both)); "
                 "where($0 == 1, inf, where($0 < 1, nan, sum))",
                 s, q, right, left);
}

const Node *aten_zeta(Call *call) {
  return zeta(call, operand(call), FORMULA(call, "other", NULL));
}

// PyTorch reflects this one, and rounds the angle, which shows near the poles.
static const Node *trigamma(Call *call, const Node *x) {
  const Node *sine =
      FORMULA(call, "sin($0)", graph_round(call->graph, FORMULA(call, "pi * $0", x)));
  const Node *right = hurwitz_zeta(call, number(call, 2), FORMULA(call, "max($0, 1 - $0)", x));
  return FORMULA(call, "where($0 < 0.5, pi * pi / ($1 * $1) - $2, $2)", x, sine, right);
}

const Node *aten_polygamma(Call *call) {
  enum { MAX_ORDER = 34 };  // The factorial of any more overflows.
  int64_t order = arg_int(call, "n", 0);
  if (order == 0) return digamma(call, operand(call));
  if (order == 1) return trigamma(call, operand(call));
  if (order < 0 || order > MAX_ORDER)
    return graph_fail(call->graph, "its n must be between 0 and %d", MAX_ORDER);
  double factor = -1;
  for (int64_t k = 1; k <= order; k++) factor *= (double)-k;
  return FORMULA(call, "$0 * $1", zeta(call, number(call, (double)order + 1), operand(call)),
                 number(call, factor));
}

// ---- The error function

// exp(x^2) erfc(x). Where that would overflow, it is Laplace's continued fraction.
static const Node *scaled_erfc(Call *call, const Node *x) {
  const Node *fraction = x;
  for (int k = 12; k > 0; k--)
    fraction = FORMULA(call, "$0 + $1 / $2", x, number(call, k / 2.0), fraction);
  return FORMULA(call, "where($0 < 3, exp($0 * $0) * erfc($0), rsqrt(pi) / $1)", x, fraction);
}

const Node *aten_erfcx(Call *call) { return scaled_erfc(call, operand(call)); }

const Node *aten_log_ndtr(Call *call) {
  const Node *t = FORMULA(call, "$0 * 0.7071067811865476", operand(call));
  return FORMULA(call, "where($0 < -1, log($1 / 2) - $0 * $0, log1p(-erfc($0) / 2))", t,
                 scaled_erfc(call, FORMULA(call, "-$0", t)));
}

// The x whose erf is `y`, which is not negative. `rest` is 1 - y, with the digits that y has lost
// near 1. Winitzki's estimate has three digits right, and each of Halley's steps triples them.
static const Node *inverse_erf(Call *call, const Node *y, const Node *rest) {
  const Node *x = FORMULA(call,
                          "l := where($0 < 0.5, log1p(-$0 * $0), log($1 * (1 + $0))); "
                          "b := 4.3307467508 + l / 2; c := -l / 0.147; root := sqrt(b * b + c); "
                          "sqrt(where(b > 0, c / (root + b), root - b))",
                          y, rest);
  for (int i = 0; i < 2; i++)
    x = FORMULA(call,
                "miss := where($1 < 0.5, erf($0) - $1, $2 - erfc($0)); half := exp($0 * $0 / 2); "
                "step := miss * half * half * 0.886226925452758; $0 - step / (1 + $0 * step)",
                x, y, rest);
  return FORMULA(call, "where($0 == 0, inf, $1)", rest, x);
}

const Node *aten_erfinv(Call *call) {
  const Node *y = FORMULA(call, "abs($0)", operand(call));
  return FORMULA(call, "where(self < 0, -$0, $0)",
                 inverse_erf(call, y, FORMULA(call, "1 - $0", y)));
}

const Node *aten_ndtri(Call *call) {
  const Node *rest = FORMULA(call, "2 * min($0, 1 - $0)", operand(call));
  return FORMULA(call, "where(self < 0.5, -$0, $0) * sqrt(2)",
                 inverse_erf(call, FORMULA(call, "1 - $0", rest), rest));
}

// ---- Modified Bessel functions of the first kind

// Times exp(-|x|), of order 0 or 1: the power series near 0, and the asymptotic one beyond.
static const Node *scaled_bessel(Call *call, const Node *x, int order) {
  const Node *size = FORMULA(call, "abs($0)", x), *square = FORMULA(call, "$0 * $0 / 4", x);
  const Node *near = number(call, 1), *far = near;
  for (int k = 20; k > 0; k--)
    near = FORMULA(call, "1 + $0 * $1 * $2", near, square, number(call, 1.0 / (k * (k + order))));
  for (int k = 10; k > 0; k--)
    far = FORMULA(call, "1 + $0 * $2 / $1", far, size,
                  number(call, ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8.0 * k)));
  if (order) near = FORMULA(call, "$0 * $1 / 2", near, size);
  const Node *y = FORMULA(call, "where($0 < 10, $1 * exp(-$0), $2 * rsqrt($0) * rsqrt(2 * pi))",
                          size, near, far);
  return order ? FORMULA(call, "where($0 < 0, -$1, $1)", x, y) : y;
}

// The variant is the order, and the formula undoes the scaling or not.
const Node *aten_bessel(Call *call) {
  return FORMULA(call, call->op->formula, scaled_bessel(call, operand(call), call->op->variant));
}
