// RNN, GRU and LSTM.
#include "gen/nn/recurrent.h"

#include <strings.h>

#include "gen/onnx/operators.h"

enum { SEQUENCE, INPUT_WEIGHT, HIDDEN_WEIGHT, BIASES, LENGTHS, HIDDEN, MEMORY, PEEPHOLES };

// For each gate in the order of gen/nn/recurrent.h, its place in ONNX's order.
static Shape gate_order(RecurrentCell cell) {
  return cell == CELL_LSTM ? SHAPE(0, 2, 3, 1) : cell == CELL_GRU ? SHAPE(1, 0, 2) : SHAPE(0);
}

static const Node *reorder_gates(Graph *graph, const Node *x, Shape order) {
  Size size = size_divide(graph, dim(x, 0), (Size)order.rank);
  const Node *gates[MAX_RANK];
  for (size_t i = 0; i < order.rank; i++)
    gates[i] = graph_narrow(graph, x, 0, size_multiply(graph, order.dims[i], size), size);
  return graph_reshape(graph, graph_concat(graph, gates, order.rank, 0), x->shape);
}

static const Node *read_direction(Call *call, size_t index, size_t rank, Size direction) {
  return graph_pick(call->graph, graph_widen(call->graph, input_of_rank(call, index, rank, rank)),
                    0, direction);
}

// Only the default activations are supported, and Relu for an RNN.
static RecurrentCell read_cell(Call *call, Size direction) {
  static const char *const usual[] = {"Sigmoid", "Tanh", "Tanh"};
  RecurrentCell cell = (RecurrentCell)call->op->variant;
  const AttributeProto *given = attribute_find(call, "activations", ATTRIBUTE_STRINGS);
  size_t count = cell == CELL_LSTM  ? 3
                 : cell == CELL_GRU ? 2
                                    : 1,
         first = (size_t)direction * count;
  for (size_t i = 0; given && i < count && first + i < given->n_strings; i++) {
    const char *name = given->strings[first + i];
    if (count == 1 && strcasecmp(name, "Relu") == 0) return CELL_RELU;
    if (strcasecmp(name, usual[i + (count == 1)]) != 0)
      graph_fail(call->graph, "tank does not support its activation %.80s", name);
  }
  return cell;
}

static RecurrentLayer read_layer(Call *call, Size direction) {
  Graph *graph = call->graph;
  RecurrentLayer layer = {read_cell(call, direction)};
  Shape order = gate_order(layer.cell);
  layer.input_weight =
      reorder_gates(graph, read_direction(call, INPUT_WEIGHT, 3, direction), order);
  layer.hidden_weight =
      reorder_gates(graph, read_direction(call, HIDDEN_WEIGHT, 3, direction), order);
  if (input_value(call, BIASES)) {
    const Node *both = graph_reshape(graph, read_direction(call, BIASES, 2, direction),
                                     SHAPE(2, dim(layer.input_weight, 0)));
    layer.input_bias = reorder_gates(graph, graph_pick(graph, both, 0, 0), order);
    layer.hidden_bias = reorder_gates(graph, graph_pick(graph, both, 0, 1), order);
  }
  if (input_value(call, LENGTHS))
    layer.lengths = graph_cast(graph, input_of_rank(call, LENGTHS, 1, 1), DTYPE_I64);
  if (layer.cell == CELL_GRU)
    layer.resets_first = !attribute_int(call, "linear_before_reset", false);
  if (layer.cell != CELL_LSTM) return layer;
  if (attribute_int(call, "input_forget", false))
    graph_fail(graph, "tank does not support input_forget");
  if (input_value(call, PEEPHOLES))
    layer.peepholes =
        reorder_gates(graph, read_direction(call, PEEPHOLES, 2, direction), SHAPE(0, 2, 1));
  return layer;
}

// x is [time, batch, features].
static const Node *read_state(Call *call, size_t index, const Node *x, bool is_batch_first,
                              Size direction) {
  Graph *graph = call->graph;
  if (!input_value(call, index))
    return graph_filled(graph, x->dtype, 0,
                        SHAPE(dim(x, 1), dim(input_tensor(call, HIDDEN_WEIGHT), -1)));
  return graph_pick(graph, graph_widen(graph, input_of_rank(call, index, 3, 3)), is_batch_first,
                    direction);
}

const Node *onnx_recurrent(Call *call) {
  enum { FORWARD, REVERSE, BOTH };
  Graph *graph = call->graph;
  bool is_batch_first = attribute_int(call, "layout", false),
       is_lstm = call->op->variant == CELL_LSTM;
  int way = attribute_choice(call, "direction", "forward reverse bidirectional");
  attribute_ignore(call, "hidden_size activation_alpha activation_beta");
  const Node *x = graph_move_axis(graph, graph_widen(graph, input_of_rank(call, SEQUENCE, 3, 3)),
                                  is_batch_first, 0);
  const Node *outputs[2], *hidden[2], *memory[2];
  size_t count = way == BOTH ? 2 : 1;
  for (size_t i = 0; i < count; i++) {
    RecurrentLayer layer = read_layer(call, (Size)i);
    RecurrentState state = {read_state(call, HIDDEN, x, is_batch_first, (Size)i),
                            is_lstm ? read_state(call, MEMORY, x, is_batch_first, (Size)i) : NULL};
    outputs[i] = graph_recurrent(graph, &layer, x, way == REVERSE || i == 1, &state);
    hidden[i] = state.hidden;
    memory[i] = state.memory;
  }
  const Node *y = graph_stack(graph, (NodeList){outputs, count}, 1);
  output_add(call, is_batch_first ? graph_move_axis(graph, y, 2, 0) : y);
  output_add(call, graph_stack(graph, (NodeList){hidden, count}, is_batch_first));
  return is_lstm ? graph_stack(graph, (NodeList){memory, count}, is_batch_first) : NULL;
}
