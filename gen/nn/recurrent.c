#include "gen/nn/recurrent.h"

#include "gen/nn/formula.h"
#include "gen/nn/products.h"

static const Node *gate(Graph *graph, const Node *gates, Size index, Size count) {
  Size size = size_divide(graph, dim(gates, -1), count);
  return graph_narrow(graph, gates, gates->shape.rank - 1, size_multiply(graph, index, size), size);
}

static const Node *reset_first(Graph *graph, const RecurrentLayer *layer, const Node *hidden,
                               const Node *reset) {
  const Node *h = graph_linear(graph, COMPUTE(graph, "sigmoid($0) * $1", reset, hidden),
                               layer->hidden_weight, layer->hidden_bias);
  return gate(graph, h, 2, 3);
}

// Gate `index` of an LSTM, which may also look at the memory.
static const Node *gate_with_peephole(Graph *graph, const RecurrentLayer *layer, const Node *sum,
                                      Size index, const Node *memory) {
  const Node *own = gate(graph, sum, index, 4);
  if (!layer->peepholes) return own;
  return COMPUTE(graph, "$0 + $1 * $2", own,
                 gate(graph, layer->peepholes, index < 2 ? index : 2, 3), memory);
}

// `x` has been through the input's weight already.
static RecurrentState step(Graph *graph, const RecurrentLayer *layer, const Node *x,
                           RecurrentState state) {
  const Node *h = graph_linear(graph, state.hidden, layer->hidden_weight, layer->hidden_bias);
  const Node *sum = COMPUTE(graph, "$0 + $1", x, h);
  if (layer->cell == CELL_GRU) {
    const Node *own = gate(graph, x, 2, 3), *reset = gate(graph, sum, 0, 3);
    const Node *fresh =
        layer->resets_first
            ? COMPUTE(graph, "tanh($0 + $1)", own, reset_first(graph, layer, state.hidden, reset))
            : COMPUTE(graph, "tanh($0 + sigmoid($1) * $2)", own, reset, gate(graph, h, 2, 3));
    return (RecurrentState){COMPUTE(graph, "($0 - $1) * sigmoid($2) + $1", state.hidden, fresh,
                                    gate(graph, sum, 1, 3))};
  }
  if (layer->cell != CELL_LSTM)
    return (RecurrentState){
        COMPUTE(graph, layer->cell == CELL_TANH ? "tanh($0)" : "relu($0)", sum)};
  state.memory = COMPUTE(graph, "sigmoid($1) * $3 + sigmoid($0) * tanh($2)",
                         gate_with_peephole(graph, layer, sum, 0, state.memory),
                         gate_with_peephole(graph, layer, sum, 1, state.memory),
                         gate(graph, sum, 2, 4), state.memory);
  state.hidden = COMPUTE(graph, "sigmoid($0) * tanh($1)",
                         gate_with_peephole(graph, layer, sum, 3, state.memory), state.memory);
  if (layer->projection) state.hidden = graph_linear(graph, state.hidden, layer->projection, NULL);
  return state;
}

const Node *graph_recurrent_step(Graph *graph, const RecurrentLayer *layer, const Node *x,
                                 RecurrentState *state) {
  *state =
      step(graph, layer, graph_linear(graph, x, layer->input_weight, layer->input_bias), *state);
  return state->hidden;
}

// Goes back to the state `before` where a sequence has ended, and returns the step's output.
static const Node *skip_ended(Graph *graph, const Node *lengths, Size time, RecurrentState before,
                              RecurrentState *state) {
  const Node *runs =
      COMPUTE(graph, "$0 > $1", graph_unsqueeze(graph, lengths, 1), graph_size(graph, time));
  const Node *output = COMPUTE(graph, "where($0, $1, 0)", runs, state->hidden);
  state->hidden = graph_select(graph, runs, state->hidden, before.hidden);
  if (state->memory) state->memory = graph_select(graph, runs, state->memory, before.memory);
  return output;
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
    RecurrentState before = *state;
    *state = step(graph, layer, graph_pick(graph, x, 0, (Size)time), before);
    outputs[time] = layer->lengths ? skip_ended(graph, layer->lengths, (Size)time, before, state)
                                   : state->hidden;
  }
  return graph_stack(graph, (NodeList){outputs, length}, 0);
}
