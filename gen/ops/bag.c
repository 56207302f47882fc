// bag: rows of a table, looked up and pooled in one step. Its attribute is the Bag, whose tensors
// are also its operands.
#include <inttypes.h>
#include <math.h>

#include "gen/ops/primitive.h"

static bool has_shape(const Node *node, DType dtype, Shape shape) {
  return node && node->dtype == dtype && shape_equal(&node->shape, &shape);
}

static bool sums_integers(const Bag *bag) { return !bag->bits && bag->scale; }

static const char *find_fault(const Bag *bag) {
  const Node *table = bag->table, *ids = bag->ids, *offsets = bag->offsets;
  if (table->shape.rank != 2) return "the table must have two dimensions";
  if (!op_is_integer(ids->dtype) || ids->shape.rank != (offsets ? 1 : 2))
    return "ids must be integers, of one dimension with offsets or of two without";
  if (offsets && (!op_is_integer(offsets->dtype) || offsets->shape.rank != 1))
    return "offsets must be integers, of one dimension";
  if (bag->weights && bag->mode != BAG_SUM) return "per-sample weights need the mode sum";
  if (bag->weights && !has_shape(bag->weights, bag->bits ? DTYPE_F32 : table->dtype, ids->shape))
    return "per-sample weights must have the shape of the ids and the type of the table";
  Shape rows = SHAPE(table->shape.dims[0]);
  if (sums_integers(bag)) {
    if (bag->mode != BAG_SUM || bag->weights) return "integers can only be summed, unweighted";
    bool is_typed = table->dtype == DTYPE_I8 && has_shape(bag->scale, DTYPE_I32, rows);
    return is_typed ? NULL : "a table of integers must be i8, with an i32 scale for each row";
  }
  if (!bag->bits) return dtype_info(table->dtype)->is_float ? NULL : "the table must hold floats";
  if ((bag->bits != 4 && bag->bits != 8) || table->dtype != DTYPE_U8 ||
      !has_shape(bag->scale, DTYPE_F32, rows) || !has_shape(bag->bias, DTYPE_F32, rows))
    return "a quantized table must be u8, with an f32 scale and bias for each row";
  return NULL;
}

const Node *graph_bag(Graph *graph, Bag bag) {
  const char *fault = find_fault(&bag);
  if (fault) return graph_fail(graph, "%s", fault);
  const Node *all[] = {bag.table, bag.ids, bag.offsets, bag.weights, bag.scale, bag.bias};
  size_t count = 0;
  for (size_t i = 0; i < COUNT_OF(all); i++)
    if (all[i]) all[count++] = all[i];

  // Closed offsets that the graph computes may cover only this table's part of the ids.
  bool has_input_offsets = bag.offsets && bag.offsets->op == &input_op;
  if (!bag.closed || has_input_offsets) op_require_range(graph, bag.ids, bag.table, 0, false);
  if (has_input_offsets && bag.ids->op == &input_op)
    graph_require_offsets(graph, bag.offsets, bag.ids, bag.closed);

  Size bags = bag.offsets ? size_subtract(graph, bag.offsets->shape.dims[0], bag.closed)
                          : bag.ids->shape.dims[0];
  Shape shape = SHAPE(bags, size_multiply(graph, bag.table->shape.dims[1], bag.bits == 4 ? 2 : 1));
  DType dtype = bag.scale ? bag.scale->dtype : bag.table->dtype;
  Node node = {&bag_op, dtype, shape, all, count, &bag};
  return graph_add(graph, node, sizeof bag);
}

// ---- The reference

typedef struct {
  const Bag *bag;
  const View *table, *scale, *bias;
  const Cell *ids, *offsets, *weights;
  int64_t id_count, offset_count, bag_count, dim;
  Cell *result;
} Task;

static double read_element(const Task *task, int64_t row, int64_t column) {
  const View *table = task->table;
  int bits = task->bag->bits;
  Cell cell = view_load(
      table, row * table->strides[0] + (bits == 4 ? column / 2 : column) * table->strides[1]);
  if (!task->bag->scale) return cell.real;
  Cell scale = view_load(task->scale, row * task->scale->strides[0]);
  // Only the low 32 bits count, and an f64 holds any sum of four million such terms exactly.
  if (!bits) return (double)cell_wrap(DTYPE_I32, scale.integer * cell.integer);
  int64_t level = bits == 8 ? cell.integer : column % 2 ? cell.integer / 16 : cell.integer % 16;
  return scale.real * (double)level + view_load(task->bias, row * task->bias->strides[0]).real;
}

static Error *pool(const Task *task, int64_t start, int64_t end, Cell *pooled) {
  const Bag *bag = task->bag;
  int64_t count = 0, rows = task->table->shape.dims[0];
  for (int64_t d = 0; d < task->dim; d++) pooled[d].real = 0;
  for (int64_t i = start; i < end; i++) {
    int64_t id = task->ids[i].integer;
    if (id < 0 || id >= rows)
      return error_new(ERROR_INPUT, "id %" PRId64 " is %" PRId64 ", but %s has %" PRId64 " rows", i,
                       id, bag->table->name, rows);
    if (bag->has_padding && id == bag->padding) continue;
    double weight = task->weights ? task->weights[i].real : 1;
    for (int64_t d = 0; d < task->dim; d++) {
      double value = read_element(task, id, d);
      if (bag->mode != BAG_MAX)
        pooled[d].real += weight * value;
      else if (!count || value > pooled[d].real || isnan(value))
        pooled[d].real = value;
    }
    count++;
  }
  if (bag->mode == BAG_MEAN && count)
    for (int64_t d = 0; d < task->dim; d++) pooled[d].real /= (double)count;
  for (int64_t d = 0; sums_integers(bag) && d < task->dim; d++)
    pooled[d].integer = cell_wrap(DTYPE_I32, (int64_t)pooled[d].real);
  return NULL;
}

static Error *pool_bags(const void *context, size_t first, size_t count) {
  const Task *task = context;
  for (int64_t b = (int64_t)first; b < (int64_t)(first + count); b++) {
    int64_t length = task->id_count / task->bag_count, start = b * length, end = start + length;
    if (task->offsets) {
      start = task->offsets[b].integer;
      end = b + 1 < task->offset_count ? task->offsets[b + 1].integer : task->id_count;
    }
    if (start < 0 || start > end || end > task->id_count)
      return error_new(ERROR_INPUT,
                       "bag %" PRId64 " runs from %" PRId64 " to %" PRId64 ", among %" PRId64
                       " ids",
                       b, start, end, task->id_count);
    Error *err = pool(task, start, end, task->result + b * task->dim);
    if (err) return err;
  }
  return NULL;
}

static const View *view_for(const Evaluation *evaluation, const Node *operand) {
  for (size_t i = 0; i < evaluation->node->operand_count; i++)
    if (evaluation->node->operands[i] == operand) return &evaluation->operands[i];
  return NULL;
}

static Error *evaluate(Evaluation *evaluation) {
  const Bag *bag = evaluation->node->attributes;
  const View *ids = &evaluation->operands[1], *offsets = view_for(evaluation, bag->offsets);
  const View *weights = view_for(evaluation, bag->weights);
  Task task = {
      .bag = bag,
      .table = &evaluation->operands[0],
      .scale = view_for(evaluation, bag->scale),
      .bias = view_for(evaluation, bag->bias),
      .id_count = (int64_t)shape_count(&ids->shape),
      .offset_count = offsets ? offsets->shape.dims[0] : 0,
      .bag_count = evaluation->shape.dims[0],
      .dim = evaluation->shape.dims[1],
  };
  Error *err;
  if ((err = evaluation_read(evaluation, ids, &task.ids)) ||
      (offsets && (err = evaluation_read(evaluation, offsets, &task.offsets))) ||
      (weights && (err = evaluation_read(evaluation, weights, &task.weights))) ||
      (err = evaluation_allocate(evaluation, &task.result)))
    return err;
  int64_t cost = (task.id_count / (task.bag_count + 1) + 1) * task.dim;
  return reference_for((size_t)task.bag_count, (size_t)cost, pool_bags, &task);
}

// ---- The lowering: one generic over (bag, dim), with a loop over the bag's ids inside.

typedef struct {
  Generic generic;
  const Bag *bag;
  DType dtype;  // Of the sum.
  const char *bag_index, *column, *start, *end;
} Body;

#define FORMULA(body, formula, dtype, ...) \
  generic_formula(&(body)->generic, formula, dtype, (const char *[]){__VA_ARGS__})

static const char *write_offset(Body *body, const char *index) {
  const Node *offsets = body->bag->offsets;
  return generic_as_index(&body->generic, generic_extract(&body->generic, offsets, index),
                          offsets->dtype);
}

static void write_bounds(Body *body) {
  Generic *generic = &body->generic;
  Lowering *lowering = generic->lowering;
  const Bag *bag = body->bag;
  if (!bag->offsets) {
    body->start = lowering_size(lowering, 0);
    body->end = lowering_size(lowering, bag->ids->shape.dims[1]);
    return;
  }
  body->start = write_offset(body, body->bag_index);
  const char *next = generic_value(generic, "arith.addi %s, %s : index", body->bag_index,
                                   lowering_size(lowering, 1));
  if (bag->closed) {
    body->end = write_offset(body, next);
    return;
  }
  // The last bag ends with the ids. It reads its own offset again, since there is no next one.
  const char *has_next = generic_value(generic, "arith.cmpi slt, %s, %s : index", next,
                                       lowering_size(lowering, bag->offsets->shape.dims[0]));
  const char *offset = write_offset(body, generic_value(generic, "arith.select %s, %s, %s : index",
                                                        has_next, next, body->bag_index));
  body->end = generic_value(generic, "arith.select %s, %s, %s : index", has_next, offset,
                            lowering_size(lowering, bag->ids->shape.dims[0]));
}

static const char *write_element(Body *body, const char *row) {
  Generic *generic = &body->generic;
  const Bag *bag = body->bag;
  const char *column = body->column, *two = NULL;
  if (bag->bits == 4) {
    two = lowering_size(generic->lowering, 2);
    column = generic_value(generic, "arith.divui %s, %s : index", column, two);
  }
  const char *indices =
      arena_printf(lowering_graph(generic->lowering)->arena, "%s, %s", row, column);
  const char *element = generic_extract(generic, bag->table, indices);
  if (!bag->bits) {
    element = generic_convert(generic, element, bag->table->dtype, body->dtype);
    if (!bag->scale) return element;
    return FORMULA(body, "arith.muli $0, $1", DTYPE_I32, element,
                   generic_extract(generic, bag->scale, row));
  }

  element = generic_convert(generic, element, DTYPE_U8, DTYPE_U32);
  if (two) {
    const char *half = generic_value(generic, "arith.remui %s, %s : index", body->column, two);
    half = generic_value(generic, "arith.index_cast %s : index to i32", half);
    element = FORMULA(body, "arith.muli $1, #4; arith.shrui $0, $a; arith.andi $b, #15", DTYPE_U32,
                      element, half);
  }
  element = generic_convert(generic, element, DTYPE_U32, DTYPE_F32);
  const char *scale = generic_extract(generic, bag->scale, row);
  const char *bias = generic_extract(generic, bag->bias, row);
  return FORMULA(body, "arith.mulf $0, $1; arith.addf $a, $2", DTYPE_F32, element, scale, bias);
}

// The body of the loop, which carries the pooled value and, if it must count the ids, their count.
static void write_step(Body *body, const Loop *loop) {
  Generic *generic = &body->generic;
  const char *pooled = loop->carried[0], *count = loop->count > 1 ? loop->carried[1] : NULL;
  const Bag *bag = body->bag;
  const char *position = bag->offsets ? loop->counter
                                      : arena_printf(lowering_graph(generic->lowering)->arena,
                                                     "%s, %s", body->bag_index, loop->counter);
  const char *id = generic_extract(generic, bag->ids, position);
  const char *element = write_element(body, generic_as_index(generic, id, bag->ids->dtype));
  if (bag->weights) {
    const char *weight = generic_extract(generic, bag->weights, position);
    weight = generic_convert(generic, weight, bag->weights->dtype, body->dtype);
    element = FORMULA(body, "arith.mulf $0, $1", body->dtype, element, weight);
  }
  const ScalarForm *combine =
      scalar_form(bag->mode == BAG_MAX ? SCALAR_MAX : SCALAR_ADD, body->dtype);
  const char *next = FORMULA(body, combine->formula, body->dtype, pooled, element);
  if (bag->has_padding) {
    const char *padding = lowering_integer(generic->lowering, bag->ids->dtype, bag->padding);
    const char *counts = FORMULA(body, "arith.cmpi ne, $0, $1", bag->ids->dtype, id, padding);
    next = FORMULA(body, "arith.select $0, $1, $2", body->dtype, counts, next, pooled);
    if (count)
      count = FORMULA(body, "arith.addi $1, #1; arith.select $0, $a, $1", DTYPE_I32, counts, count);
  }
  generic_end_loop(generic, loop, (const char *[]){next, count});
}

// Returns the pooled value, and for mean and max the number of ids that counted, as i32.
static const char *write_loop(Body *body, const char **out_count) {
  Generic *generic = &body->generic;
  Lowering *lowering = generic->lowering;
  const Bag *bag = body->bag;
  lowering_size(lowering, 1);  // The order of the constants is part of an artifact's digest.
  const char *first = lowering_number(lowering, body->dtype, bag->mode == BAG_MAX ? -INFINITY : 0);
  bool counts = bag->has_padding && bag->mode != BAG_SUM;
  Loop loop = {1 + counts,
               {dtype_info(body->dtype)->mlir, "i32"},
               {first, counts ? lowering_integer(lowering, DTYPE_I32, 0) : NULL}};
  generic_begin_loop(generic, &loop, body->start, body->end);
  write_step(body, &loop);
  if (counts)
    *out_count = loop.results[1];
  else if (bag->mode != BAG_SUM)
    *out_count =
        generic_value(generic, "arith.index_cast %s : index to i32",
                      generic_value(generic, "arith.subi %s, %s : index", body->end, body->start));
  return loop.results[0];
}

static const char *lower(Lowering *lowering, const Node *node) {
  Body body = {{lowering, node}, node->attributes, op_compute_dtype(node->dtype)};
  Generic *generic = &body.generic;
  body.bag_index = generic_position(generic, 0);
  body.column = generic_position(generic, 1);
  write_bounds(&body);
  const char *count = NULL, *value = write_loop(&body, &count);
  if (body.bag->mode == BAG_MEAN) {
    const char *divisor = FORMULA(&body, "arith.maxsi $0, #1", DTYPE_I32, count);
    divisor = generic_convert(generic, divisor, DTYPE_I32, body.dtype);
    value = FORMULA(&body, "arith.divf $0, $1", body.dtype, value, divisor);
  } else if (body.bag->mode == BAG_MAX) {
    const char *is_filled = FORMULA(&body, "arith.cmpi sgt, $0, #0", DTYPE_I32, count);
    value = FORMULA(&body, "arith.select $0, $1, #0", body.dtype, is_filled, value);
  }
  return generic_finish(generic, NULL, generic_convert(generic, value, body.dtype, node->dtype));
}

const Op bag_op = {"bag", evaluate, lower};
