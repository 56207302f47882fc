#include "gen/nn/recurrent.h"

#include "gen/nn/formula.h"
#include "gen/nn/products.h"

static const Node *gate(Graph *graph, const Node *gates, Size index, Size count) {
  Size size = size_divide(graph, dim(gates, -1), count);
  return graph_narrow(graph, gates, gates->shape.rank - 1, size_multiply(graph, index, size), size);
}

// `x` has been through the input's weight already.
static RecurrentState step(Graph *graph, const RecurrentLayer *layer, const Node *x,
                           RecurrentState state) {
  const Node *h = graph_linear(graph, state.hidden, layer->hidden_weight, layer->hidden_bias);
  const Node *sum = COMPUTE(graph, "$0 + $1", x, h);
  if (layer->cell == CELL_GRU) {
    const Node *fresh = COMPUTE(graph, "tanh($0 + sigmoid($1) * $2)", gate(graph, x, 2, 3),
                                gate(graph, sum, 0, 3), gate(graph, h, 2, 3));
    return (RecurrentState){COMPUTE(graph, "($0 - $1) * sigmoid($2) + $1", state.hidden, fresh,
                                    gate(graph, sum, 1, 3))};
  }
  if (layer->cell != CELL_LSTM)
    return (RecurrentState){
        COMPUTE(graph, layer->cell == CELL_TANH ? "tanh($0)" : "relu($0)", sum)};
  state.memory = COMPUTE(graph, "sigmoid($1) * $3 + sigmoid($0) * tanh($2)", gate(graph, sum, 0, 4),
                         gate(graph, sum, 1, 4), gate(graph, sum, 2, 4), state.memory);
  state.hidden = COMPUTE(graph, "sigmoid($0) * tanh($1)", gate(graph, sum, 3, 4), state.memory);
  if (layer->projection) state.hidden = graph_linear(graph, state.hidden, layer->projection, NULL);
  return state;
}

const Node *graph_recurrent_step(Graph *graph, const RecurrentLayer *layer, const Node *x,
                                 RecurrentState *state) {
  *state =
      step(graph, layer, graph_linear(graph, x, layer->input_weight, layer->input_bias), *state);
  return state->hidden;
}

const Node *graph_recurrent(Graph *graph, const RecurrentLayer *layer, const Node *x, bool backward,
                            RecurrentState *state) {
  size_t length = (size_t)size_require_static(graph, dim(x, 0), "its sequence's length");
  if (length > MAX_RECURRENT_STEPS)
    return graph_fail(graph, "it takes over %d steps", MAX_RECURRENT_STEPS);
  x = graph_linear(graph, x, layer->input_weight, layer->input_bias);
  const Node **outputs = arena_alloc(graph->arena, length, sizeof *outputs);
  for (size_t i = 0; i < length; i++) {
    size_t time = backward ? length - 1 - i : i;
    *state = step(graph, layer, graph_pick(graph, x, 0, (Size)time), *state);
    outputs[time] = graph_unsqueeze(graph, state->hidden, 0);
  }
  return graph_concat(graph, outputs, length, 0);
}
