// A graph grows one step at a time. Each step is evaluated at once, so that its largest value is
// known, and from that a bound on its error. Functions with jumps (comparisons, rounding, indexing)
// only get operands without error, so no honest difference in rounding can fail a test.
#include "tests/unit/random_graph.h"

#include <math.h>

#include "gen/nn/attention.h"
#include "gen/nn/norms.h"
#include "gen/nn/products.h"
#include "gen/nn/softmax.h"
#include "tests/unit/random_operand.h"

enum { MAX_STEPS = 14, MAX_MAGNITUDE = 4096 };

// What a GPU's exp, log or pow may lose, relative to 1 or to its result.
static const double FUNCTION_ERROR = 2e-5;

// A few units in the last place.
static double rounding(DType dtype) {
  return dtype == DTYPE_F16    ? 0x1p-10
         : dtype == DTYPE_BF16 ? 0x1p-7
         : is_float(dtype)     ? 0x1p-21
                               : 0;
}

typedef struct {
  const Node *node;
  double error;           // Whatever the size of the result.
  double relative_error;  // For each unit of its largest element.
} Step;

// How much a function can stretch its operands' errors, or 0 if it jumps or has poles.
static double slope(Scalar scalar, double magnitude) {
  static const Scalar gentle[] = {SCALAR_NEG,  SCALAR_ABS,       SCALAR_RELU,  SCALAR_ADD,
                                  SCALAR_SUB,  SCALAR_MAX,       SCALAR_MIN,   SCALAR_SIN,
                                  SCALAR_COS,  SCALAR_TANH,      SCALAR_ERF,   SCALAR_SIGMOID,
                                  SCALAR_GELU, SCALAR_GELU_TANH, SCALAR_SELECT};
  for (size_t i = 0; i < COUNT_OF(gentle); i++)
    if (gentle[i] == scalar) return 1.2;
  return scalar == SCALAR_MUL ? 1.1 * magnitude + 1 : 0;
}

static bool shifts(Scalar scalar) {
  return scalar == SCALAR_SHIFT_LEFT || scalar == SCALAR_SHIFT_RIGHT;
}

// Operand `index` of a map whose other operand is x.
static Value *other_operand(Maker *maker, Scalar scalar, size_t index, const Node *x) {
  if (scalar == SCALAR_SELECT && index == 0) return maker_partner(maker, x, DTYPE_BOOL, true);
  if (shifts(scalar)) return maker_fresh_between(maker, x->dtype, x->shape, 0, 7);
  // Most integer tensors hold a 0, and then the step is dropped.
  if (scalar_info(scalar)->divides && index == 1 && !is_float(x->dtype) && maker_below(maker, 2))
    return maker_fresh_between(maker, x->dtype, x->shape, -9, -1);
  return maker_partner(maker, x, x->dtype, !slope(scalar, 1));
}

static Step step_map(Maker *maker) {
  Scalar scalar = maker_below(maker, 3)
                      ? (Scalar)maker_below(maker, SCALAR_COUNT)
                      : ONE_OF(maker, Scalar, SCALAR_ADD, SCALAR_MUL, SCALAR_SELECT);
  const ScalarInfo *info = scalar_info(scalar);
  Value *x =
      maker_operand(maker, (Wish){.is_float = !info->integer.loop, .is_exact = !slope(scalar, 1)});
  bool takes_bool = info->gives_bool || (!info->real.loop && !shifts(scalar));
  if (!scalar_form(scalar, x->node->dtype)->loop || (x->node->dtype == DTYPE_BOOL && !takes_bool) ||
      (x->magnitude > 20 && !info->integer.loop))
    x = maker_fresh(maker, info->real.loop ? maker->real : DTYPE_I32, x->node->shape);

  size_t place = scalar == SCALAR_SELECT ? 1 : shifts(scalar) ? 0 : maker_below(maker, info->arity);
  const Node *operands[MAX_ARITY];
  double error = 0, magnitude = 0;
  for (size_t i = 0; i < info->arity; i++) {
    const Value *value = i == place ? x : other_operand(maker, scalar, i, x->node);
    operands[i] = value->node;
    error += value->error;
    magnitude = fmax(magnitude, value->magnitude);
  }
  const Node *node = graph_map(maker->graph, scalar, operands, info->arity);
  double own_error = rounding(node->dtype) + (info->integer.loop ? 0 : FUNCTION_ERROR);
  return (Step){node, error * slope(scalar, magnitude), own_error};
}

static Step step_cast(Maker *maker) {
  DType dtype =
      maker_below(maker, 6) ? maker_dtype(maker) : ONE_OF(maker, DType, DTYPE_F16, DTYPE_BF16);
  Value *x = maker_operand(maker, (Wish){.is_exact = !is_float(dtype)});
  return (Step){graph_cast(maker->graph, x->node, dtype), x->error, x->error ? rounding(dtype) : 0};
}

static void shuffle(Maker *maker, size_t *order, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t j = maker_below(maker, i + 1);
    order[i] = i == j ? i : order[j];
    order[j] = i;
  }
}

static Step step_spread(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){0});
  size_t rank = x->node->shape.rank, axes[MAX_RANK] = {0};
  Shape shape = {rank + (rank < 4 && !maker_below(maker, 3))};
  shuffle(maker, axes, shape.rank);
  for (size_t i = 0; i < shape.rank; i++) {
    Size size = i < rank ? x->node->shape.dims[i] : 1;
    shape.dims[axes[i]] = size == 1 && maker_below(maker, 2) ? maker_size(maker) : size;
  }
  return (Step){graph_spread(maker->graph, x->node, shape, axes), x->error};
}

// Joins neighbouring dimensions and splits factors off, at random.
static Step step_reshape(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){0});
  Graph *graph = maker->graph;
  Shape shape = {0};
  Size pending = 1;
  for (size_t i = 0; i < x->node->shape.rank; i++) {
    pending = size_multiply(graph, pending, x->node->shape.dims[i]);
    int64_t factor = ONE_OF(maker, int64_t, 1, 2, 3, 4);
    if (shape.rank < 4 && size_is_static(pending) && pending % factor == 0 &&
        maker_below(maker, 2)) {
      shape.dims[shape.rank++] = factor;
      pending /= factor;
    }
    if (shape.rank < 4 && maker_below(maker, 2)) {
      shape.dims[shape.rank++] = pending;
      pending = 1;
    }
  }
  if (pending != 1) shape.dims[shape.rank++] = pending;
  return (Step){graph_reshape(graph, x->node, shape), x->error};
}

static Step step_slice(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1});
  size_t axis = maker_below(maker, x->node->shape.rank);
  Size size = x->node->shape.dims[axis];
  int64_t length = maker_concrete(maker, size), step = ONE_OF(maker, int64_t, 1, 1, 2, 3);
  if (!length) return (Step){x->node, x->error};
  int64_t start = random_between(&maker->random, 0, length - 1);
  Size count = !size_is_static(size) && step == 1 && maker_below(maker, 2)
                   ? size_subtract(maker->graph, size, start)
                   : random_between(&maker->random, 1, (length - 1 - start) / step + 1);
  return (Step){graph_slice(maker->graph, x->node, axis, start, count, step), x->error};
}

static Step step_concat(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1}), *y = maker_operand(maker, (Wish){.like = x->node});
  size_t axis = maker_below(maker, x->node->shape.rank);
  Shape shape = x->node->shape;
  shape.dims[axis] = ONE_OF(maker, Size, 0, 1, 3, 4);
  const Node *parts[] = {x->node, maker_fresh(maker, x->node->dtype, shape)->node, y->node};
  return (Step){graph_concat(maker->graph, parts, 3, axis), fmax(x->error, y->error)};
}

static double reduced_count(const Maker *maker, const Node *x, unsigned axes) {
  double count = 1;
  for (size_t i = 0; i < x->shape.rank; i++)
    if (axes >> i & 1) count *= (double)maker_concrete(maker, x->shape.dims[i]);
  return count;
}

// The error of a sum of `count` terms, each as large and as wrong as given.
static double sum_error(double count, double magnitude, double error) {
  return count * (error + rounding(DTYPE_F32) * magnitude);
}

static Step step_reduce(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1});
  DType dtype = x->node->dtype;
  unsigned axes = 1 + (unsigned)maker_below(maker, (1u << x->node->shape.rank) - 1);
  double count = reduced_count(maker, x->node, axes);
  Scalar combine = dtype == DTYPE_BOOL || maker_below(maker, 2)
                       ? ONE_OF(maker, Scalar, SCALAR_MAX, SCALAR_MIN)
                   : count < 5 && !x->error && maker_below(maker, 2) ? SCALAR_MUL
                                                                     : SCALAR_ADD;
  const Node *node = graph_reduce(maker->graph, combine, x->node, axes);
  if (combine == SCALAR_MAX || combine == SCALAR_MIN || !is_float(dtype))
    return (Step){node, x->error};
  return (Step){node, sum_error(count, x->magnitude, x->error), rounding(dtype)};
}

// Each of x's dimensions is a batch, a row or summed over; the other operand adds columns.
static Step step_contract(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1, .is_float = maker_below(maker, 8) != 0});
  size_t rank = x->node->shape.rank, counts[2] = {0}, order[MAX_RANK];
  Size sizes[MAX_RANK + 1];
  char lists[2][MAX_RANK], terms[2][MAX_RANK + 1] = {""};
  unsigned summed = 0;
  for (size_t i = 0, last = maker_below(maker, rank); i <= rank; i++) {
    enum {
      BATCH,
      ROW,
      SUMMED
    } role = i == rank   ? BATCH
             : i == last ? SUMMED
                         : ONE_OF(maker, unsigned, BATCH, ROW, ROW, ROW, SUMMED);
    if (i == rank && !maker_below(maker, 8)) break;
    sizes[i] = i < rank ? x->node->shape.dims[i] : maker_size(maker);
    if (role != ROW) lists[0][counts[0]++] = (char)('a' + i);
    if (role != SUMMED) lists[1][counts[1]++] = (char)('a' + i);
    summed |= (unsigned)(role == SUMMED) << i;
  }
  for (size_t k = 0; k < 2; k++) {
    bool is_shuffled = maker_below(maker, 2);
    shuffle(maker, order, counts[k]);
    for (size_t i = 0; i < counts[k]; i++) terms[k][i] = lists[k][is_shuffled ? order[i] : i];
  }
  Shape shape = {counts[0]};
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = sizes[terms[0][i] - 'a'];
  if (x->node->dtype == DTYPE_BOOL) return (Step){x->node};
  Value *y = maker_fresh(maker, x->node->dtype, shape);
  const char *equation =
      arena_printf(maker->graph->arena, "%.*s,%s->%s", (int)rank, "abcdefgh", terms[0], terms[1]);
  const Node *node = graph_contract(maker->graph, equation, x->node, y->node);
  if (!is_float(node->dtype)) return (Step){node};
  double count = reduced_count(maker, x->node, summed);
  return (Step){node, sum_error(count, x->magnitude * y->magnitude, x->error * y->magnitude),
                rounding(node->dtype)};
}

static Step step_linear(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1, true});
  Size depth = x->node->shape.dims[x->node->shape.rank - 1], width = maker_number(maker);
  Value *weight = maker_fresh_between(maker, x->node->dtype, SHAPE(width, depth), -4, 4);
  const Node *node = graph_linear(maker->graph, x->node, weight->node,
                                  maker_fresh(maker, x->node->dtype, SHAPE(width))->node);
  return (Step){node, sum_error((double)maker_concrete(maker, depth), x->magnitude, x->error / 2),
                rounding(node->dtype)};
}

static Step step_softmax(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1, true});
  const Node *node = graph_softmax(maker->graph, x->node, maker_below(maker, x->node->shape.rank));
  return (Step){node, 2 * x->error, FUNCTION_ERROR + rounding(node->dtype)};
}

// An epsilon of 1 keeps a row of equal values from amplifying errors.
static Step step_layer_norm(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1, true});
  size_t axis =
      maker_below(maker, 3) ? x->node->shape.rank - 1 : maker_below(maker, x->node->shape.rank);
  const Value *gain = maker_partner(maker, x->node, x->node->dtype, true);
  const Value *bias = maker_partner(maker, x->node, x->node->dtype, true);
  const Node *node = graph_layer_norm(maker->graph, x->node, 1u << axis, gain->node, bias->node, 1);
  double count = reduced_count(maker, x->node, 1u << axis);
  double error =
      (2 + sqrt(count)) * (x->error + rounding(DTYPE_F32) * x->magnitude) * gain->magnitude;
  return (Step){node, error, FUNCTION_ERROR + rounding(node->dtype)};
}

static Step step_attention(Maker *maker) {
  Value *query = maker_operand(maker, (Wish){2, true});
  DType dtype = query->node->dtype;
  Shape shape = query->node->shape, scores = shape;
  double depth = (double)maker_concrete(maker, shape.dims[shape.rank - 1]);
  scores.dims[shape.rank - 1] = shape.dims[shape.rank - 2] =
      ONE_OF(maker, Size, 1, 3, 8, 33, maker->symbols[0]);
  Attention attention = {query->node, maker_fresh(maker, dtype, shape)->node,
                         .scale = 1 / (depth + 1)};
  shape.dims[shape.rank - 1] = ONE_OF(maker, Size, 1, 5, 16);
  attention.value = maker_fresh(maker, dtype, shape)->node;
  if (maker_below(maker, 3))
    attention.mask = maker_fresh(maker, maker_below(maker, 2) ? DTYPE_BOOL : dtype, scores)->node;
  double error = 16 * (query->error + rounding(DTYPE_F32) * query->magnitude) + 3 * FUNCTION_ERROR;
  return (Step){graph_attention(maker->graph, attention), error, rounding(dtype)};
}

static Step step_take(Maker *maker) {
  Value *x = maker_operand(maker, (Wish){1});
  size_t axis = maker_below(maker, x->node->shape.rank);
  int64_t size = maker_concrete(maker, x->node->shape.dims[axis]);
  Shape shape = {maker_below(maker, 3), {0, 2}};
  shape.dims[0] = maker_size(maker);
  if (!size || x->node->shape.rank > 4) return (Step){x->node, x->error};
  Value *ids =
      maker_fresh_between(maker, ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32), shape, 0, size - 1);
  return (Step){graph_take(maker->graph, x->node, axis, ids->node), x->error};
}

static const Node *fresh_offsets(Maker *maker, Size bags, bool closed, int64_t id_count) {
  void *data;
  Size count = size_add(maker->graph, bags, closed);
  DType dtype = ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32);
  const Node *offsets = maker_declare(maker, dtype, SHAPE(count), &data);
  int64_t end = maker_concrete(maker, count), offset = 0;
  for (int64_t i = 1; i < end; i++) {
    offset += random_between(&maker->random, 0, 2 * (id_count - offset) / (end - i + 1));
    dtype_store_i64(dtype, data, (size_t)i, closed && i == end - 1 ? id_count : offset);
  }
  return offsets;
}

static Step step_bag(Maker *maker) {
  Bag bag = {.mode = (BagMode)maker_below(maker, 3), .bits = ONE_OF(maker, int, 0, 0, 0, 0, 4, 8)};
  int64_t rows = 1 + maker_number(maker);
  Size bags = maker_size(maker), length = maker_size(maker);
  Shape table = SHAPE(rows, maker_number(maker)),
        ids = maker_below(maker, 4) ? SHAPE(length) : SHAPE(bags, length);
  bag.table = bag.bits ? maker_fresh_between(maker, DTYPE_U8, table, 0, 255)->node
                       : maker_fresh(maker, maker->real, table)->node;
  if (bag.bits) bag.scale = maker_fresh_between(maker, DTYPE_F32, SHAPE(rows), -1, 2)->node;
  if (bag.bits) bag.bias = maker_fresh(maker, DTYPE_F32, SHAPE(rows))->node;
  bag.ids = maker_fresh_between(maker, ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32), ids, 0, rows - 1)
                ->node;
  bag.closed = ids.rank == 1 && maker_concrete(maker, bags) && maker_below(maker, 2);
  if (ids.rank == 1)
    bag.offsets = fresh_offsets(maker, bags, bag.closed, maker_concrete(maker, length));
  DType dtype = bag.bits ? DTYPE_F32 : maker->real;
  if (bag.mode == BAG_SUM && maker_below(maker, 2))
    bag.weights = maker_fresh(maker, dtype, ids)->node;
  bag.has_padding = !maker_below(maker, 3);
  bag.padding = (int64_t)maker_below(maker, (size_t)rows);
  // Sums of these eighths are exact in f32.
  return (Step){graph_bag(maker->graph, bag), 0, rounding(dtype)};
}

static Step step_positions(Maker *maker) {
  Graph *graph = maker->graph;
  Shape shape = maker_shape(maker, 1);
  const Node *positions = graph_positions(graph, shape, maker_below(maker, shape.rank));
  return (Step){maker_below(maker, 3) ? graph_binary(graph, SCALAR_SUB, positions,
                                                     graph_size(graph, maker->symbols[1]))
                                      : positions};
}

static Step (*const steps[])(Maker *) = {
    step_map,        step_map,       step_map,      step_map,    step_map,
    step_map,        step_map,       step_cast,     step_spread, step_spread,
    step_reshape,    step_reshape,   step_slice,    step_concat, step_reduce,
    step_reduce,     step_contract,  step_contract, step_linear, step_softmax,
    step_layer_norm, step_attention, step_take,     step_bag,    step_positions,
};

// Keeps the step unless it is too large or divides by zero. Nothing builds on a result that is
// huge, not finite, or more error than value.
static void keep(Maker *maker, Step step) {
  Graph trial = *maker->graph;
  trial.outputs = &(Output){"", step.node};
  trial.output_count = 1;
  Shape shape = maker_concrete_shape(maker, step.node->shape);
  if (shape_count(&shape) > MAX_ELEMENTS) return;
  Tensor *result;
  Error *err = graph_evaluate(&trial, maker->inputs, trial.arena, &result);
  error_free(err);
  if (err) return;

  Value *value = maker_value(maker, step.node, 0, 0);
  for (size_t i = 0; i < shape_count(&shape); i++) {
    double element = fabs(tensor_f64(result, i));
    value->is_final |= !(element <= MAX_MAGNITUDE);
    if (element <= MAX_MAGNITUDE) value->magnitude = fmax(value->magnitude, element);
  }
  double scale = fmax(value->magnitude, 1);
  value->error = step.error + step.relative_error * scale;
  value->is_final |= value->error > scale / 32;
  if (value->error < scale / 8) *ARENA_PUSH(trial.arena, maker->values, maker->value_count) = value;
}

Error *random_graph_make(Arena *arena, uint64_t seed, Artifact *out_artifact) {
  Graph *graph = graph_create(arena);
  Maker maker = {graph, random_numbered((Random){0}, seed)};
  maker.real = maker_below(&maker, 6) ? DTYPE_F32 : ONE_OF(&maker, DType, DTYPE_F16, DTYPE_BF16);
  for (size_t i = 0; i < 2; i++) {
    maker.symbols[i] = size_symbol(graph, i ? "n" : "m", 0, SIZE_LIMIT);
    maker.symbol_values[i] = maker_number(&maker);
  }
  maker_fresh(&maker, DTYPE_I32, SHAPE(maker.symbols[0], size_add(graph, maker.symbols[1], 1)));
  for (size_t i = 0, count = 2 + maker_below(&maker, MAX_STEPS - 1);
       !graph->error && (i < count || !maker.value_count); i++) {
    const char *outer = graph_enter(graph, "step%zu", i);
    keep(&maker, steps[maker_below(&maker, COUNT_OF(steps))](&maker));
    graph_leave(graph, outer);
  }

  Tolerance *tolerances = arena_alloc(arena, maker.value_count, sizeof *tolerances);
  for (size_t i = 0; i < maker.value_count; i++) {
    const Value *value = maker.values[i];
    if (value->is_read && i + 1 < maker.value_count) continue;
    tolerances[graph->output_count] =
        (Tolerance){value->error, value->error ? FUNCTION_ERROR + rounding(value->node->dtype) : 0};
    graph_output(graph, arena_printf(arena, "%s.%zu", value->node->name, i), value->node);
  }
  Artifact artifact = {.name = arena_printf(arena, "graph-%llu", (unsigned long long)seed)};
  Tensor *goldens;
  Error *err;
  if ((err = graph_lower(graph, &artifact)) ||
      (err = graph_evaluate(graph, maker.inputs, arena, &goldens)))
    return error_prefix(err, "%s", artifact.name);
  *ARENA_PUSH(arena, artifact.cases, artifact.case_count) =
      (Case){"random", maker.inputs, goldens, tolerances};
  *out_artifact = artifact;
  return NULL;
}
