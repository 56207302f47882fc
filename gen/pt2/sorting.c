// Sorting, and the statistics and searches that rest on order. NaN is the greatest element.
#include <math.h>

#include "gen/pt2/aten.h"

// Finds the best few one by one, which beats sorting all of a long axis.
static const Node *select_best(Call *call, const Node *x, size_t axis, Size count,
                               bool descending) {
  Graph *graph = call->graph;
  unsigned axes = 1U << axis;
  Scalar better = descending ? SCALAR_MAX : SCALAR_MIN;
  const Node *worst = graph_scalar(graph, x->dtype, descending ? -INFINITY : INFINITY);
  const Node *positions = graph_positions(graph, x->shape, axis);
  if (!descending) x = FORMULA(call, "where($0 != $0, inf, $0)", x);
  const Node **found = arena_alloc(graph->arena, (size_t)count, sizeof *found);
  for (Size i = 0; i < count; i++) {
    found[i] = graph_unsqueeze(
        graph, graph_locate(graph, x, graph_reduce(graph, better, x, axes), axes, positions), axis);
    const Node *taken = FORMULA(call, "$0 == $1", positions, found[i]);
    x = graph_select(graph, taken, worst, x);
    positions = graph_select(graph, taken, graph_integer(graph, DTYPE_I64, INT32_MAX), positions);
  }
  return graph_concat(graph, found, (size_t)count, axis);
}

// The positions of the first `count` elements in a stable sort.
static const Node *sorted_positions(Call *call, const Node *x, size_t axis, Size count,
                                    bool descending) {
  enum { FEW = 64, LONG_AXIS = 1024 };
  Graph *graph = call->graph;
  if (dtype_info(x->dtype)->is_float && count > 0 && count <= FEW &&
      x->shape.dims[axis] >= LONG_AXIS)
    return select_best(call, x, axis, count, descending);
  return graph_narrow(graph, graph_sort(graph, x, axis, descending), axis, 0, count);
}

// Equal elements keep their order, whether or not PyTorch promises it. The variant says that only
// the indices are wanted.
const Node *aten_sort(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_at_least_1d(graph, widened_self(call));
  size_t axis = arg_axis(call, "dim", call_is(call, "msort") ? 0 : -1, x->shape.rank);
  Size count = arg_size(call, "k", x->shape.dims[axis]);
  bool descending = arg_int(call, "descending|largest", arg(call, "k") != NULL);
  const Node *indices = sorted_positions(call, x, axis, count, descending);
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
  const Node *x;
  size_t last;
  unsigned axes;          // That the operand loses.
  const Node *positions;  // Sorted.
} Rows;

static Rows read_rows(Call *call, bool flattens) {
  Graph *graph = call->graph;
  const Node *x = widened_self(call);
  size_t rank = x->shape.rank, axis = arg_axis(call, "dim", -1, rank);
  Rows rows = {.axes = axes_between(0, rank)};
  if (rank == 0 || (flattens && !arg(call, "dim"))) {
    rows.x = graph_ravel(graph, x);
  } else {
    rows.last = rank - 1;
    rows.axes = 1U << axis;
    rows.x = graph_move_axis(graph, x, axis, rows.last);
  }
  rows.positions = sorted_positions(call, rows.x, rows.last, dim(rows.x, -1), false);
  return rows;
}

static const Node *reduce_rows(Graph *graph, Scalar combine, const Node *x) {
  return graph_unsqueeze(graph, graph_reduce_last(graph, combine, x), x->shape.rank - 1);
}

// The place, in each sorted row, of its last number. With `keeps_nan`, -1 if it has a NaN.
static const Node *last_place(Call *call, const Rows *rows, bool keeps_nan) {
  Graph *graph = call->graph;
  const Node *count = reduce_rows(graph, SCALAR_ADD,
                                  graph_cast(graph, FORMULA(call, "$0 == $0", rows->x), DTYPE_I64));
  return FORMULA(call, keeps_nan ? "where($0 == $1, $0 - 1, -1)" : "$0 - 1", count,
                 graph_size(graph, dim(rows->x, -1)));
}

// Where the elements lie that sort to `places`. -1 is the last.
static const Node *positions_at(Graph *graph, const Rows *rows, const Node *places) {
  Shape shape = shape_splice(graph, &rows->x->shape, rows->last, MAX_RANK, SHAPE(dim(places, -1)));
  places = graph_broadcast(graph, graph_wrap_index(graph, places, dim(rows->x, -1)), shape);
  return graph_gather_along(graph, rows->positions, rows->last, places);
}

// The element at one place of each sorted row, and where it or one of its equals lies.
static const Node *yield_place(Call *call, const Rows *rows, const Node *place) {
  Graph *graph = call->graph;
  const Node *position = positions_at(graph, rows, place);
  const Node *results[] = {graph_gather_along(graph, rows->x, rows->last, position),
                           graph_any_tie(graph, position, rows->x, rows->last)};
  for (size_t i = 0; i < COUNT_OF(results); i++)
    call_yield(call, keep_if_asked(call, graph_pick(graph, results[i], rows->last, 0), rows->axes));
  return NULL;
}

const Node *aten_kth_value(Call *call) {
  Rows rows = read_rows(call, false);
  return yield_place(
      call, &rows, graph_size(call->graph, size_subtract(call->graph, arg_size(call, "k", 1), 1)));
}

// Of two middle elements, the lower. The variant says that NaN is passed over.
const Node *aten_median(Call *call) {
  Rows rows = read_rows(call, true);
  if (dim(rows.x, -1) == 0 && !arg(call, "dim")) return FORMULA(call, "nan", NULL);
  return yield_place(
      call, &rows, FORMULA(call, "floor_div($0, 2)", last_place(call, &rows, !call->op->variant)));
}

// The least of the most frequent elements ends the first of the longest runs in a sorted row.
const Node *aten_mode(Call *call) {
  Graph *graph = call->graph;
  Rows rows = read_rows(call, false);
  const Node *sorted = graph_gather_along(graph, rows.x, rows.last, rows.positions);
  const Node *places = graph_positions(graph, sorted->shape, rows.last);
  const Node *starts = FORMULA(call, "where($0 == $1, 0, $2)", sorted,
                               graph_pad_axis(graph, sorted, rows.last, 1, -1, 0), places);
  const Node *runs =
      FORMULA(call, "$0 - $1", places, graph_scan(graph, SCALAR_MAX, starts, rows.last));
  const Node *ends =
      FORMULA(call, "where($0 == $1, $2, $3)", runs, reduce_rows(graph, SCALAR_MAX, runs), places,
              graph_size(graph, dim(sorted, -1)));
  return yield_place(call, &rows, reduce_rows(graph, SCALAR_MIN, ends));
}

// The variant says that NaN is passed over.
const Node *aten_quantile(Call *call) {
  static const char *const adjusted[] = {"$0", "floor($0)", "ceil($0)",
                                         "(floor($0) + ceil($0)) / 2", "round($0)"};
  Graph *graph = call->graph;
  Rows rows = read_rows(call, true);
  const Node *q = arg_as(call, "q", call->dtype);
  const Node *place =
      FORMULA(call, "where($1 < 0, -1, stored($0 * $1))", graph_ravel(graph, q),
              graph_cast(graph, last_place(call, &rows, !call->op->variant), call->dtype));
  place = FORMULA(
      call, adjusted[arg_choice(call, "interpolation", "linear lower higher midpoint nearest")],
      place);
  const Node *sides[] = {FORMULA(call, "floor($0)", place), FORMULA(call, "ceil($0)", place)};
  for (size_t i = 0; i < COUNT_OF(sides); i++)
    sides[i] = graph_gather_along(graph, rows.x, rows.last, positions_at(graph, &rows, sides[i]));
  const Node *y = FORMULA(call, "where($0 == floor($0), $1, $1 + ($2 - $1) * ($0 - floor($0)))",
                          place, sides[0], sides[1]);
  y = graph_move_axis(graph, y, rows.last, 0);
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
