#include "gen/random/draft.h"

#include <math.h>
#include <sys/param.h>

enum { MAX_CONSTANT_ELEMENTS = 40 };

// A smaller float could be a denormal in f16, which a device may take for zero.
#define LEAST_MAGNITUDE 0x1p-12

// ---- Numbers

int64_t draft_between(Draft *draft, int64_t min, int64_t max) {
  return random_between(&draft->random, min, MAX(min, max));
}

size_t draft_below(Draft *draft, size_t count) {
  return (size_t)draft_between(draft, 0, (int64_t)count - 1);
}

bool draft_one_in(Draft *draft, size_t count) { return draft_below(draft, count) == 0; }

void draft_shuffle(Draft *draft, size_t *order, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t j = draft_below(draft, i + 1);
    order[i] = i == j ? i : order[j];
    order[j] = i;
  }
}

DType draft_dtype(Draft *draft) {
  if (draft_one_in(draft, 12)) return DTYPE_BOOL;
  return draft_one_in(draft, 3) ? draft->integer : draft->real;
}

DType draft_index_dtype(Draft *draft) { return ONE_OF(draft, DType, DTYPE_I32, DTYPE_I64); }

// ---- Sizes

int64_t draft_tile_size(Draft *draft) {
  int64_t tile = ONE_OF(draft, int64_t, 8, 16, 16, 32, 32, 64, 128, 256);
  return tile + ONE_OF(draft, int64_t, -1, 0, 0, 1, 1);
}

int64_t draft_size(Draft *draft) {
  if (draft_one_in(draft, 60)) return 0;
  if (!draft_one_in(draft, 3)) return ONE_OF(draft, int64_t, 1, 1, 2, 3, 4, 5, 6, 7, 8, 12, 13);
  return draft_tile_size(draft);
}

Shape draft_shape(Draft *draft, size_t min_rank, size_t max_rank) {
  for (;;) {
    Shape shape = {(size_t)draft_between(draft, (int64_t)min_rank, (int64_t)max_rank)};
    for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = draft_size(draft);
    // Compilers divide a long line among several workgroups or passes.
    bool is_long = shape.rank && draft_one_in(draft, 12);
    if (is_long) {
      size_t axis = draft_below(draft, shape.rank);
      shape.dims[axis] = ONE_OF(draft, int64_t, 521, 1024, 1025, 4099, 8193);
    }
    if (shape_count(&shape) <= MAX_ELEMENTS / (is_long ? 2 : 8)) return shape;
  }
}

Shape draft_numbers_of(const Draft *draft, Shape shape) {
  const int64_t *numbers;
  Error *err = sizes_bind(draft->graph, draft->inputs, draft->graph->arena, &numbers);
  for (size_t i = 0; i < shape.rank; i++)
    shape.dims[i] = err ? 1 : size_value(numbers, shape.dims[i]);
  if (err) graph_fail(draft->graph, "%s", err->message);
  error_free(err);
  return shape;
}

int64_t draft_number_of(const Draft *draft, Size size) {
  return draft_numbers_of(draft, SHAPE(size)).dims[0];
}

// ---- New tensors

typedef struct {
  enum { FILL_BETWEEN, FILL_NORMAL, FILL_BITS } kind;
  int64_t min, max;
  double deviation;
} Fill;

static Fill choose_fill(Draft *draft, DType dtype) {
  if (dtype == DTYPE_BOOL) return (Fill){FILL_BETWEEN, 0, 1};
  if (is_float(dtype) && !draft_one_in(draft, 3))
    return (Fill){FILL_NORMAL, .deviation = ONE_OF(draft, double, 0.25, 1, 1, 1, 3, 10)};
  if (!is_float(dtype) && draft_one_in(draft, 3)) return (Fill){FILL_BITS};
  return (Fill){FILL_BETWEEN, dtype_info(dtype)->is_signed ? -20 : 0, 20};
}

// Integers of every length are as likely as each other, and the type's ends come up too.
static int64_t draw_bits(Draft *draft, DType dtype) {
  int64_t width = 8 * (int64_t)dtype_info(dtype)->size_bytes;
  if (draft_one_in(draft, 16))
    return (int64_t)((UINT64_C(1) << (width - 1)) - draft_below(draft, 2));
  int64_t greatest = (int64_t)((UINT64_C(1) << draft_between(draft, 1, MIN(width, 62))) - 1);
  int64_t bits = draft_between(draft, 0, greatest);
  return draft_one_in(draft, 2) ? ~bits : bits;
}

static void fill_element(Draft *draft, Fill fill, DType dtype, void *data, size_t index) {
  if (fill.kind == FILL_BITS) {
    dtype_store_i64(dtype, data, index, draw_bits(draft, dtype));
  } else if (fill.kind == FILL_NORMAL) {
    double value = fill.deviation * random_normal(&draft->random);
    dtype_store_f64(dtype, data, index, fabs(value) < LEAST_MAGNITUDE ? 0 : value);
  } else {
    double unit = is_float(dtype) ? 0.125 : 1;
    dtype_store_f64(dtype, data, index, unit * (double)draft_between(draft, fill.min, fill.max));
  }
}

// No elements if there would be too many.
static Tensor fill_tensor(Draft *draft, DType dtype, Shape numbers, Fill fill) {
  Tensor tensor = {dtype, numbers};
  Error *err = shape_check(&numbers, dtype);
  if (err || shape_count(&numbers) > MAX_ELEMENTS) {
    error_free(err);
    graph_fail(draft->graph, "a tensor is too large");
    tensor.shape = SHAPE(0);
  }
  void *data = arena_alloc(draft->graph->arena, tensor_size_bytes(&tensor), 1);
  for (size_t i = 0, count = shape_count(&tensor.shape); i < count; i++)
    fill_element(draft, fill, dtype, data, i);
  tensor.data = data;
  return tensor;
}

static const Node *declare_node(Draft *draft, Shape shape, Tensor tensor) {
  Graph *graph = draft->graph;
  if (graph->error) return &harmless_node;
  const char *name = arena_printf(graph->arena, "t%zu", graph->node_count);
  bool is_static = shape_equal(&shape, &tensor.shape);
  if (is_static && graph->input_count && draft_one_in(draft, 2))
    return shape_count(&shape) <= MAX_CONSTANT_ELEMENTS && draft_one_in(draft, 2)
               ? graph_constant(graph, tensor)
               : graph_weight(graph, name, tensor);
  size_t count = graph->input_count;
  *ARENA_PUSH(graph->arena, draft->inputs, count) = tensor;
  return graph_input(graph, name, tensor.dtype, shape);
}

static Value *declare(Draft *draft, Shape shape, Tensor tensor) {
  Value value = {declare_node(draft, shape, tensor), true, tensor};
  for (size_t i = 0, count = shape_count(&tensor.shape); i < count; i++)
    value.magnitude = fmax(value.magnitude, fabs(tensor_f64(&tensor, i)));
  return arena_copy(draft->graph->arena, &value, 1, sizeof value);
}

static Value *new_filled(Draft *draft, DType dtype, Shape shape, Fill fill) {
  return declare(draft, shape, fill_tensor(draft, dtype, draft_numbers_of(draft, shape), fill));
}

Value *draft_tensor(Draft *draft, DType dtype, Shape shape, const void *data) {
  return declare(draft, shape, (Tensor){dtype, draft_numbers_of(draft, shape), data});
}

const Node *draft_new_between(Draft *draft, DType dtype, Shape shape, int64_t min, int64_t max) {
  return new_filled(draft, dtype, shape, (Fill){FILL_BETWEEN, min, max})->node;
}

const Node *draft_new_normal(Draft *draft, DType dtype, Shape shape, double deviation) {
  return new_filled(draft, dtype, shape, (Fill){FILL_NORMAL, .deviation = deviation})->node;
}

Value *draft_new(Draft *draft, DType dtype, Shape shape) {
  return new_filled(draft, dtype, shape, choose_fill(draft, dtype));
}

const Node *draft_new_indices(Draft *draft, Shape shape, Size length) {
  int64_t last = draft_number_of(draft, length) - 1;
  if (last < 0) return graph_fail(draft->graph, "an empty axis has no positions");
  return draft_new_between(draft, draft_index_dtype(draft), shape, 0, last);
}

// ---- Operands

// A tensor whose shape nothing prescribes. Only these bring in dynamic sizes.
static Value *new_operand(Draft *draft, DType dtype, Shape numbers) {
  Graph *graph = draft->graph;
  Shape shape = numbers;
  for (size_t i = 0; draft->has_symbols && i < shape.rank; i++) {
    if (!draft_one_in(draft, 2)) continue;
    const char *name = arena_printf(graph->arena, "n%zu", graph->size_count);
    shape.dims[i] = size_symbol(graph, name, MIN(numbers.dims[i], 4), SIZE_LIMIT);
  }
  return declare(draft, shape, fill_tensor(draft, dtype, numbers, choose_fill(draft, dtype)));
}

static bool meets(const Value *value, Needs needs) {
  const Node *node = value->node;
  if (needs.like &&
      (needs.like->dtype != node->dtype || !shape_equal(&needs.like->shape, &node->shape)))
    return false;
  return !value->is_final && node->shape.rank >= needs.min_rank &&
         node->shape.rank <= (needs.max_rank ?: MAX_RANK) && (value->is_exact || !needs.is_exact) &&
         (is_float(node->dtype) ? !needs.is_integer : !needs.is_float);
}

Value *draft_operand(Draft *draft, Needs needs) {
  for (size_t i = draft->value_count; i--;) {
    Value *value = draft->values[i];
    if (!meets(value, needs) || draft_one_in(draft, 6)) continue;
    value->is_read = !draft_one_in(draft, 6);
    return value;
  }
  if (needs.like) return draft_new(draft, needs.like->dtype, needs.like->shape);
  DType dtype = needs.is_float     ? draft->real
                : needs.is_integer ? draft->integer
                                   : draft_dtype(draft);
  size_t min_rank = needs.min_rank ?: !draft_one_in(draft, 4);
  return new_operand(draft, dtype, draft_shape(draft, min_rank, needs.max_rank ?: 4));
}

Shape draft_shape_within(Draft *draft, const Node *x) {
  if (draft_one_in(draft, 2)) return x->shape;
  Shape shape = {0};
  for (size_t i = draft_below(draft, x->shape.rank + 1); i < x->shape.rank; i++)
    shape.dims[shape.rank++] = draft_one_in(draft, 4) ? 1 : x->shape.dims[i];
  return shape;
}

const Node *draft_limit(Draft *draft, const Value *x, double limit) {
  if (!is_float(x->node->dtype) || x->magnitude <= limit) return x->node;
  return graph_binary_number(draft->graph, SCALAR_MUL, x->node,
                             ldexp(1, -1 - ilogb(x->magnitude / limit)));
}
