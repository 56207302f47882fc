// RNN, GRU and LSTM, unrolled over time.
#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"

enum { MAX_STEPS = 1 << 14 };  // Over all layers and directions.

// The biases and the projection are optional.
typedef struct {
  const Node *input_weight, *hidden_weight, *input_bias, *hidden_bias, *projection;
} Weights;

typedef struct {
  const Node *hidden;
  const Node *memory;  // Only an LSTM's.
} State;

static const Node *gate(Graph *graph, const Node *gates, Size index, Size count) {
  Size size = size_divide(graph, dim(gates, -1), count);
  return graph_narrow(graph, gates, gates->shape.rank - 1, size_multiply(graph, index, size), size);
}

// `x` has been through the input's weight already.
static State step(Call *call, const Weights *weights, const Node *x, State state) {
  Graph *graph = call->graph;
  const Node *h = graph_linear(graph, state.hidden, weights->hidden_weight, weights->hidden_bias);
  const Node *sum = FORMULA(call, "$0 + $1", x, h);
  if (call->op->variant == CELL_GRU) {
    const Node *fresh = FORMULA(call, "tanh($0 + sigmoid($1) * $2)", gate(graph, x, 2, 3),
                                gate(graph, sum, 0, 3), gate(graph, h, 2, 3));
    return (State){
        FORMULA(call, "($0 - $1) * sigmoid($2) + $1", state.hidden, fresh, gate(graph, sum, 1, 3))};
  }
  if (call->op->variant != CELL_LSTM)
    return (State){FORMULA(call, call->op->variant == CELL_TANH ? "tanh($0)" : "relu($0)", sum)};
  state.memory = FORMULA(call, "sigmoid($1) * $3 + sigmoid($0) * tanh($2)", gate(graph, sum, 0, 4),
                         gate(graph, sum, 1, 4), gate(graph, sum, 2, 4), state.memory);
  state.hidden = FORMULA(call, "sigmoid($0) * tanh($1)", gate(graph, sum, 3, 4), state.memory);
  if (weights->projection)
    state.hidden = graph_linear(graph, state.hidden, weights->projection, NULL);
  return state;
}

static const Node *list_item(Call *call, const char *name, size_t index) {
  const Value *list = arg_required(call, name);
  if (index >= list->count) return graph_fail(call->graph, "its %s are too few", name);
  return value_read_as(call->graph, list->items[index], call->dtype);
}

static State arg_state(Call *call) {
  if (call->op->variant != CELL_LSTM) return (State){arg_as(call, "hx", call->dtype)};
  return (State){list_item(call, "hx", 0), list_item(call, "hx", 1)};
}

const Node *aten_recurrent_cell(Call *call) {
  DType dtype = call->dtype;
  Weights weights = {arg_as(call, "w_ih", dtype), arg_as(call, "w_hh", dtype),
                     arg_optional(call, "b_ih", dtype), arg_optional(call, "b_hh", dtype)};
  const Node *x =
      graph_linear(call->graph, arg_operand(call), weights.input_weight, weights.input_bias);
  State state = step(call, &weights, x, arg_state(call));
  call_yield(call, state.hidden);
  return state.memory;
}

// Each pass, which is one layer in one direction, has as many parameters as the next.
static Weights pass_weights(Call *call, size_t pass, size_t pass_count) {
  size_t each = arg_required(call, "params")->count / pass_count, next = pass * each;
  Weights weights = {list_item(call, "params", next), list_item(call, "params", next + 1)};
  if (arg_int(call, "has_biases", true)) {
    weights.input_bias = list_item(call, "params", next + 2);
    weights.hidden_bias = list_item(call, "params", next + 3);
  }
  if (each % 2) weights.projection = list_item(call, "params", next + each - 1);
  return weights;
}

// Runs over x[time, batch, feature], and gives the hidden state at each time.
static const Node *run_pass(Call *call, const Weights *weights, const Node *x, bool backward,
                            State *state) {
  Graph *graph = call->graph;
  size_t length = (size_t)dim(x, 0);
  x = graph_linear(graph, x, weights->input_weight, weights->input_bias);
  const Node **outputs = arena_alloc(graph->arena, length, sizeof *outputs);
  for (size_t i = 0; i < length; i++) {
    size_t time = backward ? length - 1 - i : i;
    *state = step(call, weights, graph_pick(graph, x, 0, (Size)time), *state);
    outputs[time] = graph_unsqueeze(graph, state->hidden, 0);
  }
  return graph_concat(graph, outputs, length, 0);
}

const Node *aten_recurrent(Call *call) {
  Graph *graph = call->graph;
  bool trains = arg_int(call, "train", false), batch_first = arg_int(call, "batch_first", false);
  if (arg_real(call, "dropout", 0) != 0 && trains)
    return graph_fail(graph, "it drops elements at random; call model.eval() before exporting");
  const Node *x = graph_move_axis(graph, arg_operand(call), batch_first, 0);
  size_t directions = arg_int(call, "bidirectional", false) ? 2 : 1;
  size_t pass_count = directions * (size_t)arg_int(call, "num_layers", 1);
  size_t length = (size_t)size_require_static(graph, dim(x, 0), "its sequence's length");
  if (graph->error || pass_count == 0 || length == 0 || length > MAX_STEPS / pass_count)
    return graph_fail(graph, "it must take between 1 and %d steps in all", MAX_STEPS);

  State first = arg_state(call);
  const Node **hidden = arena_alloc(graph->arena, pass_count, sizeof *hidden);
  const Node **memory = arena_alloc(graph->arena, pass_count, sizeof *memory);
  const Node *halves[2];
  for (size_t pass = 0; pass < pass_count; pass++) {
    Weights weights = pass_weights(call, pass, pass_count);
    State state = {graph_pick(graph, first.hidden, 0, (Size)pass),
                   first.memory ? graph_pick(graph, first.memory, 0, (Size)pass) : NULL};
    halves[pass % directions] = run_pass(call, &weights, x, pass % directions, &state);
    if (pass % directions == directions - 1) x = graph_concat(graph, halves, directions, 2);
    hidden[pass] = graph_unsqueeze(graph, state.hidden, 0);
    if (state.memory) memory[pass] = graph_unsqueeze(graph, state.memory, 0);
  }
  call_yield(call, graph_move_axis(graph, x, 0, batch_first));
  call_yield(call, graph_concat(graph, hidden, pass_count, 0));
  return first.memory ? graph_concat(graph, memory, pass_count, 0) : NULL;
}
