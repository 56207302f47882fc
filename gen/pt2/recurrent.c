// RNN, GRU and LSTM, as single cells and as stacks of layers.
#include "gen/nn/recurrent.h"
#include "gen/pt2/aten.h"

static const Node *list_item(Call *call, const char *name, size_t index) {
  const Value *list = arg_required(call, name);
  if (index >= list->count) return graph_fail(call->graph, "its %s are too few", name);
  return value_read_as(call->graph, list->items[index], call->dtype);
}

static RecurrentState arg_state(Call *call) {
  if (call->op->variant != CELL_LSTM) return (RecurrentState){arg_as(call, "hx", call->dtype)};
  return (RecurrentState){list_item(call, "hx", 0), list_item(call, "hx", 1)};
}

const Node *aten_recurrent_cell(Call *call) {
  DType dtype = call->dtype;
  RecurrentLayer layer = {(RecurrentCell)call->op->variant, arg_as(call, "w_ih", dtype),
                          arg_as(call, "w_hh", dtype), arg_optional(call, "b_ih", dtype),
                          arg_optional(call, "b_hh", dtype)};
  const Node *x = arg_operand(call);
  RecurrentState state = arg_state(call);
  call_yield(call, graph_recurrent_step(call->graph, &layer, x, &state));
  return state.memory;
}

// Each pass, which is one layer in one direction, has as many parameters as the next.
static RecurrentLayer read_layer(Call *call, size_t pass, size_t pass_count) {
  size_t each = arg_required(call, "params")->count / pass_count, next = pass * each;
  RecurrentLayer layer = {(RecurrentCell)call->op->variant, list_item(call, "params", next),
                          list_item(call, "params", next + 1)};
  if (arg_int(call, "has_biases", true)) {
    layer.input_bias = list_item(call, "params", next + 2);
    layer.hidden_bias = list_item(call, "params", next + 3);
  }
  if (each % 2) layer.projection = list_item(call, "params", next + each - 1);
  return layer;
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
  if (graph->error || pass_count == 0 || length == 0 || length > MAX_RECURRENT_STEPS / pass_count)
    return graph_fail(graph, "it must take between 1 and %d steps in all", MAX_RECURRENT_STEPS);

  RecurrentState first = arg_state(call);
  const Node **hidden = arena_alloc(graph->arena, pass_count, sizeof *hidden);
  const Node **memory = arena_alloc(graph->arena, pass_count, sizeof *memory);
  const Node *halves[2];
  for (size_t pass = 0; pass < pass_count; pass++) {
    RecurrentLayer layer = read_layer(call, pass, pass_count);
    RecurrentState state = {graph_pick(graph, first.hidden, 0, (Size)pass),
                            first.memory ? graph_pick(graph, first.memory, 0, (Size)pass) : NULL};
    halves[pass % directions] = graph_recurrent(graph, &layer, x, pass % directions, &state);
    if (pass % directions == directions - 1) x = graph_concat(graph, halves, directions, 2);
    hidden[pass] = graph_unsqueeze(graph, state.hidden, 0);
    if (state.memory) memory[pass] = graph_unsqueeze(graph, state.memory, 0);
  }
  call_yield(call, graph_move_axis(graph, x, 0, batch_first));
  call_yield(call, graph_concat(graph, hidden, pass_count, 0));
  return first.memory ? graph_concat(graph, memory, pass_count, 0) : NULL;
}
