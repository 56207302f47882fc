#include "gen/pt2/selection.h"

#include "gen/nn/gather.h"
#include "gen/ops/primitive.h"
#include "gen/pt2/aten.h"

Value *selection_of(Graph *graph, const Node *x, const Node *mask, size_t first) {
  const Node *whole = graph_flatten(graph, x, first, first + mask->shape.rank);
  return value_of_selection(graph, (Selection){value_of_node(graph, whole), first, mask});
}

static const Node *flat_mask(Graph *graph, const Node *mask) {
  return graph_cast(graph, graph_ravel(graph, mask), DTYPE_BOOL);
}

static const Node *count_selected(Graph *graph, const Node *mask) {
  return graph_reduce(graph, SCALAR_ADD, graph_cast(graph, flat_mask(graph, mask), DTYPE_I64), 1);
}

const Node *selection_read_at(Graph *graph, const Selection *selection, const Node *mask) {
  const Node *whole = value_read(graph, selection->whole);
  if (mask == selection->mask) return whole;
  const Node *own = flat_mask(graph, selection->mask);
  const Node *sources =
      graph_find_true(graph, own, graph_count_before(graph, flat_mask(graph, mask)));
  const Node *last = graph_size(graph, size_subtract(graph, dim(own, 0), 1));
  return graph_take(graph, whole, selection->axis, graph_binary(graph, SCALAR_MIN, sources, last));
}

// `whole`, with `fill` in place of what is not selected.
static const Node *fill_rest(Graph *graph, const Selection *selection, const Node *whole,
                             Cell fill) {
  const Node *mask =
      graph_place(graph, flat_mask(graph, selection->mask), whole->shape, selection->axis);
  return graph_select(graph, mask, whole,
                      dtype_info(whole->dtype)->is_float
                          ? graph_scalar(graph, whole->dtype, fill.real)
                          : graph_integer(graph, whole->dtype, fill.integer));
}

// How many axes follow the selected one. Broadcasting does not change that.
static size_t axes_after(Graph *graph, const Selection *selection) {
  return value_read(graph, selection->whole)->shape.rank - selection->axis - 1;
}

// ---- Elementwise ops

static bool is_elementwise(Call *call) {
  if (call->op->translate == aten_convert) return arg_first(call)->selection;
  static Translation *const translations[] = {
      aten_formula, aten_compare, aten_logical, aten_add,  aten_multiply, aten_divide,
      aten_clamp,   aten_round,   aten_pow,     aten_gelu, aten_shift,    aten_nan_to_num};
  for (size_t i = 0; i < COUNT_OF(translations); i++)
    if (call->op->translate == translations[i]) return true;
  return false;
}

static Value *align(Call *call, const char *name, Value *value, void *context) {
  Graph *graph = call->graph;
  const Selection *first = context;
  if (!value->selection || axes_after(graph, value->selection) != axes_after(graph, first))
    return value;
  Selection aligned = {.axis = value->selection->axis, .mask = first->mask};
  const Node *whole = selection_read_at(graph, value->selection, first->mask);
  // What is not selected must not divide by zero.
  if (op_is_integer(whole->dtype) && call_is(call, "div divide floor_divide remainder fmod"))
    whole = fill_rest(graph, &aligned, whole, (Cell){.integer = 1});
  else if (value->selection->mask == first->mask)
    return value->selection->whole;
  return value_of_node(graph, whole);
}

static void map(Call *call, Selection first, Value *destination) {
  Graph *graph = call->graph;
  const Value *results = call_translate_with(call, align, &first);
  if (graph->error) return;
  Value *whole = results->items[0];
  if (!whole->base)
    whole->node = graph_cast(graph, graph_round(graph, whole->node), call->result_dtype);
  if (destination) value_write(graph, destination->selection->whole, whole->node);
  Selection result = {whole, whole->node->shape.rank - axes_after(graph, &first) - 1, first.mask};
  call_yield_value(call, destination ? destination : value_of_selection(graph, result));
}

// ---- Reductions

static Value *substitute(Call *call, const char *name, Value *value, void *context) {
  return value->selection ? context : value;
}

// What is not selected becomes the reduction's identity, and a mean is then corrected for it.
static void reduce(Call *call, const Selection *selection) {
  Graph *graph = call->graph;
  const Node *whole = value_read(graph, selection->whole);
  Scalar combine = call_is(call, "sum mean any") ? SCALAR_ADD
                   : call_is(call, "prod all")   ? SCALAR_MUL
                   : call_is(call, "max amax")   ? SCALAR_MAX
                                                 : SCALAR_MIN;
  Value *filled =
      value_of_node(graph, fill_rest(graph, selection, whole, op_identity(combine, whole->dtype)));
  const Value *results = call_translate_with(call, substitute, filled);
  if (graph->error) return;
  const Node *result = results->items[0]->node;
  if (call_is(call, "mean"))
    result = FORMULA(call, "$0 * $1 / $2", result,
                     graph_size_as(graph, dim(whole, (int64_t)selection->axis), result->dtype),
                     graph_cast(graph, count_selected(graph, selection->mask), result->dtype));
  call_yield(call, result);
}

static bool reduces_away(Call *call, const Selection *selection) {
  size_t rank = value_read(call->graph, selection->whole)->shape.rank;
  if (call_is(call, "max min")) return call->argument_count == 1;
  return call_is(call, "sum mean prod amax amin any all") &&
         arg_axes(call, "dim", rank) >> selection->axis & 1;
}

static void measure(Call *call, const Selection *selection) {
  Graph *graph = call->graph;
  arg_ignore(call, "self");
  const Shape *shape = &value_read(graph, selection->whole)->shape;
  size_t axis = arg_axis(call, "dim", 0, shape->rank);
  call_yield_value(call, axis == selection->axis
                             ? value_of_number(graph, count_selected(graph, selection->mask))
                             : value_of_size(graph, shape->dims[axis]));
}

static bool is_selection(const Value *value) { return value->selection; }

bool selection_translate(Call *call, Value *destination) {
  const Value *first = call_find(call, is_selection);
  if (!first || (destination && destination != first)) return false;
  if (is_elementwise(call))
    map(call, *first->selection, destination);
  else if (call_is(call, "sym_size"))
    measure(call, first->selection);
  else if (reduces_away(call, first->selection))
    reduce(call, first->selection);
  else
    return false;
  return true;
}
