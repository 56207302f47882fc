#include "gen/nn/linear_attention.h"

#include "gen/nn/formula.h"
#include "gen/nn/recurrent.h"

static const Node *advance(Graph *graph, const LinearAttention *attention, const Node *state,
                           Size time) {
  const Node *key = graph_pick(graph, attention->key, 1, time);
  const Node *value = graph_pick(graph, attention->value, 1, time);
  if (attention->log_decay)
    state = COMPUTE(graph, "$0 * exp($1)", state,
                    graph_unsqueeze(graph, graph_pick(graph, attention->log_decay, 1, time), 3));
  if (attention->rate)
    value = COMPUTE(graph, "$0 * ($1 - $2)", graph_pick(graph, attention->rate, 1, time), value,
                    graph_contract(graph, "bhk,bhkv->bhv", key, state));
  return COMPUTE(graph, "$0 + $1 * $2", state, graph_unsqueeze(graph, key, 3),
                 graph_unsqueeze(graph, value, 2));
}

LinearAttentionResult graph_linear_attention(Graph *graph, LinearAttention attention) {
  int64_t length = size_require_static(graph, dim(attention.key, 1), "its sequence's length");
  if (length > MAX_RECURRENT_STEPS)
    graph_fail(graph, "it takes over %d steps", MAX_RECURRENT_STEPS);
  const Node *state = attention.state;
  NodeList outputs = {0}, states = {0};
  for (int64_t time = 0; time < length && !graph->error; time++) {
    state = *ARENA_PUSH(graph->arena, states.items, states.count) =
        advance(graph, &attention, state, time);
    *ARENA_PUSH(graph->arena, outputs.items, outputs.count) = graph_contract(
        graph, "bhqk,bhkv->bhqv", graph_pick(graph, attention.query, 1, time), state);
  }
  if (length)
    return (LinearAttentionResult){graph_stack(graph, outputs, 1), graph_stack(graph, states, 1),
                                   state};
  Shape output = shape_splice(graph, &attention.query->shape, 4, 5, SHAPE(dim(state, -1)));
  return (LinearAttentionResult){graph_filled(graph, state->dtype, 0, output),
                                 graph_narrow(graph, graph_unsqueeze(graph, state, 1), 1, 0, 0),
                                 state};
}
