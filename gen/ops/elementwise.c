// map, which applies a scalar function, cast and bitcast. Their operands have the result's shape.
#include <math.h>

#include "gen/ops/primitive.h"

typedef struct {
  const Evaluation *evaluation;
  Cell *result;
} Task;

static Error *evaluate_runs(Evaluation *evaluation, RunBody *body) {
  Task task = {evaluation};
  Error *err = evaluation_allocate(evaluation, &task.result);
  return err ? err : reference_for(shape_count(&evaluation->shape), 1, body, &task);
}

// ---- map. Its attribute is a Scalar.

const Node *graph_map(Graph *graph, Scalar scalar, const Node *const *operands, size_t count) {
  const ScalarInfo *info = scalar_info(scalar);
  if (count != info->arity)
    return graph_fail(graph, "%s takes %zu operands, not %zu", info->name, info->arity, count);
  DType dtype = operands[count - 1]->dtype;
  if (!scalar_form(scalar, dtype)->loop || dtype == DTYPE_U64)
    return graph_fail(graph, "%s is not defined for %s", info->name, dtype_info(dtype)->name);

  Shape shape = graph_broadcast_shape(graph, operands, count);
  const Node *spread[MAX_ARITY];
  for (size_t i = 0; i < count; i++) {
    DType wanted = scalar == SCALAR_SELECT && i == 0 ? DTYPE_BOOL : dtype;
    if (operands[i]->dtype != wanted)
      return graph_fail(graph, "operand %zu of %s is %s, not %s", i, info->name,
                        dtype_info(operands[i]->dtype)->name, dtype_info(wanted)->name);
    spread[i] = graph_broadcast(graph, operands[i], shape);
  }
  DType result = info->gives_bool ? DTYPE_BOOL : dtype;
  return graph_add(graph, (Node){&map_op, result, shape, spread, count, &scalar, info->name},
                   sizeof scalar);
}

const Node *graph_unary(Graph *graph, Scalar scalar, const Node *x) {
  return graph_map(graph, scalar, &x, 1);
}

const Node *graph_binary(Graph *graph, Scalar scalar, const Node *a, const Node *b) {
  return graph_map(graph, scalar, (const Node *[]){a, b}, 2);
}

const Node *graph_select(Graph *graph, const Node *condition, const Node *a, const Node *b) {
  return graph_map(graph, SCALAR_SELECT, (const Node *[]){condition, a, b}, 3);
}

const Node *graph_binary_number(Graph *graph, Scalar scalar, const Node *x, double number) {
  return graph_binary(graph, scalar, x, graph_scalar(graph, x->dtype, number));
}

static Error *map_run(const void *context, size_t first, size_t count) {
  const Task *task = context;
  const Node *node = task->evaluation->node;
  Scalar scalar = *(const Scalar *)node->attributes;
  DType dtype = node->operands[node->operand_count - 1]->dtype;
  Cell cells[MAX_ARITY][REFERENCE_RUN], *result = task->result + first;
  const Cell *operands[MAX_ARITY] = {cells[0], cells[0], cells[0]};
  for (size_t k = 0; k < node->operand_count; k++) {
    view_read(&task->evaluation->operands[k], first, count, cells[k]);
    operands[k] = cells[k];
  }

  bool is_float = dtype_info(dtype)->is_float;
  if (!is_float && node->operand_count == 2 && scalar_info(scalar)->divides)
    for (size_t i = 0; i < count; i++)
      if (!operands[1][i].integer) return error_new(ERROR_INPUT, "integer division by zero");
  scalar_form(scalar, dtype)->loop(operands, count, result);
  if (node->dtype == DTYPE_I32)
    for (size_t i = 0; i < count; i++) result[i].integer = (int32_t)result[i].integer;
  else if (!is_float && node->dtype != DTYPE_I64)
    for (size_t i = 0; i < count; i++)
      result[i].integer = cell_wrap(node->dtype, result[i].integer);
  return NULL;
}

static Error *evaluate_map(Evaluation *evaluation) { return evaluate_runs(evaluation, map_run); }

static const char *lower_map(Lowering *lowering, const Node *node) {
  Scalar scalar = *(const Scalar *)node->attributes;
  Generic generic = {lowering, node};
  const char *arguments[MAX_ARITY];
  DType computed = node->dtype;
  for (size_t i = 0; i < node->operand_count; i++) {
    const Node *operand = node->operands[i];
    computed = op_compute_dtype(operand->dtype);
    arguments[i] =
        generic_convert(&generic, generic_read(&generic, operand, NULL), operand->dtype, computed);
  }
  const char *value =
      generic_formula(&generic, scalar_form(scalar, computed)->formula, computed, arguments);
  value = generic_convert(&generic, value, op_compute_dtype(node->dtype), node->dtype);
  return generic_finish(&generic, NULL, value);
}

const Op map_op = {"map", evaluate_map, lower_map};

// ---- cast

const Node *graph_cast(Graph *graph, const Node *x, DType dtype) {
  if (x->dtype == dtype) return x;
  return graph_add(graph, (Node){&cast_op, dtype, x->shape, &x, 1}, 0);
}

static double integer_start(DType dtype) { return (double)op_identity(SCALAR_MAX, dtype).integer; }

static double integer_end(DType dtype) {
  return integer_start(dtype) + ldexp(1, 8 * (int)dtype_info(dtype)->size_bytes);
}

static int64_t saturate(DType dtype, double value) {
  if (isnan(value)) return 0;
  if (value <= integer_start(dtype)) return op_identity(SCALAR_MAX, dtype).integer;
  if (value >= integer_end(dtype)) return op_identity(SCALAR_MIN, dtype).integer;
  return value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

// C leaves it open what a float becomes that its integer cannot hold. The other way is the least
// integer, as on x86, or the greatest where that is ours.
static int64_t truncate_real(DType dtype, double value, Choices *choices) {
  DType wide = dtype_info(dtype)->size_bytes < sizeof(int32_t) ? DTYPE_I32 : dtype;
  int64_t integer = cell_wrap(dtype, saturate(wide, value));
  if (!choices || (trunc(value) >= integer_start(dtype) && value < integer_end(dtype)))
    return integer;
  choices->was_met = true;
  int64_t least = op_identity(SCALAR_MAX, dtype).integer;
  return !choices->takes_other ? integer : integer == least ? cell_wrap(dtype, ~least) : least;
}

static Error *cast_run(const void *context, size_t first, size_t count) {
  const Task *task = context;
  const Node *node = task->evaluation->node;
  DType from = node->operands[0]->dtype;
  uint64_t elements[REFERENCE_RUN];
  Cell *cells = task->result + first;
  view_read(&task->evaluation->operands[0], first, count, cells);
  if (task->evaluation->graph->casts_keep_f64 && dtype_info(from)->is_float &&
      dtype_info(node->dtype)->is_float)
    return NULL;
  for (size_t i = 0; i < count; i++) {
    if (dtype_info(from)->is_float && op_is_integer(node->dtype))
      dtype_store_i64(node->dtype, elements, i,
                      truncate_real(node->dtype, cells[i].real, task->evaluation->choices));
    else if (dtype_info(from)->is_float)
      dtype_store_f64(node->dtype, elements, i, cells[i].real);
    else if (from == DTYPE_U64 && dtype_info(node->dtype)->is_float)
      dtype_store_f64(node->dtype, elements, i, (double)(uint64_t)cells[i].integer);
    else
      dtype_store_i64(node->dtype, elements, i, cells[i].integer);
  }
  View stored = view_of_tensor(&(Tensor){node->dtype, SHAPE((int64_t)count), elements});
  view_read(&stored, 0, count, cells);
  return NULL;
}

static Error *evaluate_cast(Evaluation *evaluation) { return evaluate_runs(evaluation, cast_run); }

static const char *lower_cast(Lowering *lowering, const Node *node) {
  const Node *x = node->operands[0];
  Generic generic = {lowering, node};
  const char *value = generic_read(&generic, x, NULL);
  return generic_finish(&generic, NULL, generic_convert(&generic, value, x->dtype, node->dtype));
}

const Op cast_op = {"cast", evaluate_cast, lower_cast};

// ---- bitcast

const Node *graph_bitcast(Graph *graph, const Node *x, DType dtype) {
  if (x->op == &bitcast_op) x = x->operands[0];
  if (dtype_info(x->dtype)->size_bytes != dtype_info(dtype)->size_bytes || x->dtype == DTYPE_BOOL ||
      dtype == DTYPE_BOOL)
    return graph_fail(graph, "the bits of %s cannot be read as %s", op_describe(graph, x),
                      dtype_info(dtype)->name);
  if (!dtype_info(x->dtype)->is_float && !dtype_info(dtype)->is_float)
    return graph_cast(graph, x, dtype);
  return x->dtype == dtype ? x : graph_add(graph, (Node){&bitcast_op, dtype, x->shape, &x, 1}, 0);
}

// Processors disagree on the bits of a NaN that they compute. The other way is all of them set.
static Error *bitcast_run(const void *context, size_t first, size_t count) {
  const Task *task = context;
  const Node *node = task->evaluation->node;
  Choices *choices = task->evaluation->choices;
  DType from = node->operands[0]->dtype;
  Cell *cells = task->result + first;
  view_read(&task->evaluation->operands[0], first, count, cells);
  for (size_t i = 0; i < count; i++) {
    uint64_t bits = 0;
    if (!dtype_info(from)->is_float) {
      bits = (uint64_t)cells[i].integer;
    } else if (!isnan(cells[i].real)) {
      dtype_store_f64(from, &bits, 0, cells[i].real);
    } else {
      dtype_store_f64(from, &bits, 0, NAN);
      if (choices) choices->was_met = true;
      if (choices && choices->takes_other) bits = UINT64_MAX;
    }
    cells[i] = view_load(&(View){node->dtype, .data = &bits}, 0);
  }
  return NULL;
}

// The elements of an input or a weight still have their own bits, whatever they mean as floats.
static Error *evaluate_bitcast(Evaluation *evaluation) {
  const Node *origin = evaluation->node->operands[0];
  while (origin->op == &reshape_op || origin->op == &slice_op || origin->op == &spread_op)
    origin = origin->operands[0];
  evaluation->result = evaluation->operands[0];
  if (origin->operand_count || evaluation->result.dtype != origin->dtype)
    return evaluate_runs(evaluation, bitcast_run);
  evaluation->result.dtype = evaluation->node->dtype;
  return NULL;
}

static const char *lower_bitcast(Lowering *lowering, const Node *node) {
  const Node *x = node->operands[0];
  Generic generic = {lowering, node};
  const char *value = generic_read(&generic, x, NULL);
  value = generic_value(&generic, "arith.bitcast %s : %s to %s", value, dtype_info(x->dtype)->mlir,
                        dtype_info(node->dtype)->mlir);
  return generic_finish(&generic, NULL, value);
}

const Op bitcast_op = {"bitcast", evaluate_bitcast, lower_bitcast};
