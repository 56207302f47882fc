// torch.special, where a formula in the table is not enough.

#include "gen/nn/special.h"
#include "gen/nn/reductions.h"
#include "gen/pt2/aten.h"

static const Node *operand(Call *call) {
  if (call->dtype == DTYPE_F64)
    graph_fail(call->graph, "tank computes %s only as exactly as f32, not for f64", call->name);
  return FORMULA(call, "self", NULL);
}

// With `p`, of the multivariate gamma function.
const Node *aten_log_gamma(Call *call) {
  const Node *x = operand(call);
  int64_t count = arg_int(call, "p", 1);
  if (count == 1) return graph_log_gamma(call->graph, x);
  Graph *graph = call->graph;
  size_t rank = x->shape.rank;
  x = FORMULA(call, "stored($0 - $1 / 2)", graph_unsqueeze(graph, x, rank),
              graph_cast(graph, graph_iota(graph, count), call->dtype));
  x = graph_reduce_last(graph, SCALAR_ADD, call_stored(call, graph_log_gamma(graph, x)));
  return FORMULA(call, "stored($0) + stored(p * (p - 1) * log(pi) / 4)", x);
}

const Node *aten_zeta(Call *call) {
  return graph_zeta(call->graph, operand(call), FORMULA(call, "other", NULL));
}

const Node *aten_polygamma(Call *call) {
  return graph_polygamma(call->graph, operand(call), arg_int(call, "n", 0));
}

const Node *aten_erfcx(Call *call) { return graph_scaled_erfc(call->graph, operand(call)); }

const Node *aten_log_ndtr(Call *call) { return graph_log_normal_cdf(call->graph, operand(call)); }

const Node *aten_erfinv(Call *call) { return graph_inverse_erf(call->graph, operand(call)); }

const Node *aten_ndtri(Call *call) { return graph_inverse_normal_cdf(call->graph, operand(call)); }

// The variant is the order, and the formula undoes the scaling or not.
const Node *aten_bessel(Call *call) {
  return FORMULA(call, call->op->formula,
                 graph_scaled_bessel(call->graph, operand(call), call->op->variant));
}
