// Losses.
#include "gen/nn/losses.h"
#include "gen/nn/reductions.h"
#include "gen/nn/softmax.h"
#include "gen/pt2/aten.h"

static Reduction arg_reduction(Call *call) {
  return (Reduction)arg_int(call, "reduction", REDUCTION_MEAN);
}

static const Node *reduce_losses(Call *call, const Node *losses) {
  return graph_reduce_losses(call->graph, losses, NULL, arg_reduction(call));
}

const Node *aten_loss(Call *call) { return reduce_losses(call, aten_formula(call)); }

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
  return reduce_losses(call, losses);
}

const Node *aten_cosine_loss(Call *call) {
  Graph *graph = call->graph;
  const Node *cosines =
      FORMULA(call, "$0 * rsqrt(($1 + 1e-12) * ($2 + 1e-12))",
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input1 * input2", NULL)),
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input1 * input1", NULL)),
              graph_reduce_last(graph, SCALAR_ADD, FORMULA(call, "input2 * input2", NULL)));
  return reduce_losses(
      call, FORMULA(call, "where(target == 1, 1 - $0, where(target == -1, relu($0 - margin=0), 0))",
                    cosines));
}

static const Node *distance(Call *call, const char *from, const char *to) {
  const Node *gaps = FORMULA(call, "stored(stored($0 - $1) + eps=1e-6)",
                             arg_as(call, from, call->dtype), arg_as(call, to, call->dtype));
  size_t rank = gaps->shape.rank;
  return call_stored(call, graph_vector_norm(call->graph, gaps, arg_real(call, "p", 2),
                                             axes_between(rank - 1, rank)));
}

const Node *aten_triplet_loss(Call *call) {
  const Node *far = distance(call, "anchor", "negative");
  if (arg_int(call, "swap", false))
    far = FORMULA(call, "min($0, $1)", far, distance(call, "positive", "negative"));
  return reduce_losses(call, FORMULA(call, "relu(stored(stored(margin=1) + $0) - $1)",
                                     distance(call, "anchor", "positive"), far));
}

// The variant says that the operand is logits, not log-probabilities.
const Node *aten_nll_loss(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  if (call->op->variant) x = call_stored(call, graph_log_softmax(graph, x, x->shape.rank > 1));
  return graph_nll_loss(
      graph, x,
      (NllLoss){arg_tensor(call, "target"), arg_optional(call, "weight", call->dtype),
                arg_size(call, "ignore_index", -100), arg_real(call, "label_smoothing", 0),
                arg_reduction(call)});
}
