#include "gen/nn/losses.h"

#include "gen/nn/formula.h"
#include "gen/nn/gather.h"
#include "gen/nn/reductions.h"

static const Node *sum_all(Graph *graph, const Node *x) {
  return graph_reduce(graph, SCALAR_ADD, x, axes_between(0, x->shape.rank));
}

const Node *graph_reduce_losses(Graph *graph, const Node *losses, const Node *weights,
                                Reduction reduction) {
  if (reduction == REDUCTION_NONE) return losses;
  if (reduction == REDUCTION_SUM) return sum_all(graph, losses);
  if (!weights) return graph_mean(graph, losses, axes_between(0, losses->shape.rank));
  return COMPUTE(graph, "$0 / $1", sum_all(graph, losses), sum_all(graph, weights));
}

const Node *graph_nll_loss(Graph *graph, const Node *x, NllLoss loss) {
  size_t axis = x->shape.rank > 1;
  unsigned classes = 1U << axis;
  const Node *weights =
      loss.weights ? loss.weights : graph_filled(graph, x->dtype, 1, SHAPE(x->shape.dims[axis]));
  const Node *terms = COMPUTE(graph, "-$0 * $1", x, graph_place(graph, weights, x->shape, axis));
  const Node *smoothing = graph_scalar(graph, x->dtype, loss.smoothing);
  const Node *share =
      COMPUTE(graph, "$0 / $1", smoothing, graph_size_as(graph, x->shape.dims[axis], x->dtype));
  if (dtype_info(loss.target->dtype)->is_float) {
    terms = COMPUTE(graph, "$0 * ($1 * (1 - $2) + $3)", terms,
                    graph_cast(graph, loss.target, x->dtype), smoothing, share);
    return graph_reduce_losses(graph, graph_reduce(graph, SCALAR_ADD, terms, classes), NULL,
                               loss.reduction);
  }

  const Node *target = graph_cast(graph, loss.target, DTYPE_I64);
  const Node *counts = COMPUTE(graph, "$0 != $1", target, graph_size(graph, loss.ignored));
  target = COMPUTE(graph, "where($0, $1, 0)", counts, target);
  const Node *losses = graph_pick(
      graph, graph_gather_along(graph, terms, axis, graph_unsqueeze(graph, target, axis)), axis, 0);
  if (loss.smoothing != 0)
    losses = COMPUTE(graph, "$0 * (1 - $3) + $1 * $2", losses,
                     graph_reduce(graph, SCALAR_ADD, terms, classes), share, smoothing);
  return graph_reduce_losses(
      graph, COMPUTE(graph, "where($0, $1, 0)", counts, losses),
      COMPUTE(graph, "where($0, $1, 0)", counts, graph_take(graph, weights, 0, target)),
      loss.reduction);
}
