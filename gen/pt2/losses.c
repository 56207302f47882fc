// Losses.
#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

static const Node *sum_all(Graph *graph, const Node *x) {
  return graph_reduce(graph, SCALAR_ADD, x, axes_between(0, x->shape.rank));
}

// A mean is weighted by `weights`.
static const Node *reduce_losses(Call *call, const Node *losses, const Node *weights) {
  Graph *graph = call->graph;
  int64_t reduction = arg_int(call, "reduction", REDUCTION_MEAN);
  if (reduction == REDUCTION_NONE) return losses;
  if (reduction == REDUCTION_SUM) return sum_all(graph, losses);
  if (!weights) return graph_mean(graph, losses, axes_between(0, losses->shape.rank));
  return FORMULA(call, "$0 / $1", sum_all(graph, losses), sum_all(graph, weights));
}

const Node *aten_loss(Call *call) { return reduce_losses(call, aten_formula(call), NULL); }

const Node *aten_poisson_loss(Call *call) {
  const Node *losses = FORMULA(call,
                               arg_int(call, "log_input", true)
                                   ? "stored(exp(input)) - stored(target * input)"
                                   : "input - stored(target * stored(log(stored(input + eps))))",
                               NULL);
  arg_ignore(call, "eps");
  if (arg_int(call, "full", false))
    losses =
        FORMULA(call,
                "stirling := stored(stored(target * stored(log(target))) - target) + stored(log(2 "
                "* pi * target)) / 2; stored($0) + where(target > 1, stored(stirling), 0)",
                losses);
  return reduce_losses(call, losses, NULL);
}

const Node *aten_cosine_loss(Call *call) {
  Graph *graph = call->graph;
  const Node *cosines =
      FORMULA(call, "$0 * rsqrt(($1 + 1e-12) * ($2 + 1e-12))",
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input1 * input2", NULL)),
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input1 * input1", NULL)),
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input2 * input2", NULL)));
  return reduce_losses(
      call,
      FORMULA(call, "where(target == 1, 1 - $0, where(target == -1, relu($0 - margin=0), 0))",
              cosines),
      NULL);
}

static const Node *distance(Call *call, const char *from, const char *to) {
  const Node *gaps = FORMULA(call, "stored(stored($0 - $1) + eps=1e-6)",
                             arg_as(call, from, call->dtype), arg_as(call, to, call->dtype));
  size_t rank = gaps->shape.rank;
  return call_stored(call,
                     vector_norm(call, gaps, arg_real(call, "p", 2), axes_between(rank - 1, rank)));
}

const Node *aten_triplet_loss(Call *call) {
  const Node *far = distance(call, "anchor", "negative");
  if (arg_int(call, "swap", false))
    far = FORMULA(call, "min($0, $1)", far, distance(call, "positive", "negative"));
  return reduce_losses(call,
                       FORMULA(call, "relu(stored(stored(margin=1) + $0) - $1)",
                               distance(call, "anchor", "positive"), far),
                       NULL);
}

// The variant says that the operand is logits, not log-probabilities. The target is a class, or a
// probability for each. Smoothing shares a part of it out among all classes.
const Node *aten_nll_loss(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call), *target = arg_tensor(call, "target");
  size_t axis = x->shape.rank > 1;
  unsigned classes = 1U << axis;
  if (call->op->variant) x = call_stored(call, log_softmax(call, x, axis));
  const Node *weights = arg(call, "weight")
                            ? arg_as(call, "weight", call->dtype)
                            : graph_filled(graph, call->dtype, 1, SHAPE(x->shape.dims[axis]));
  const Node *terms = FORMULA(call, "-$0 * $1", x, graph_place(graph, weights, x->shape, axis));
  const Node *share = FORMULA(call, "label_smoothing=0 / $0",
                              graph_size_as(graph, x->shape.dims[axis], call->dtype));
  const Node *ignored = graph_size(graph, arg_size(call, "ignore_index", -100));
  if (dtype_info(target->dtype)->is_float) {
    terms = FORMULA(call, "$0 * (target * (1 - label_smoothing=0) + $1)", terms, share);
    return reduce_losses(call, graph_reduce(graph, SCALAR_ADD, terms, classes), NULL);
  }

  target = graph_cast(graph, target, DTYPE_I64);
  const Node *counts = FORMULA(call, "$0 != $1", target, ignored);
  target = FORMULA(call, "where($0, $1, 0)", counts, target);
  const Node *losses = graph_pick(
      graph, graph_gather_along(graph, terms, axis, graph_unsqueeze(graph, target, axis)), axis, 0);
  if (arg_real(call, "label_smoothing", 0) != 0)
    losses = FORMULA(call, "$0 * (1 - label_smoothing) + $1 * $2", losses,
                     graph_reduce(graph, SCALAR_ADD, terms, classes), share);
  return reduce_losses(
      call, FORMULA(call, "where($0, $1, 0)", counts, losses),
      FORMULA(call, "where($0, $1, 0)", counts, graph_take(graph, weights, 0, target)));
}
