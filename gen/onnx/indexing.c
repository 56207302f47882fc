// Reading and writing by indices and by masks.
#include <inttypes.h>

#include "gen/nn/formula.h"
#include "gen/nn/scatter.h"
#include "gen/onnx/operators.h"

// One index that is known before the run makes a slice, which costs less and checks its bounds now.
const Node *onnx_gather(Call *call) {
  Graph *graph = call->graph;
  Folding *folding = call->translator->folding;
  const Node *x = input_tensor(call, 0), *indices = input_indices(call, 1);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank);
  bool is_single = size_total(graph, &indices->shape) == 1;
  const Folded *known = is_single && !folding_reads_inputs(folding, indices)
                            ? folding_evaluate(folding, indices)
                            : NULL;
  if (!known || known->has_sizes) return graph_take_wrapping(graph, x, axis, indices);
  int64_t index = input_int(call, 1, 0);
  Size length = dim(x, (int64_t)axis);
  if (!size_at_most(graph, index < 0 ? -index : index + 1, length))
    return graph_fail(graph, "%s has no position %" PRId64 " along dimension %zu",
                      op_describe(graph, x), index, axis);
  x = graph_narrow(graph, x, axis, index < 0 ? size_add(graph, length, index) : index, 1);
  return graph_regroup(graph, x, axis, axis + 1, indices->shape);
}

static const Node *wrapped_indices(Call *call, const Node *x, size_t axis) {
  input_of_rank(call, 1, x->shape.rank, x->shape.rank);
  return graph_wrap_index(call->graph, input_indices(call, 1), dim(x, (int64_t)axis));
}

const Node *onnx_gather_elements(Call *call) {
  const Node *x = input_tensor(call, 0);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank);
  return graph_gather_along(call->graph, x, axis, wrapped_indices(call, x, axis));
}

// The last axis of the second input holds a tuple of indices, for the axes after the batch's.
static Indexing index_by_tuples(Call *call, const Node *x, int64_t batch_rank) {
  Graph *graph = call->graph;
  const Node *tuples = input_indices(call, 1), *list[MAX_RANK];
  int64_t width = size_require_static(graph, dim(tuples, -1), "the length of an index");
  if (batch_rank < 0 || batch_rank >= (int64_t)tuples->shape.rank ||
      batch_rank + width > (int64_t)x->shape.rank)
    graph_fail(graph, "%s cannot index %s", op_describe(graph, tuples), op_describe(graph, x));
  size_t last = tuples->shape.rank - 1, count = 0;
  Shape common = shape_splice(graph, &tuples->shape, last, MAX_RANK, (Shape){0});
  for (int64_t i = 0; i < batch_rank + width && !graph->error; i++)
    list[count++] = i < batch_rank ? graph_positions(graph, common, (size_t)i)
                                   : graph_pick(graph, tuples, last, i - batch_rank);
  return indexing_of(graph, x, (NodeList){list, count});
}

const Node *onnx_gather_nd(Call *call) {
  const Node *x = input_tensor(call, 0);
  Indexing indexing = index_by_tuples(call, x, attribute_int(call, "batch_dims", 0));
  return graph_index(call->graph, x, &indexing);
}

static ScatterReduction read_reduction(Call *call, const Node *x) {
  static const Scalar combines[] = {SCALAR_SELECT, SCALAR_ADD, SCALAR_MUL,
                                    SCALAR_MAX,    SCALAR_MIN, SCALAR_ADD};
  int choice = attribute_choice(call, "reduction", "none add mul max min mean");
  return (ScatterReduction){combines[choice], .is_mean = choice == COUNT_OF(combines) - 1,
                            .stored = x->dtype};
}

const Node *onnx_scatter_elements(Call *call) {
  const Node *x = input_wide(call, 0);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank);
  const Node *indices = wrapped_indices(call, x, axis), *updates = input_wide(call, 2);
  if (call->graph->error || !shape_equal(&indices->shape, &updates->shape))
    return graph_fail(call->graph, "its indices and updates differ in shape");
  return graph_scatter_elements(call->graph, read_reduction(call, x), x, axis, indices, updates);
}

const Node *onnx_scatter_nd(Call *call) {
  const Node *x = input_wide(call, 0), *updates = input_wide(call, 2);
  Indexing indexing = index_by_tuples(call, x, 0);
  if (call->graph->error || !shape_equal(&indexing.shape, &updates->shape))
    return graph_fail(call->graph, "its updates do not fit its indices");
  return graph_index_put(call->graph, x, &indexing, updates, read_reduction(call, x));
}

// One number for each position along `axis` of `shape`, spread over that.
static const Node *along(Call *call, size_t index, Shape shape, size_t axis) {
  input_of_rank(call, index, 1, 1);
  return graph_place(call->graph, graph_cast(call->graph, input_indices(call, index), DTYPE_I64),
                     shape, axis);
}

const Node *onnx_tensor_scatter(Call *call) {
  Graph *graph = call->graph;
  const Node *cache = input_tensor(call, 0);
  size_t rank = cache->shape.rank, axis = attribute_axis(call, "axis", -2, rank);
  const Node *update = input_of_rank(call, 1, rank, rank);
  const Node *places = graph_positions(graph, update->shape, axis);
  if (input_value(call, 2))
    places = COMPUTE(graph, "$0 + $1", places, along(call, 2, update->shape, 0));
  if (attribute_choice(call, "mode", "linear circular"))
    places = COMPUTE(graph, "$0 % $1", places, graph_size(graph, dim(cache, (int64_t)axis)));
  return graph->error ? cache : graph_scatter_over(graph, cache, axis, places, update);
}

const Node *onnx_reverse_sequence(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, 0, 2, MAX_RANK);
  size_t time = attribute_axis(call, "time_axis", 0, 2);
  const Node *lengths = along(call, 1, x->shape, attribute_axis(call, "batch_axis", 1, 2));
  return graph_gather_along(graph, x, time,
                            COMPUTE(graph, "where($0 < $1, $1 - 1 - $0, $0)",
                                    graph_positions(graph, x->shape, time), lengths));
}

// ---- Masks, whose true elements decide the shape

static Size count_true(Call *call, const Node *mask) {
  const Folded *folded = call_evaluate(call, mask);
  Size count = 0;
  for (size_t i = 0; folded && i < folded->count; i++) count += folded->cells[i].integer != 0;
  return count;
}

const Node *onnx_compress(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0);
  const Node *mask = graph_cast(graph, input_of_rank(call, 1, 1, 1), DTYPE_BOOL);
  if (!attribute_find(call, "axis", ATTRIBUTE_INT)) x = graph_ravel(graph, x);
  return graph_take(graph, x, attribute_axis(call, "axis", 0, x->shape.rank),
                    graph_find_true(graph, mask, graph_iota(graph, count_true(call, mask))));
}

const Node *onnx_non_zero(Call *call) {
  Graph *graph = call->graph;
  const Node *mask = graph_cast(graph, input_tensor(call, 0), DTYPE_BOOL);
  return graph_swap_last_axes(
      graph, graph_nonzero(graph, mask, count_true(call, mask), graph_size(graph, 0)));
}
