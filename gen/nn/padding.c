#include "gen/nn/padding.h"

#include "gen/nn/formula.h"

const Node *graph_pad_by_mode(Graph *graph, const Node *x, const Margin *margins, PadMode mode,
                              const Node *fill) {
  // Where position $0 reads, in an axis of length $1.
  static const char *const sources[] = {
      [PAD_REFLECT] = "$1 - 1 - abs($1 - 1 - abs($0))",
      [PAD_REPLICATE] = "min(max($0, 0), $1 - 1)",
      [PAD_CIRCULAR] = "$0 % $1",
  };
  if (mode == PAD_CONSTANT)
    return graph_pad(graph, x, margins, fill ? fill : graph_scalar(graph, x->dtype, 0));
  for (size_t axis = x->shape.rank; axis-- > 0;) {
    Margin margin = margins[axis];
    if (margin.low == 0 && margin.high == 0) continue;
    // What a circular padding cuts off does not come round again.
    if (mode == PAD_CIRCULAR) {
      x = graph_pad_axis(graph, x, axis, size_min(graph, margin.low, 0),
                         size_min(graph, margin.high, 0), 0);
      margin = (Margin){size_max(graph, margin.low, 0), size_max(graph, margin.high, 0)};
    }
    Size length = x->shape.dims[axis];
    const Node *positions =
        graph_iota(graph, size_add(graph, length, size_add(graph, margin.low, margin.high)));
    positions = COMPUTE(graph, "$0 - $1", positions, graph_size(graph, margin.low));
    x = graph_take(graph, x, axis,
                   COMPUTE(graph, sources[mode], positions, graph_size(graph, length)));
  }
  return x;
}
