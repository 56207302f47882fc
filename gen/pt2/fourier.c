// Discrete Fourier transforms, one axis at a time, as products with a matrix of roots of unity.
#include <math.h>
#include <string.h>

#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"
#include "gen/pt2/complex.h"
#include "tank/base/portable_math.h"

enum { MAX_LENGTH = 4096 };

typedef struct {
  size_t axis;
  int64_t length;
  int sign;  // Of the exponent: -1 forward.
  double scale;
  bool takes_half;  // The operand is the first half of a Hermitian signal, so the result is real.
  bool gives_half;
} Transform;

// Exact on the axes, so that what must be real is.
static double cosine_of_turn(int64_t numerator, int64_t denominator) {
  if (4 * numerator % denominator == 0 && 4 * numerator / denominator % 2) return 0;
  return portable_cos(2 * M_PI * (double)numerator / (double)denominator);
}

// [results, terms]
static Complex roots_of_unity(Call *call, const Transform *transform, Shape shape) {
  Graph *graph = call->graph;
  int64_t n = transform->length;
  double parts[2][MAX_LENGTH];
  for (int64_t k = 0; k < n; k++) {
    parts[0][k] = transform->scale * cosine_of_turn(k, n);
    parts[1][k] = transform->scale * transform->sign * cosine_of_turn(4 * k - n, 4 * n);
  }
  const Node *terms = graph_positions(graph, shape, 1), *length = graph_size(graph, n);
  const Node *powers =
      FORMULA(call, "$0 * $1 % $2", graph_positions(graph, shape, 0), terms, length);
  const Node *roots[2];
  for (size_t i = 0; i < 2; i++) {
    roots[i] =
        graph_take(graph, graph_constant_of(graph, call->dtype, SHAPE(n), parts[i]), 0, powers);
    // A term of a half stands for its mirror image too, unless it is its own.
    if (transform->takes_half)
      roots[i] = FORMULA(call, "where(2 * $1 % $2 == 0, $0, 2 * $0)", roots[i], terms, length);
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

// A real signal has no imaginary part here.
static Complex transform_axis(Call *call, Complex z, Transform transform) {
  Graph *graph = call->graph;
  int64_t n = transform.length, half = n / 2 + 1;
  if (n < 1 || n > MAX_LENGTH) graph_fail(graph, "its length must be between 1 and %d", MAX_LENGTH);
  if (graph->error) return z;
  Complex roots = roots_of_unity(
      call, &transform, SHAPE(transform.gives_half ? half : n, transform.takes_half ? half : n));
  Complex y = {multiply_along(graph, z.real, transform.axis, roots.real),
               multiply_along(graph, z.real, transform.axis, roots.imaginary)};
  if (!z.imaginary) return y;
  return (Complex){FORMULA(call, "$0 - $1", y.real,
                           multiply_along(graph, z.imaginary, transform.axis, roots.imaginary)),
                   FORMULA(call, "$0 + $1", y.imaginary,
                           multiply_along(graph, z.imaginary, transform.axis, roots.real))};
}

static Complex read_signal(Call *call) {
  Complex z = complex_read(call, arg_first(call));
  if (!arg_first(call)->pairs) z.imaginary = NULL;
  return z;
}

// With no axes given, the last ones are meant: one for `fft`, two for `fft2`, all for `fftn`.
static size_t count_axes(Call *call, size_t rank) {
  if (arg(call, "dim")) return arg_sizes(call, "dim").count;
  char last = call->name[strlen(call->name) - 1];
  return last == '2' ? 2 : last != 'n' ? 1 : arg(call, "s") ? arg_sizes(call, "s").count : rank;
}

static double scale_of(Call *call, int sign, int64_t length) {
  enum { NONE, BY_ROOT, BY_LENGTH };
  int named = arg_choice(call, "norm", "backward ortho forward");
  int64_t way = arg_int(call, "normalization", sign < 0 ? named : BY_LENGTH - named);
  return way == NONE ? 1 : way == BY_ROOT ? 1 / sqrt((double)length) : 1 / (double)length;
}

// The last of the axes is the one that is halved. It comes first for a real operand, and last for a
// real result.
const Node *aten_fourier(Call *call) {
  Graph *graph = call->graph;
  int variant = call->op->variant;
  int sign = arg_int(call, "forward", !(variant & FOURIER_INVERSE)) ? -1 : 1;
  Complex z = read_signal(call);
  size_t rank = z.real->shape.rank, count = count_axes(call, rank);
  arg_ignore(call, "s|norm|normalization");
  for (size_t turn = 0; turn < count && !graph->error; turn++) {
    size_t i = variant & FOURIER_TAKES_HALF ? turn : count - 1 - turn;
    Transform transform = {
        call_axis(call, arg_int_at(call, "dim", i, (int64_t)i - (int64_t)count), rank),
        .sign = sign};
    if (i + 1 == count) {
      transform.takes_half = variant & FOURIER_TAKES_HALF;
      transform.gives_half = arg_int(call, "onesided", variant & FOURIER_GIVES_HALF);
    }
    transform.length = arg_int_at(call, transform.takes_half ? "n|s|last_dim_size" : "n|s", i, -1);
    if (transform.length == -1) {
      int64_t size = size_require_static(graph, dim(z.real, (int64_t)transform.axis), "its length");
      transform.length = transform.takes_half ? 2 * (size - 1) : size;
    }
    transform.scale = scale_of(call, sign, transform.length);
    z = transform_axis(call, z, transform);
  }
  if (variant & FOURIER_TAKES_HALF) return z.real;
  if (!z.imaginary) z.imaginary = graph_scalar(graph, call->dtype, 0);
  return complex_yield(call, z);
}

// The signal has been padded already. A short window stands in the middle of a frame.
const Node *aten_stft(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "return_complex");
  Complex z = read_signal(call);
  int64_t n = arg_int(call, "n_fft", 1), width = arg_int(call, "win_length", n);
  const Node *window = arg(call, "window") ? arg_as(call, "window", call->dtype)
                                           : graph_filled(graph, call->dtype, 1, SHAPE(width));
  window = graph_pad_axis(graph, window, 0, (n - width) / 2, n - width - (n - width) / 2, 0);
  size_t axis = z.real->shape.rank - 1;
  Window frames = {n, arg_int(call, "hop_length", n / 4), 1};
  frames.count = size_divide(graph, size_add(graph, dim(z.real, -1), frames.step - n), frames.step);
  const Node **parts[] = {&z.real, &z.imaginary};
  for (size_t i = 0; i < 2 && *parts[i]; i++) {
    const Node *framed =
        FORMULA(call, "$0 * $1", graph_window(graph, *parts[i], axis, &frames, 1), window);
    *parts[i] = graph_swap_axes(graph, framed, axis, axis + 1);
  }
  double scale = arg_int(call, "normalized", false) ? 1 / sqrt((double)n) : 1;
  z = transform_axis(
      call, z,
      (Transform){axis, n, -1, scale, .gives_half = arg_int(call, "onesided", !z.imaginary)});
  if (graph->error) return z.real;
  return call->result_is_complex ? complex_yield(call, z) : complex_pairs(graph, z);
}
