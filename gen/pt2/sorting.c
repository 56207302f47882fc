// Sorting, and the statistics and searches that rest on order. NaN is the greatest element.

#include "gen/nn/sorting.h"
#include "gen/nn/gather.h"
#include "gen/nn/reductions.h"
#include "gen/pt2/aten.h"

// Equal elements keep their order, whether or not PyTorch promises it. The variant says that only
// the indices are wanted.
const Node *aten_sort(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_at_least_1d(graph, graph_widen(graph, arg_self(call)));
  size_t axis = arg_axis(call, "dim", call_is(call, "msort") ? 0 : -1, x->shape.rank);
  Size count = arg_size(call, "k", x->shape.dims[axis]);
  bool descending = arg_int(call, "descending|largest", arg(call, "k") != NULL);
  const Node *indices = graph_top_positions(graph, x, axis, count, descending);
  if (!arg_int(call, "stable", false)) indices = graph_any_tie(graph, indices, x, axis);
  if (!arg_int(call, "sorted", true)) {
    const Node *alike = graph_filled(graph, DTYPE_BOOL, 0, SHAPE(count));
    indices =
        graph_take(graph, indices, axis, graph_any_tie(graph, graph_iota(graph, count), alike, 0));
  }
  if (arg_self(call)->shape.rank == 0) indices = graph_pick(graph, indices, 0, 0);
  if (!call->op->variant) call_yield(call, graph_gather_along(graph, x, axis, indices));
  return indices;
}

// ---- Order statistics

// The operand with the axis to reduce last, or flattened if the op is given none.
typedef struct {
  SortedRows sorted;
  unsigned axes;  // That the operand loses.
} Rows;

static Rows read_rows(Call *call, bool flattens) {
  Graph *graph = call->graph;
  const Node *x = graph_widen(graph, arg_self(call));
  size_t rank = x->shape.rank, axis = arg_axis(call, "dim", -1, rank);
  if (rank == 0 || (flattens && !arg(call, "dim")))
    return (Rows){graph_sort_rows(graph, graph_ravel(graph, x)), axes_between(0, rank)};
  return (Rows){graph_sort_rows(graph, graph_move_axis(graph, x, axis, rank - 1)), 1U << axis};
}

// The element at one place of each sorted row, and where it or one of its equals lies.
static const Node *yield_place(Call *call, const Rows *rows, const Node *place) {
  Graph *graph = call->graph;
  const Node *position = graph_positions_at(graph, &rows->sorted, place);
  const Node *results[] = {graph_gather_along(graph, rows->sorted.x, rows->sorted.last, position),
                           graph_any_tie(graph, position, rows->sorted.x, rows->sorted.last)};
  for (size_t i = 0; i < COUNT_OF(results); i++)
    call_yield(
        call, keep_if_asked(call, graph_pick(graph, results[i], rows->sorted.last, 0), rows->axes));
  return NULL;
}

const Node *aten_kth_value(Call *call) {
  Rows rows = read_rows(call, false);
  return yield_place(
      call, &rows, graph_size(call->graph, size_subtract(call->graph, arg_size(call, "k", 1), 1)));
}

// Of two middle elements, the lower. The variant says that NaN is skipped.
const Node *aten_median(Call *call) {
  Rows rows = read_rows(call, true);
  if (dim(rows.sorted.x, -1) == 0 && !arg(call, "dim")) return FORMULA(call, "nan", NULL);
  return yield_place(call, &rows, graph_median_place(call->graph, &rows.sorted, call->op->variant));
}

const Node *aten_mode(Call *call) {
  Graph *graph = call->graph;
  Rows rows = read_rows(call, false);
  return yield_place(call, &rows, graph_mode_place(graph, &rows.sorted));
}

// The variant says that NaN is skipped.
const Node *aten_quantile(Call *call) {
  Graph *graph = call->graph;
  Rows rows = read_rows(call, true);
  const Node *q = arg_as(call, "q", call->dtype);
  int method = arg_choice(call, "interpolation", "linear lower higher midpoint nearest");
  const Node *y = graph_quantiles(graph, &rows.sorted, graph_ravel(graph, q),
                                  (QuantileMethod)method, call->op->variant, call->result_dtype);
  y = graph_move_axis(graph, y, rows.sorted.last, 0);
  if (arg_int(call, "keepdim", false)) y = graph_keep_axes(graph, y, rows.axes << 1);
  return q->shape.rank ? y : graph_pick(graph, y, 0, 0);
}

// ---- Searching

const Node *aten_search(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "out_int32");
  Value *sorted = arg_required(call, "boundaries|sorted_sequence");
  DType dtype = value_common_dtype(graph, arg_required(call, "self"), sorted);
  const Node *x = arg_as(call, "self", dtype), *bounds = value_read_as(graph, sorted, dtype);
  size_t last = bounds->shape.rank - 1;
  if (arg(call, "sorter"))
    bounds = graph_gather_along(graph, bounds, last, arg_tensor(call, "sorter"));
  bool right = arg_int(call, "right", false) + arg_choice(call, "side", "left right");
  return graph_reshape(
      graph, graph_search(graph, bounds, last, last ? x : graph_ravel(graph, x), right), x->shape);
}
