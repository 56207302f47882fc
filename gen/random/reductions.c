// Random steps that combine or order the elements along some axes.
#include "gen/nn/reductions.h"

#include "gen/nn/gather.h"
#include "gen/random/steps.h"

enum {
  MAX_TERM = 8,           // A long sum of larger floats would overflow f16.
  MAX_FLOAT_FACTORS = 4,  // A longer product could overflow in one order and not in another.
  MAX_CONTRACTED_RANK = 5,
};

static Scalar draw_combine(Draft *draft, const Node *x, unsigned axes) {
  if (x->dtype == DTYPE_BOOL || draft_one_in(draft, 3))
    return ONE_OF(draft, Scalar, SCALAR_MAX, SCALAR_MIN);
  int64_t count = draft_number_of(draft, size_along(draft->graph, &x->shape, axes));
  bool can_multiply = count <= MAX_FLOAT_FACTORS || !is_float(x->dtype);
  return can_multiply && draft_one_in(draft, 4) ? SCALAR_MUL : SCALAR_ADD;
}

static bool selects(Scalar combine) { return combine == SCALAR_MAX || combine == SCALAR_MIN; }

static Step reduce(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  unsigned axes = 1 + (unsigned)draft_below(draft, (1u << x->node->shape.rank) - 1);
  Scalar combine = draw_combine(draft, x->node, axes);
  const Node *terms = selects(combine) ? x->node : draft_limit(draft, x, MAX_TERM);
  return (Step){graph_reduce(draft->graph, combine, terms, axes), x->is_exact && selects(combine)};
}

static Step scan(Draft *draft) {
  const Value *x = draft_operand(draft, (Needs){1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  Scalar combine = draw_combine(draft, x->node, 1u << axis);
  const Node *terms = selects(combine) ? x->node : draft_limit(draft, x, MAX_TERM);
  return (Step){graph_scan(draft->graph, combine, terms, axis), x->is_exact && selects(combine)};
}

// The letters of one term of an equation, sometimes in another order.
static const char *spell_term(Draft *draft, const char *letters, size_t count) {
  char *term = arena_strndup(draft->graph->arena, letters, count);
  size_t order[MAX_RANK];
  if (draft_one_in(draft, 2)) return term;
  draft_shuffle(draft, order, count);
  for (size_t i = 0; i < count; i++) term[i] = letters[order[i]];
  return term;
}

// Each of x's dimensions is a batch, a row or summed over. The other factor usually adds columns.
static Step contract(Draft *draft) {
  enum { BATCH, ROW, SUMMED };
  const Value *x = draft_operand(draft, (Needs){1, MAX_CONTRACTED_RANK, !draft_one_in(draft, 4)});
  if (x->node->dtype == DTYPE_BOOL) return (Step){x->node};
  Shape sizes = x->node->shape;
  size_t rank = sizes.rank, surely_summed = draft_below(draft, rank);
  if (!draft_one_in(draft, 8)) sizes.dims[sizes.rank++] = draft_size(draft);
  char factor[MAX_RANK], result[MAX_RANK];
  size_t factor_rank = 0, result_rank = 0;
  for (size_t i = 0; i < sizes.rank; i++) {
    int role = i == rank            ? BATCH
               : i == surely_summed ? SUMMED
                                    : ONE_OF(draft, int, BATCH, ROW, ROW, ROW, SUMMED);
    if (role != ROW) factor[factor_rank++] = (char)('a' + i);
    if (role != SUMMED) result[result_rank++] = (char)('a' + i);
  }
  const char *factor_term = spell_term(draft, factor, factor_rank);
  const char *result_term = spell_term(draft, result, result_rank);
  Shape shape = {factor_rank};
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = sizes.dims[factor_term[i] - 'a'];
  const Node *a = draft_limit(draft, x, MAX_TERM);
  const Node *b = draft_limit(draft, draft_new(draft, a->dtype, shape), MAX_TERM);
  const char *equation = arena_printf(draft->graph->arena, "%.*s,%s->%s", (int)rank, "abcdefgh",
                                      factor_term, result_term);
  return (Step){graph_contract(draft->graph, equation, a, b)};
}

static Step argmax(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = draft_operand(draft, (Needs){1, .is_exact = true})->node;
  size_t axis = draft_below(draft, x->shape.rank);
  if (!draft_number_of(draft, x->shape.dims[axis])) return (Step){x};
  const Node *extreme =
      graph_reduce(graph, ONE_OF(draft, Scalar, SCALAR_MAX, SCALAR_MIN), x, 1u << axis);
  return (Step){
      graph_locate(graph, x, extreme, 1u << axis, graph_positions(graph, x->shape, axis))};
}

// A whole sort or a top-k, which gives the positions or the elements.
static Step sort(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = draft_operand(draft, (Needs){1, .is_exact = true})->node;
  size_t axis = draft_below(draft, x->shape.rank);
  const Node *positions = graph_sort(graph, x, axis, draft_one_in(draft, 2));
  if (draft_one_in(draft, 2)) {
    int64_t count = draft_between(draft, 0, draft_number_of(draft, x->shape.dims[axis]) - 1) / 2;
    positions = graph_narrow(graph, positions, axis, 0, count + 1);
  }
  if (draft_one_in(draft, 2)) return (Step){graph_any_tie(graph, positions, x, axis)};
  return (Step){graph_gather_along(graph, x, axis, positions), true};
}

static Step search(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *values = draft_operand(draft, (Needs){1, .is_exact = true})->node;
  size_t axis = draft_below(draft, values->shape.rank);
  Shape shape = values->shape;
  shape.dims[axis] = draft_size(draft);
  const Node *keys = draft_new(draft, values->dtype, shape)->node;
  const Node *sorted = graph_gather_along(graph, keys, axis, graph_sort(graph, keys, axis, false));
  return (Step){graph_search(graph, sorted, axis, values, draft_one_in(draft, 2))};
}

static const Node *new_offsets(Draft *draft, int64_t bags, bool closed, int64_t id_count) {
  DType dtype = draft_index_dtype(draft);
  int64_t count = bags + closed, offset = 0;
  void *data = arena_alloc(draft->graph->arena, (size_t)count, sizeof(int64_t));
  for (int64_t i = 1; i < count; i++) {
    offset += draft_between(draft, 0, 2 * (id_count - offset) / (count - i + 1));
    dtype_store_i64(dtype, data, (size_t)i, closed && i == count - 1 ? id_count : offset);
  }
  return draft_tensor(draft, dtype, SHAPE(count), data)->node;
}

static Step embedding_bag(Draft *draft) {
  Bag bag = {.mode = (BagMode)draft_below(draft, 3)};
  bag.bits = ONE_OF(draft, int, 0, 0, 0, 0, 4, 8);
  DType dtype = bag.bits ? DTYPE_F32 : draft->real;
  Shape table = draft_shape(draft, 2, 2), ids = draft_shape(draft, 1, 2);
  int64_t rows = table.dims[0];
  if (bag.bits) {
    bag.table = draft_new_between(draft, DTYPE_U8, table, 0, 255);
    bag.scale = draft_new_normal(draft, DTYPE_F32, SHAPE(rows), 1.0 / 64);
    bag.bias = draft_new_normal(draft, DTYPE_F32, SHAPE(rows), 1);
  } else {
    bag.table = draft_new_normal(draft, dtype, table, 1);
  }
  bag.ids = draft_new_indices(draft, ids, rows);
  if (ids.rank == 1) {
    int64_t bags = draft_size(draft);
    bag.closed = bags && draft_one_in(draft, 2);
    bag.offsets = new_offsets(draft, bags, bag.closed, ids.dims[0]);
  }
  if (bag.mode == BAG_SUM && draft_one_in(draft, 2))
    bag.weights = draft_new_normal(draft, dtype, ids, 1);
  bag.has_padding = draft_one_in(draft, 3);
  bag.padding = draft_between(draft, 0, rows - 1);
  return (Step){graph_bag(draft->graph, bag)};
}

StepMaker *const reduction_steps[] = {
    reduce,   reduce, reduce, reduce, contract, contract,      contract,
    contract, scan,   argmax, sort,   search,   embedding_bag, NULL,
};
