// Discrete Fourier transforms: torch.fft and torch.stft.
#include <math.h>
#include <string.h>

#include "gen/pt2/aten.h"
#include "gen/pt2/complex.h"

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
    z = graph_fourier(graph, z, transform);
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
  double scale = arg_int(call, "normalized", false) ? 1 / sqrt((double)n) : 1;
  z = graph_short_time_fourier(graph, z, window, arg_int(call, "hop_length", n / 4),
                               (Transform){z.real->shape.rank - 1, n, -1, scale,
                                           .gives_half = arg_int(call, "onesided", !z.imaginary)});
  if (graph->error) return z.real;
  return call->result_is_complex ? complex_yield(call, z) : complex_pairs(graph, z);
}
