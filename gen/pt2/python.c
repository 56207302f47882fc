// Sizes, and the arithmetic that Python does on them. What is known now is computed now; integers
// stay Sizes where they can, so that they may be shapes; the rest is left to the graph.
#include "gen/pt2/aten.h"

const Node *aten_ignore(Call *call) {
  for (size_t i = 0; i < call->argument_count; i++) call->arguments[i].used = true;
  return NULL;
}

const Node *aten_size(Call *call) {
  Graph *graph = call->graph;
  const Piece *piece = arg_first(call)->piece;
  if (piece) {
    arg_ignore(call, "dim");
    return call_yield_value(
        call, value_of_number(graph, FORMULA(call, "$0 - $1", piece->end, piece->start)));
  }
  const Shape *shape = &arg_self(call)->shape;
  Size size = arg(call, "dim") ? shape->dims[arg_axis(call, "dim", 0, shape->rank)]
                               : size_total(graph, shape);
  return call_yield_value(call, value_of_size(graph, size));
}

const Node *aten_item(Call *call) {
  Graph *graph = call->graph;
  const Node *x = graph_reshape(graph, arg_self(call), (Shape){0});
  DType dtype = op_is_integer(x->dtype) ? DTYPE_I64 : op_compute_dtype(x->dtype);
  return call_yield_value(call, value_of_number(graph, graph_cast(graph, x, dtype)));
}

static bool is_size(const Value *value) {
  return value->kind == VALUE_SIZE ||
         (value->kind == VALUE_INTEGER && size_is_static(value->integer));
}

static Size size_negate(Graph *graph, Size a, Size unused) { return size_subtract(graph, 0, a); }

static Size size_power(Graph *graph, Size a, Size b) {
  return b == 0 ? 1 : size_multiply(graph, a, size_power(graph, a, b - 1));
}

// NULL if the result is no Size.
static Value *on_sizes(Graph *graph, Scalar scalar, Size a, Size b) {
  static Size (*const functions[SCALAR_COUNT])(Graph *graph, Size a, Size b) = {
      [SCALAR_ADD] = size_add,          [SCALAR_SUB] = size_subtract,
      [SCALAR_NEG] = size_negate,       [SCALAR_MUL] = size_multiply,
      [SCALAR_FLOOR_DIV] = size_divide, [SCALAR_REMAINDER] = size_remainder,
      [SCALAR_MAX] = size_max,          [SCALAR_MIN] = size_min,
      [SCALAR_POW] = size_power,
  };
  if (!functions[scalar] || (scalar == SCALAR_POW && (b < 0 || b > 62))) return NULL;
  return value_of_size(graph, functions[scalar](graph, a, b));
}

// NULL unless the function is one of floats.
static Value *on_constants(Graph *graph, Scalar scalar, const Value *a, const Value *b) {
  ScalarLoop *loop = scalar_info(scalar)->real.loop;
  if (!loop) return NULL;
  Cell x = {.real = value_constant(a)}, y = {.real = value_constant(b)}, result;
  loop((const Cell *[]){&x, &y, &y}, 1, &result);
  return value_new(graph, scalar_info(scalar)->gives_bool
                              ? (Value){VALUE_BOOL, result.integer}
                              : (Value){VALUE_REAL, .real = result.real});
}

static Value *apply(Graph *graph, Scalar scalar, Value *a, Value *b) {
  Value *result = is_size(a) && is_size(b) ? on_sizes(graph, scalar, a->integer, b->integer) : NULL;
  if (!result && value_is_constant(a) && value_is_constant(b))
    result = on_constants(graph, scalar, a, b);
  if (result) return result;
  DType dtype = value_common_dtype(graph, a, b);
  bool needs_float = scalar == SCALAR_DIV || !scalar_info(scalar)->integer.loop;
  if (needs_float && !dtype_info(dtype)->is_float) dtype = DTYPE_F32;
  const Node *operands[] = {value_read_as(graph, a, dtype), value_read_as(graph, b, dtype)};
  return value_of_number(graph, graph_map(graph, scalar, operands, scalar_info(scalar)->arity));
}

const Node *python_arithmetic(Call *call) {
  Value *a = arg_first(call);
  Value *b = call->argument_count > 1 ? call->arguments[1].value : a;
  aten_ignore(call);
  return call_yield_value(call, apply(call->graph, (Scalar)call->op->variant, a, b));
}

// Converts to a float, or with the variant set to an integer.
const Node *python_convert(Call *call) {
  Graph *graph = call->graph;
  Value *x = arg_first(call);
  if (!call->op->variant)
    return call_yield_value(
        call, apply(graph, SCALAR_MUL, x, value_new(graph, (Value){VALUE_REAL, .real = 1})));
  if (is_size(x)) return call_yield_value(call, x);
  x = apply(graph, SCALAR_TRUNC, x, x);
  if (x->kind != VALUE_REAL)
    return call_yield_value(call, value_of_number(graph, value_read_as(graph, x, DTYPE_I64)));
  return call_yield_value(
      call, value_new(graph, (Value){VALUE_INTEGER, dtype_load_i64(DTYPE_F64, &x->real, 0)}));
}
