// Fourier transforms and their windows. A signal's last axis holds each number's real part, and
// then its imaginary part if it has one.
#include "gen/nn/formula.h"
#include "gen/nn/fourier.h"
#include "gen/onnx/operators.h"

static Complex read_signal(Call *call, size_t least_rank, size_t most_rank) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, input_of_rank(call, 0, least_rank, most_rank));
  size_t last = x->shape.rank - 1;
  if (dim(x, -1) != 1 && dim(x, -1) != 2) graph_fail(graph, "its last dimension must be 1 or 2");
  return (Complex){graph_pick(graph, x, last, 0),
                   dim(x, -1) == 2 ? graph_pick(graph, x, last, 1) : NULL};
}

static const Node *join_parts(Graph *graph, Complex z, bool is_real) {
  if (graph->error) return z.real;
  return graph_stack(graph, (NodeList){(const Node *[]){z.real, z.imaginary}, is_real ? 1 : 2},
                     z.real->shape.rank);
}

const Node *onnx_dft(Call *call) {
  Graph *graph = call->graph;
  Complex z = read_signal(call, 2, MAX_RANK);
  size_t rank = z.real->shape.rank;
  size_t axis = resolve_axis(
      call, call->opset < 20 ? attribute_int(call, "axis", 1) : input_size(call, 2, -2), rank + 1);
  if (axis == rank) return graph_fail(graph, "its axis cannot be the last");
  bool is_inverse = attribute_int(call, "inverse", false),
       is_half = attribute_int(call, "onesided", false);
  Size own = dim(z.real, (int64_t)axis);
  if (is_inverse && is_half) own = size_multiply(graph, 2, size_subtract(graph, own, 1));
  int64_t length = input_int(call, 1, own);
  Transform transform = {axis,
                         length,
                         is_inverse ? 1 : -1,
                         is_inverse ? 1 / (double)length : 1,
                         .takes_half = is_half && is_inverse,
                         .gives_half = is_half && !is_inverse};
  return join_parts(graph, graph_fourier(graph, z, transform), transform.takes_half);
}

const Node *onnx_stft(Call *call) {
  Graph *graph = call->graph;
  Complex z = read_signal(call, 3, 3);
  const Node *window = input_optional_wide(call, 2);
  int64_t hop = input_int(call, 1, 0), length = input_int(call, 3, dim(window ?: z.real, -1));
  if (graph->error || hop < 1 || hop > INT32_MAX || length < 1 ||
      !size_at_most(graph, length, dim(z.real, 1)))
    return graph_fail(graph, "its frames do not fit its signal");
  Transform transform = {1, length, -1, 1, .gives_half = attribute_int(call, "onesided", true)};
  z = graph_short_time_fourier(graph, z, window ?: graph_scalar(graph, z.real->dtype, 1), hop,
                               transform);
  return graph_swap_axes(graph, join_parts(graph, z, false), 1, 2);
}

// The variant marks Hamming's, which had other coefficients before they became attributes.
const Node *onnx_window(Call *call) {
  Graph *graph = call->graph;
  DType dtype = attribute_type(call, "output_datatype", (ElementType){DTYPE_F32}).dtype;
  DType wide = dtype == DTYPE_F64 ? dtype : DTYPE_F32;
  Size size = input_size(call, 0, -1);
  Size period = size_subtract(graph, size, !attribute_int(call, "periodic", true));
  const Node *angles =
      COMPUTE(graph, "$0 * 6.283185307179586 / $1",
              graph_cast(graph, graph_iota(graph, size), wide), graph_size_as(graph, period, wide));
  const char *formula =
      call->op->variant && call->opset < 29 ? "(25 - 21 * cos($0)) / 46" : call->op->formula;
  return graph_cast(graph, call_formula(call, formula, &angles), dtype);
}
