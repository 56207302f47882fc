// New tensors, and copies.
#include <math.h>

#include "gen/nn/rearrange.h"
#include "gen/pt2/aten.h"

// What `empty` holds is up to the implementation, and here it is zeros.
const Node *aten_full(Call *call) {
  arg_ignore(call, "self|stride|physical_layout");
  Shape shape =
      arg(call, "size") || !arg(call, "self") ? arg_shape(call, "size") : arg_self(call)->shape;
  call->dtype = call->result_dtype;
  return graph_broadcast(call->graph, aten_formula(call), shape);
}

// ---- Sequences

// PyTorch works sequences out in f64, which a device may lack. So one that is short, and known now,
// is worked out here and becomes a constant. Any other is computed as `call->dtype`.
static const Node *tabulate(Call *call, Size count,
                            const Node *(*sequence)(Call *call, const Node *positions)) {
  enum { MAX_COUNT = 1 << 16 };
  Graph *graph = call->graph;
  bool is_known = count >= 0 && count <= MAX_COUNT && !graph->error;
  for (size_t i = 0; i < call->argument_count; i++) {
    const Value *value = call->arguments[i].value;
    is_known &= value_is_constant(value) || value->kind == VALUE_NONE;
  }
  if (!is_known) return sequence(call, graph_cast(graph, graph_iota(graph, count), call->dtype));

  Arena *scratch = arena_create();
  Call host = *call;
  host.graph = graph_create(scratch);
  host.dtype = DTYPE_F64;
  const Node *node =
      sequence(&host, graph_cast(host.graph, graph_iota(host.graph, count), DTYPE_F64));
  graph_output(host.graph, "", graph_cast(host.graph, node, DTYPE_F64));
  Tensor *values;
  node = graph_accept(graph, graph_evaluate(host.graph, NULL, scratch, &values))
             ? graph_constant_of(graph, call->result_dtype, values->shape, values->data)
             : &harmless_node;
  arena_destroy(scratch);
  return node;
}

static bool is_real(const Value *value) { return value->kind == VALUE_REAL; }

static bool is_fraction(const Value *value) {
  return is_real(value) && value->real != trunc(value->real);
}

// Only int64 has its bounds truncated before they are counted.
static Size arange_count(Call *call) {
  Graph *graph = call->graph;
  if (call_find(call, is_real)) {
    double numbers[] = {arg_real(call, "start", 0), arg_real(call, "end", 0),
                        arg_real(call, "step", 1)};
    for (size_t i = 0; i < COUNT_OF(numbers) && call->dtype == DTYPE_I64; i++)
      numbers[i] = trunc(numbers[i]);
    double count = ceil((numbers[1] - numbers[0]) / numbers[2]);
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

static const Node *arange_at(Call *call, const Node *positions) {
  return FORMULA(call, arg(call, "start") ? "$0 * step=1 + start" : "$0 * step=1", positions);
}

const Node *aten_arange(Call *call) {
  Graph *graph = call->graph;
  Size count = arange_count(call);
  if (!dtype_info(call->dtype)->is_float || !call_find(call, is_real)) call->dtype = DTYPE_I64;
  if (call->dtype == DTYPE_I64) return arange_at(call, graph_iota(graph, count));
  if (call_find(call, is_fraction)) return tabulate(call, count, arange_at);
  return arange_at(call, graph_cast(graph, graph_iota(graph, count), call->dtype));
}

// Counts from the nearer end, as PyTorch does, so that both ends are exact. The ends first take the
// result's dtype. The steps are rounded to `precision`.
static const Node *between_ends(Call *call, const Node *positions, DType precision) {
  Graph *graph = call->graph;
  const Node *start = graph_cast(graph, arg_as(call, "start", call->result_dtype), call->dtype);
  const Node *end = graph_cast(graph, arg_as(call, "end", call->result_dtype), call->dtype);
  Call steps = *call;
  steps.result_dtype = precision;
  const Node *is_early = FORMULA(call, "$0 < max(floor(steps / 2), 1)", positions);
  const Node *away = FORMULA(&steps,
                             "step := stored(stored($1 - $0) / stored(max(steps - 1, 1))); "
                             "step * stored(where($2, $3, $3 + 1 - steps))",
                             start, end, is_early, positions);
  if (op_compute_dtype(precision) != precision) away = call_stored(&steps, away);
  return FORMULA(call, "where($2, $0, $1) + $3", start, end, is_early, away);
}

static const Node *linspace_at(Call *call, const Node *positions) {
  return between_ends(call, positions, call->result_dtype);
}

static const Node *logspace_at(Call *call, const Node *positions) {
  if (dim(positions, 0) == 1) return FORMULA(call, "pow(base=10, start + $0)", positions);
  return FORMULA(call, "pow(base=10, $0)", between_ends(call, positions, call->dtype));
}

// The variant is set for logspace.
const Node *aten_linspace(Call *call) {
  if (!dtype_info(call->dtype)->is_float) call->dtype = DTYPE_F64;
  return tabulate(call, arg_size(call, "steps", 1), call->op->variant ? logspace_at : linspace_at);
}

// The formula is given each position's angle along one period.
static const Node *window_at(Call *call, const Node *positions) {
  const Node *angle = FORMULA(call, "2 * pi * $0 / (window_length - 1 + periodic=1)", positions);
  return FORMULA(call, "where(window_length == 1, 1, $0)", FORMULA(call, call->op->formula, angle));
}

const Node *aten_window(Call *call) {
  return tabulate(call, arg_size(call, "window_length", 0), window_at);
}

// The variant says that the negative frequencies are left out.
static const Node *frequency_at(Call *call, const Node *positions) {
  return FORMULA(call,
                 call->op->variant ? "$0 / (n * d=1)" : "where(2 * $0 < n, $0, $0 - n) / (n * d=1)",
                 positions);
}

const Node *aten_frequencies(Call *call) {
  Graph *graph = call->graph;
  Size count = arg_size(call, "n", 0);
  if (call->op->variant) count = size_add(graph, size_divide(graph, count, 2), 1);
  return tabulate(call, count, frequency_at);
}

// ---- Patterns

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
  const Node *diagonals = graph_diagonal_offsets(graph, arg_self(call));
  return FORMULA(call, call->op->formula, diagonals,
                 graph_size(graph, arg_size(call, "diagonal", 0)));
}

// A tall matrix may wrap: its diagonal then starts again after every gap of one row.
const Node *aten_fill_diagonal(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_self(call), *rows = graph_positions(graph, x->shape, 0);
  if (arg_int(call, "wrap", false))
    rows = FORMULA(call, "$0 % ($1 + 1)", rows, graph_size(graph, dim(x, 1)));
  const Node *hits = graph_scalar(graph, DTYPE_BOOL, true);
  for (size_t axis = 1; axis < x->shape.rank; axis++)
    hits = FORMULA(call, "$0 & $1 == $2", hits, rows, graph_positions(graph, x->shape, axis));
  return graph_select(graph, hits, arg_as(call, "fill_value", x->dtype), x);
}

// The variant is set for triu_indices.
const Node *aten_triangle_indices(Call *call) {
  return graph_triangle_indices(call->graph, arg_int(call, "row", 0), arg_int(call, "col", 0),
                                arg_int(call, "offset", 0), call->op->variant);
}

// ---- Copies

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
  return call_yield_value(call, value_opaque_view(graph, arg_first(call), x));
}

const Node *aten_copy(Call *call) {
  const Node *source = arg_as(call, "src", call->result_dtype);
  Shape shape = arg_self(call)->shape;
  while (source->shape.rank > shape.rank) source = graph_pick(call->graph, source, 0, 0);
  return graph_broadcast(call->graph, source, shape);
}
