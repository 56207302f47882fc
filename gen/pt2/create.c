// New tensors, and copies.
#include <math.h>

#include "gen/pt2/aten.h"

// What `empty` holds is up to the implementation, and here it is zeros.
const Node *aten_full(Call *call) {
  arg_ignore(call, "self|stride|physical_layout");
  Shape shape =
      arg(call, "size") || !arg(call, "self") ? arg_shape(call, "size") : arg_self(call)->shape;
  call->dtype = call->result_dtype;
  return graph_broadcast(call->graph, aten_formula(call), shape);
}

static Size arange_count(Call *call) {
  Graph *graph = call->graph;
  bool has_reals = false;
  for (size_t i = 0; i < call->argument_count; i++)
    has_reals |= call->arguments[i].value->kind == VALUE_REAL;
  if (has_reals) {
    double count =
        ceil((arg_real(call, "end", 0) - arg_real(call, "start", 0)) / arg_real(call, "step", 1));
    return count > 0 ? (Size)fmin(count, (double)SIZE_LIMIT) : 0;
  }
  Size step = arg_size(call, "step", 1);
  Size backwards = size_subtract(graph, arg_size(call, "start", 0), arg_size(call, "end", 0));
  if (size_is_static(step) && step < 0) {
    step = -step;
    backwards = size_subtract(graph, 0, backwards);
  }
  Size padded = size_subtract(graph, size_subtract(graph, step, 1), backwards);
  return size_max(graph, size_divide(graph, padded, step), 0);
}

const Node *aten_arange(Call *call) {
  Graph *graph = call->graph;
  const Node *steps = graph_cast(graph, graph_iota(graph, arange_count(call)), call->dtype);
  return FORMULA(call, arg(call, "start") ? "$0 * step=1 + start" : "$0 * step=1", steps);
}

// Counts from the nearer end, as PyTorch does, so that both ends are exact.
const Node *aten_linspace(Call *call) {
  Graph *graph = call->graph;
  if (!dtype_info(call->dtype)->is_float) call->dtype = DTYPE_F32;
  Size count = arg_size(call, "steps", 1);
  const Node *i = graph_cast(graph, graph_iota(graph, count), call->dtype);
  const Node *last =
      graph_size_as(graph, size_max(graph, size_subtract(graph, count, 1), 1), call->dtype);
  const Node *step = FORMULA(call, "(end - start) / $0", last);
  return FORMULA(call, "where($0 * 2 < $1, start + $2 * $0, end - $2 * ($1 - $0))", i, last, step);
}

const Node *aten_eye(Call *call) {
  Size rows = arg_size(call, "n", 0);
  Shape shape = SHAPE(rows, arg_size(call, "m", rows));
  return FORMULA(call, "$0 == $1", graph_positions(call->graph, shape, 0),
                 graph_positions(call->graph, shape, 1));
}

const Node *aten_one_hot(Call *call) {
  Graph *graph = call->graph;
  Size count = arg_size(call, "num_classes", -1);
  if (count == -1) return graph_fail(graph, "its shape depends on the data; give num_classes");
  const Node *classes = graph_iota(graph, count);
  const Node *checked = graph_take(graph, classes, 0, arg_self(call));
  return FORMULA(call, "$0 == $1", graph_unsqueeze(graph, checked, checked->shape.rank), classes);
}

const Node *aten_triangle(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call);
  Shape matrix = SHAPE(dim(x, -2), dim(x, -1));
  const Node *diagonals = FORMULA(call, "$0 - $1", graph_positions(graph, matrix, 1),
                                  graph_positions(graph, matrix, 0));
  return FORMULA(call, call->op->formula, diagonals,
                 graph_size(graph, arg_size(call, "diagonal", 0)));
}

// The variant says upper.
const Node *aten_triangle_indices(Call *call) {
  return graph_triangle_indices(call->graph, arg_int(call, "row", 0), arg_int(call, "col", 0),
                                arg_int(call, "offset", 0), call->op->variant);
}

// The variant says that it always copies. Otherwise it may give back the tensor itself.
const Node *aten_convert(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "other");
  if (arg_first(call)->piece) {
    Piece piece = *arg_first(call)->piece;
    piece.whole = value_of_node(graph, value_read_as(graph, piece.whole, call->result_dtype));
    return call_yield_value(call, value_of_piece(graph, piece));
  }
  const Node *x = arg_self(call);
  if (arg_int(call, "copy", call->op->variant) || x->dtype != call->result_dtype) return x;
  return call_yield_value(call, value_opaque_view(call->graph, arg_first(call), x));
}

const Node *aten_copy(Call *call) {
  const Node *source = arg_as(call, "src", call->result_dtype);
  Shape shape = arg_self(call)->shape;
  while (source->shape.rank > shape.rank) source = graph_pick(call->graph, source, 0, 0);
  return graph_broadcast(call->graph, source, shape);
}
