// A graph grows one step at a time. Each step is evaluated at once, so that its largest value is
// known, and from that a bound on its error. Functions with jumps (comparisons, rounding, indexing)
// only get operands without error, so no honest difference in rounding can fail a test.
#include "tests/unit/random_graph.h"

#include <math.h>

#include "gen/layers.h"
#include "gen/op.h"
#include "gen/random.h"

enum { MAX_STEPS = 14, MAX_ELEMENTS = 20000, MAX_MAGNITUDE = 4096 };

// What a GPU's exp, log or pow may lose, relative to 1 or to its result.
static const double FUNCTION_ERROR = 2e-5;

typedef struct {
  const Node *node;
  double magnitude, error;
  bool is_read, is_final;
} Value;

typedef struct {
  Graph *graph;
  Random random;
  Size symbols[2];
  int64_t symbol_values[2];
  DType real;  // Most floats in this graph.
  Tensor *inputs;
  size_t input_count;
  Value **values;  // What steps made.
  size_t value_count;
} Maker;

static size_t below(Maker *maker, size_t count) {
  return (size_t)random_between(&maker->random, 0, (int64_t)count - 1);
}

#define ONE_OF(maker, type, ...) \
  ((type[]){__VA_ARGS__})[below(maker, COUNT_OF(((type[]){__VA_ARGS__})))]

static bool is_float(DType dtype) { return dtype_info(dtype)->is_float; }

// A few units in the last place.
static double rounding(DType dtype) {
  return dtype == DTYPE_F16    ? 0x1p-10
         : dtype == DTYPE_BF16 ? 0x1p-7
         : is_float(dtype)     ? 0x1p-21
                               : 0;
}

static int64_t concrete(const Maker *maker, Size size) {
  if (size_is_static(size)) return size;
  SizeStep step = size_step(maker->graph, size);
  if (step.symbol) return maker->symbol_values[size == maker->symbols[1]];
  int64_t a = concrete(maker, step.a), b = concrete(maker, step.b);
  return step.kind == SIZE_ADD ? a + b : a * b;
}

static Shape concrete_shape(const Maker *maker, Shape shape) {
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = concrete(maker, shape.dims[i]);
  return shape;
}

static int64_t any_number(Maker *maker) {
  return below(maker, 40) ? ONE_OF(maker, int64_t, 1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 33, 64, 130)
                          : 0;
}

static Size any_size(Maker *maker) {
  Size symbol = maker->symbols[below(maker, 2)];
  if (below(maker, 4)) return any_number(maker);
  return below(maker, 4) ? symbol
                         : size_add(maker->graph, size_multiply(maker->graph, 2, symbol), 1);
}

static Shape any_shape(Maker *maker, size_t min_rank) {
  for (;;) {
    Shape shape = {min_rank + below(maker, 5 - min_rank)};
    for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = any_size(maker);
    Shape numbers = concrete_shape(maker, shape);
    if (shape_count(&numbers) <= MAX_ELEMENTS / 4) return shape;
  }
}

static DType any_dtype(Maker *maker) {
  if (below(maker, 3)) return maker->real;
  return ONE_OF(maker, DType, DTYPE_F32, DTYPE_I64, DTYPE_I32, DTYPE_I16, DTYPE_I8, DTYPE_U8,
                DTYPE_BOOL);
}

// ---- Operands

static Value *make_value(Maker *maker, const Node *node, double magnitude, double error) {
  return arena_copy(maker->graph->arena, &(Value){node, magnitude, error}, 1, sizeof(Value));
}

// An input, weight or constant, whose elements the caller writes.
static const Node *declare(Maker *maker, DType dtype, Shape shape, void **out_data) {
  Graph *graph = maker->graph;
  Tensor tensor = {dtype, concrete_shape(maker, shape)};
  tensor.data = *out_data = arena_alloc(graph->arena, tensor_size_bytes(&tensor), 1);
  const char *name = arena_printf(graph->arena, "t%zu", graph->node_count);
  if (shape_equal(&shape, &tensor.shape) && below(maker, 2))
    return graph_weight(graph, name, tensor);
  *ARENA_PUSH(graph->arena, maker->inputs, maker->input_count) = tensor;
  return graph_input(graph, name, dtype, shape);
}

// Whole numbers from `min` to `max`; for floats, eighths of those.
static Value *fresh_between(Maker *maker, DType dtype, Shape shape, int64_t min, int64_t max) {
  void *data;
  const Node *node = declare(maker, dtype, shape, &data);
  Shape numbers = concrete_shape(maker, shape);
  double unit = is_float(dtype) ? 0.125 : 1;
  for (size_t i = 0; i < shape_count(&numbers); i++)
    dtype_store_f64(dtype, data, i, unit * (double)random_between(&maker->random, min, max));
  if (node->op == &weight_op && shape_count(&numbers) < 40 && below(maker, 2))
    node = graph_constant(maker->graph, (Tensor){dtype, shape, data});
  return make_value(maker, node, unit * fmax(fabs((double)min), (double)max), 0);
}

static Value *fresh(Maker *maker, DType dtype, Shape shape) {
  int64_t max = dtype == DTYPE_BOOL ? 1 : 20;
  return fresh_between(maker, dtype, shape, dtype_info(dtype)->is_signed ? -max : 0, max);
}

typedef struct {
  size_t min_rank;
  bool is_float, is_exact;
  const Node *like;  // Of this shape and dtype.
} Wish;

// Usually the latest value that will do, so that chains form.
static Value *operand(Maker *maker, Wish wish) {
  for (size_t i = maker->value_count; i--;) {
    Value *value = maker->values[i];
    const Node *node = value->node;
    if (!value->is_final && node->shape.rank >= wish.min_rank && !(wish.is_exact && value->error) &&
        (!wish.is_float || is_float(node->dtype)) &&
        (!wish.like ||
         (wish.like->dtype == node->dtype && shape_equal(&wish.like->shape, &node->shape))) &&
        below(maker, 4)) {
      value->is_read = below(maker, 6) != 0;
      return value;
    }
  }
  if (wish.like) return fresh(maker, wish.like->dtype, wish.like->shape);
  DType dtype = wish.is_float ? maker->real : any_dtype(maker);
  return fresh(maker, dtype, any_shape(maker, wish.min_rank));
}

// Something that broadcasts against `x`.
static Value *partner(Maker *maker, const Node *x, DType dtype, bool is_exact) {
  if (dtype == x->dtype && below(maker, 2))
    return operand(maker, (Wish){.is_exact = is_exact, .like = x});
  if (!below(maker, 4)) return make_value(maker, graph_integer(maker->graph, dtype, 3), 3, 0);
  Shape shape = {0};
  for (size_t i = below(maker, x->shape.rank + 1); i < x->shape.rank; i++)
    shape.dims[shape.rank++] = below(maker, 4) ? x->shape.dims[i] : 1;
  return fresh(maker, dtype, shape);
}

// ---- Steps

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

static Step step_map(Maker *maker) {
  Scalar scalar = below(maker, 3) ? (Scalar)below(maker, SCALAR_COUNT)
                                  : ONE_OF(maker, Scalar, SCALAR_ADD, SCALAR_MUL, SCALAR_SELECT);
  const ScalarInfo *info = scalar_info(scalar);
  Wish wish = {.is_float = !info->integer.loop, .is_exact = !slope(scalar, 1)};
  Value *x = operand(maker, wish);
  if (!scalar_form(scalar, x->node->dtype)->loop ||
      (x->node->dtype == DTYPE_BOOL && info->real.loop && !info->gives_bool) ||
      (x->magnitude > 20 && !info->integer.loop))
    x = fresh(maker, info->real.loop ? maker->real : DTYPE_I32, x->node->shape);
  DType dtype = x->node->dtype;
  const Node *operands[MAX_ARITY];
  double error = 0, magnitude = 0;
  for (size_t i = 0, own = scalar == SCALAR_SELECT ? 1 : below(maker, info->arity); i < info->arity;
       i++) {
    DType wanted = scalar == SCALAR_SELECT && i == 0 ? DTYPE_BOOL : dtype;
    const Value *value = i == own ? x
                         : info->divides && i && !is_float(dtype) && own == 0 && below(maker, 2)
                             ? fresh_between(maker, dtype, x->node->shape,
                                             dtype == DTYPE_U8 ? 1 : -9, dtype == DTYPE_U8 ? 9 : -1)
                             : partner(maker, x->node, wanted, wish.is_exact);
    operands[i] = value->node;
    error += value->error;
    magnitude = fmax(magnitude, value->magnitude);
  }
  const Node *node = graph_map(maker->graph, scalar, operands, info->arity);
  double own_error = rounding(node->dtype) + (info->integer.loop ? 0 : FUNCTION_ERROR);
  return (Step){node, error * slope(scalar, magnitude), own_error};
}

static Step step_cast(Maker *maker) {
  DType dtype = below(maker, 6) ? any_dtype(maker) : ONE_OF(maker, DType, DTYPE_F16, DTYPE_BF16);
  Value *x = operand(maker, (Wish){.is_exact = !is_float(dtype)});
  // A float that an integer cannot hold has no defined result.
  if (is_float(x->node->dtype) && op_is_integer(dtype) && (dtype == DTYPE_U8 || x->magnitude > 100))
    dtype = DTYPE_I32;
  return (Step){graph_cast(maker->graph, x->node, dtype), x->error, x->error ? rounding(dtype) : 0};
}

static void shuffle(Maker *maker, size_t *order, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t j = below(maker, i + 1);
    order[i] = i == j ? i : order[j];
    order[j] = i;
  }
}

static Step step_spread(Maker *maker) {
  Value *x = operand(maker, (Wish){0});
  size_t rank = x->node->shape.rank, axes[MAX_RANK] = {0};
  Shape shape = {rank + (rank < 4 && !below(maker, 3))};
  shuffle(maker, axes, shape.rank);
  for (size_t i = 0; i < shape.rank; i++) {
    Size size = i < rank ? x->node->shape.dims[i] : 1;
    shape.dims[axes[i]] = size == 1 && below(maker, 2) ? any_size(maker) : size;
  }
  return (Step){graph_spread(maker->graph, x->node, shape, axes), x->error};
}

// Joins neighbouring dimensions and splits factors off, at random.
static Step step_reshape(Maker *maker) {
  Value *x = operand(maker, (Wish){0});
  Graph *graph = maker->graph;
  Shape shape = {0};
  Size pending = 1;
  for (size_t i = 0; i < x->node->shape.rank; i++) {
    pending = size_multiply(graph, pending, x->node->shape.dims[i]);
    int64_t factor = ONE_OF(maker, int64_t, 1, 2, 3, 4);
    if (shape.rank < 4 && size_is_static(pending) && pending % factor == 0 && below(maker, 2)) {
      shape.dims[shape.rank++] = factor;
      pending /= factor;
    }
    if (shape.rank < 4 && below(maker, 2)) {
      shape.dims[shape.rank++] = pending;
      pending = 1;
    }
  }
  if (pending != 1) shape.dims[shape.rank++] = pending;
  return (Step){graph_reshape(graph, x->node, shape), x->error};
}

static Step step_slice(Maker *maker) {
  Value *x = operand(maker, (Wish){1});
  size_t axis = below(maker, x->node->shape.rank);
  Size size = x->node->shape.dims[axis];
  int64_t length = concrete(maker, size), step = ONE_OF(maker, int64_t, 1, 1, 2, 3);
  if (!length) return (Step){x->node, x->error};
  int64_t start = random_between(&maker->random, 0, length - 1);
  Size count = !size_is_static(size) && step == 1 && below(maker, 2)
                   ? size_subtract(maker->graph, size, start)
                   : random_between(&maker->random, 1, (length - 1 - start) / step + 1);
  return (Step){graph_slice(maker->graph, x->node, axis, start, count, step), x->error};
}

static Step step_concat(Maker *maker) {
  Value *x = operand(maker, (Wish){1}), *y = operand(maker, (Wish){.like = x->node});
  size_t axis = below(maker, x->node->shape.rank);
  Shape shape = x->node->shape;
  shape.dims[axis] = ONE_OF(maker, Size, 0, 1, 3, 4);
  const Node *parts[] = {x->node, fresh(maker, x->node->dtype, shape)->node, y->node};
  return (Step){graph_concat(maker->graph, parts, 3, axis), fmax(x->error, y->error)};
}

static double reduced_count(const Maker *maker, const Node *x, unsigned axes) {
  double count = 1;
  for (size_t i = 0; i < x->shape.rank; i++)
    if (axes >> i & 1) count *= (double)concrete(maker, x->shape.dims[i]);
  return count;
}

// The error of a sum of `count` terms, each as large and as wrong as given.
static double sum_error(double count, double magnitude, double error) {
  return count * (error + rounding(DTYPE_F32) * magnitude);
}

static Step step_reduce(Maker *maker) {
  Value *x = operand(maker, (Wish){1});
  DType dtype = x->node->dtype;
  unsigned axes = 1 + (unsigned)below(maker, (1u << x->node->shape.rank) - 1);
  double count = reduced_count(maker, x->node, axes);
  Scalar combine = dtype == DTYPE_BOOL || below(maker, 2)
                       ? ONE_OF(maker, Scalar, SCALAR_MAX, SCALAR_MIN)
                   : count < 5 && !x->error && below(maker, 2) ? SCALAR_MUL
                                                               : SCALAR_ADD;
  // Without int64, a device has no int64 to start from; nor is an empty maximum of any use.
  if (!count) combine = SCALAR_ADD;
  if (!count && dtype == DTYPE_BOOL) combine = SCALAR_MAX;
  const Node *node = graph_reduce(maker->graph, combine, x->node, axes);
  if (combine == SCALAR_MAX || combine == SCALAR_MIN || !is_float(dtype))
    return (Step){node, x->error};
  return (Step){node, sum_error(count, x->magnitude, x->error), rounding(dtype)};
}

// Each of x's dimensions is a batch, a row or summed over; the other operand adds columns.
static Step step_contract(Maker *maker) {
  Value *x = operand(maker, (Wish){1, .is_float = below(maker, 8) != 0});
  size_t rank = x->node->shape.rank, counts[2] = {0}, order[MAX_RANK];
  Size sizes[MAX_RANK + 1];
  char lists[2][MAX_RANK], terms[2][MAX_RANK + 1] = {""};
  unsigned summed = 0;
  for (size_t i = 0, last = below(maker, rank); i <= rank; i++) {
    enum {
      BATCH,
      ROW,
      SUMMED
    } role = i == rank   ? BATCH
             : i == last ? SUMMED
                         : ONE_OF(maker, unsigned, BATCH, ROW, ROW, ROW, SUMMED);
    if (i == rank && !below(maker, 8)) break;
    sizes[i] = i < rank ? x->node->shape.dims[i] : any_size(maker);
    if (role != ROW) lists[0][counts[0]++] = (char)('a' + i);
    if (role != SUMMED) lists[1][counts[1]++] = (char)('a' + i);
    summed |= (unsigned)(role == SUMMED) << i;
  }
  for (size_t k = 0; k < 2; k++) {
    bool is_shuffled = below(maker, 2);
    shuffle(maker, order, counts[k]);
    for (size_t i = 0; i < counts[k]; i++) terms[k][i] = lists[k][is_shuffled ? order[i] : i];
  }
  Shape shape = {counts[0]};
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = sizes[terms[0][i] - 'a'];
  if (x->node->dtype == DTYPE_BOOL) return (Step){x->node};
  Value *y = fresh(maker, x->node->dtype, shape);
  const char *equation =
      arena_printf(maker->graph->arena, "%.*s,%s->%s", (int)rank, "abcdefgh", terms[0], terms[1]);
  const Node *node = graph_contract(maker->graph, equation, x->node, y->node);
  if (!is_float(node->dtype)) return (Step){node};
  double count = reduced_count(maker, x->node, summed);
  return (Step){node, sum_error(count, x->magnitude * y->magnitude, x->error * y->magnitude),
                rounding(node->dtype)};
}

static Step step_linear(Maker *maker) {
  Value *x = operand(maker, (Wish){1, true});
  Size depth = x->node->shape.dims[x->node->shape.rank - 1], width = any_number(maker);
  Value *weight = fresh_between(maker, x->node->dtype, SHAPE(width, depth), -4, 4);
  const Node *node = graph_linear(maker->graph, x->node, weight->node,
                                  fresh(maker, x->node->dtype, SHAPE(width))->node);
  return (Step){node, sum_error((double)concrete(maker, depth), x->magnitude, x->error / 2),
                rounding(node->dtype)};
}

static Step step_softmax(Maker *maker) {
  Value *x = operand(maker, (Wish){1, true});
  const Node *node = graph_softmax(maker->graph, x->node, below(maker, x->node->shape.rank));
  return (Step){node, 2 * x->error, FUNCTION_ERROR + rounding(node->dtype)};
}

// An epsilon of 1 keeps a row of equal values from amplifying errors.
static Step step_layer_norm(Maker *maker) {
  Value *x = operand(maker, (Wish){1, true});
  size_t axis = below(maker, 3) ? x->node->shape.rank - 1 : below(maker, x->node->shape.rank);
  const Value *gain = partner(maker, x->node, x->node->dtype, true);
  const Value *bias = partner(maker, x->node, x->node->dtype, true);
  const Node *node = graph_layer_norm(maker->graph, x->node, 1u << axis, gain->node, bias->node, 1);
  double count = reduced_count(maker, x->node, 1u << axis);
  double error =
      (2 + sqrt(count)) * (x->error + rounding(DTYPE_F32) * x->magnitude) * gain->magnitude;
  return (Step){node, error, FUNCTION_ERROR + rounding(node->dtype)};
}

static Step step_attention(Maker *maker) {
  Value *query = operand(maker, (Wish){2, true});
  DType dtype = query->node->dtype;
  Shape shape = query->node->shape, scores = shape;
  double depth = (double)concrete(maker, shape.dims[shape.rank - 1]);
  scores.dims[shape.rank - 1] = shape.dims[shape.rank - 2] =
      ONE_OF(maker, Size, 1, 3, 8, 33, maker->symbols[0]);
  Attention attention = {query->node, fresh(maker, dtype, shape)->node, .scale = 1 / (depth + 1)};
  shape.dims[shape.rank - 1] = ONE_OF(maker, Size, 1, 5, 16);
  attention.value = fresh(maker, dtype, shape)->node;
  if (below(maker, 3))
    attention.mask = fresh(maker, below(maker, 2) ? DTYPE_BOOL : dtype, scores)->node;
  double error = 16 * (query->error + rounding(DTYPE_F32) * query->magnitude) + 3 * FUNCTION_ERROR;
  return (Step){graph_attention(maker->graph, attention), error, rounding(dtype)};
}

static Step step_take(Maker *maker) {
  Value *x = operand(maker, (Wish){1});
  size_t axis = below(maker, x->node->shape.rank);
  int64_t size = concrete(maker, x->node->shape.dims[axis]);
  Shape shape = {below(maker, 3), {0, 2}};
  shape.dims[0] = any_size(maker);
  if (!size || x->node->shape.rank > 4) return (Step){x->node, x->error};
  Value *ids = fresh_between(maker, ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32), shape, 0, size - 1);
  return (Step){graph_take(maker->graph, x->node, axis, ids->node), x->error};
}

static const Node *fresh_offsets(Maker *maker, Size bags, bool closed, int64_t id_count) {
  void *data;
  Size count = size_add(maker->graph, bags, closed);
  DType dtype = ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32);
  const Node *offsets = declare(maker, dtype, SHAPE(count), &data);
  int64_t end = concrete(maker, count), offset = 0;
  for (int64_t i = 1; i < end; i++) {
    offset += random_between(&maker->random, 0, 2 * (id_count - offset) / (end - i + 1));
    dtype_store_i64(dtype, data, (size_t)i, closed && i == end - 1 ? id_count : offset);
  }
  return offsets;
}

static Step step_bag(Maker *maker) {
  Bag bag = {.mode = (BagMode)below(maker, 3), .bits = ONE_OF(maker, int, 0, 0, 0, 0, 4, 8)};
  int64_t rows = 1 + any_number(maker);
  Size bags = any_size(maker), length = any_size(maker);
  Shape table = SHAPE(rows, any_number(maker)),
        ids = below(maker, 4) ? SHAPE(length) : SHAPE(bags, length);
  bag.table = bag.bits ? fresh_between(maker, DTYPE_U8, table, 0, 255)->node
                       : fresh(maker, maker->real, table)->node;
  if (bag.bits) bag.scale = fresh_between(maker, DTYPE_F32, SHAPE(rows), -1, 2)->node;
  if (bag.bits) bag.bias = fresh(maker, DTYPE_F32, SHAPE(rows))->node;
  bag.ids =
      fresh_between(maker, ONE_OF(maker, DType, DTYPE_I64, DTYPE_I32), ids, 0, rows - 1)->node;
  bag.closed = ids.rank == 1 && concrete(maker, bags) && below(maker, 2);
  if (ids.rank == 1) bag.offsets = fresh_offsets(maker, bags, bag.closed, concrete(maker, length));
  DType dtype = bag.bits ? DTYPE_F32 : maker->real;
  if (bag.mode == BAG_SUM && below(maker, 2)) bag.weights = fresh(maker, dtype, ids)->node;
  bag.has_padding = !below(maker, 3);
  bag.padding = (int64_t)below(maker, (size_t)rows);
  // Sums of these eighths are exact in f32.
  return (Step){graph_bag(maker->graph, bag), 0, rounding(dtype)};
}

static Step step_positions(Maker *maker) {
  Graph *graph = maker->graph;
  Shape shape = any_shape(maker, 1);
  const Node *positions = graph_positions(graph, shape, below(maker, shape.rank));
  return (Step){below(maker, 3) ? graph_binary(graph, SCALAR_SUB, positions,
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
  Shape shape = concrete_shape(maker, step.node->shape);
  if (shape_count(&shape) > MAX_ELEMENTS) return;
  Tensor *result;
  Error *err = graph_evaluate(&trial, maker->inputs, trial.arena, &result);
  error_free(err);
  if (err) return;

  Value *value = make_value(maker, step.node, 0, 0);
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
  maker.real = below(&maker, 6) ? DTYPE_F32 : ONE_OF(&maker, DType, DTYPE_F16, DTYPE_BF16);
  for (size_t i = 0; i < 2; i++) {
    maker.symbols[i] = size_symbol(graph, i ? "n" : "m", 0, SIZE_LIMIT);
    maker.symbol_values[i] = any_number(&maker);
  }
  fresh(&maker, DTYPE_I32, SHAPE(maker.symbols[0], size_add(graph, maker.symbols[1], 1)));
  for (size_t i = 0, count = 2 + below(&maker, MAX_STEPS - 1);
       !graph->error && (i < count || !maker.value_count); i++) {
    const char *outer = graph_enter(graph, "step%zu", i);
    keep(&maker, steps[below(&maker, COUNT_OF(steps))](&maker));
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
