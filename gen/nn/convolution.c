#include "gen/nn/convolution.h"

#include "gen/nn/formula.h"

// A transposed convolution is a plain one, of a dilated input by the mirrored kernel. Makes
// `convolution` that plain one, and returns its input.
static const Node *untranspose(Graph *graph, const Node *x, Convolution *convolution) {
  const Node *weight = convolution->weight;
  for (size_t i = 0; i < convolution->sliding.count; i++) {
    SlidingAxis *axis = &convolution->sliding.axes[i];
    x = graph_dilate(graph, x, 2 + i, axis->step);
    weight = graph_flip(graph, weight, 2 + i);
    axis->step = 1;
    axis->low = sliding_reach(axis) - 1 - axis->low;
    axis->high = sliding_reach(axis) - 1 - axis->high + convolution->output_padding[i];
  }
  Size groups = convolution->groups;
  weight =
      graph_regroup(graph, weight, 0, 1, SHAPE(groups, size_divide(graph, dim(weight, 0), groups)));
  convolution->weight = graph_flatten(graph, graph_move_axis(graph, weight, 1, 2), 0, 2);
  return x;
}

static const Node *contract(Graph *graph, const char *equation, const Node *a, const Node *b) {
  return (a->dtype == DTYPE_I8 ? graph_contract_integers : graph_contract_wide)(graph, equation, a,
                                                                                b);
}

// windows[batch, channel, positions..., taps...] by weight[filter, channel of its group, taps...].
static const Node *correlate(Graph *graph, const Node *windows, const Node *weight, size_t count,
                             Size groups) {
  static const char *const plain[] = {"", "ncwz,fcz->nfw", "nchwyz,fcyz->nfhw",
                                      "ncdhwxyz,fcxyz->nfdhw"};
  static const char *const grouped[] = {"", "ngcwz,gfcz->ngfw", "ngchwyz,gfcyz->ngfhw",
                                        "ngcdhwk,gfck->ngfdhw"};
  if (groups == 1) return contract(graph, plain[count], windows, weight);
  if (count == MAX_SPATIAL) {
    windows = graph_flatten(graph, windows, 2 + count, MAX_RANK);
    weight = graph_flatten(graph, weight, 2, MAX_RANK);
  }
  windows = graph_regroup(graph, windows, 1, 2, SHAPE(groups, dim(weight, 1)));
  weight =
      graph_regroup(graph, weight, 0, 1, SHAPE(groups, size_divide(graph, dim(weight, 0), groups)));
  return graph_flatten(graph, contract(graph, grouped[count], windows, weight), 1, 3);
}

const Node *graph_convolution(Graph *graph, const Node *x, Convolution convolution) {
  if (convolution.is_transposed) x = untranspose(graph, x, &convolution);
  const Node *y = correlate(graph, graph_slide(graph, x, &convolution.sliding, 0),
                            convolution.weight, convolution.sliding.count, convolution.groups);
  if (!convolution.bias) return y;
  return COMPUTE(graph, "$0 + $1", y,
                 graph_place(graph, graph_widen(graph, convolution.bias), y->shape, 1));
}
