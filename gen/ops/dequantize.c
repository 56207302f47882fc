// dequantize: integers times their line's scale. Its operands are the values and the scales. Other
// primitives could say the same, but each of their steps would hold a whole matrix on the host.
#include "gen/ops/primitive.h"

enum { NIBBLE_ZERO = 8 };

static bool holds_nibbles(const Node *values) { return values->dtype == DTYPE_I32; }

const Node *graph_dequantize(Graph *graph, const Node *values, const Node *scales) {
  Shape shape = values->shape, lines = shape;
  lines.rank--;
  if ((values->dtype != DTYPE_I8 && !holds_nibbles(values)) || !shape.rank ||
      shape.rank == MAX_RANK || !shape_equal(&lines, &scales->shape) ||
      op_compute_dtype(scales->dtype) != DTYPE_F32)
    return graph_fail(graph, "%s cannot be scaled by %s", op_describe(graph, values),
                      op_describe(graph, scales));
  if (holds_nibbles(values)) shape.dims[shape.rank++] = NIBBLES_PER_I32;
  const Node *operands[] = {values, scales};
  return graph_add(graph, (Node){&dequantize_op, DTYPE_F32, shape, operands, 2}, 0);
}

typedef struct {
  const View *values, *scales;
  size_t line_length;  // In values.
  size_t per_value;    // How many elements each value stands for.
  Cell *result;
} Task;

static Error *dequantize_run(const void *context, size_t first, size_t count) {
  const Task *task = context;
  Cell values[REFERENCE_RUN], scales[REFERENCE_RUN];
  size_t length = task->line_length;
  view_read(task->values, first, count, values);
  view_read(task->scales, first / length, (first + count - 1) / length - first / length + 1,
            scales);
  Cell *result = task->result + first * task->per_value;
  const Cell *scale = scales;
  for (size_t i = 0, place = first % length; i < count; i++) {
    if (task->per_value == 1)
      result++->real = scale->real * (double)values[i].integer;
    else
      for (size_t k = 0; k < NIBBLES_PER_I32; k++)
        result++->real = scale->real * (double)((values[i].integer >> 4 * k & 15) - NIBBLE_ZERO);
    if (++place < length) continue;
    place = 0;
    scale++;
  }
  return NULL;
}

static Error *evaluate(Evaluation *evaluation) {
  const View *values = &evaluation->operands[0];
  Task task = {values, &evaluation->operands[1], (size_t)values->shape.dims[values->shape.rank - 1],
               holds_nibbles(evaluation->node->operands[0]) ? NIBBLES_PER_I32 : 1};
  Error *err = evaluation_allocate(evaluation, &task.result);
  return err ?: reference_for(shape_count(&values->shape), task.per_value, dequantize_run, &task);
}

static const char *lower(Lowering *lowering, const Node *node) {
  const Node *values = node->operands[0], *scales = node->operands[1];
  Generic generic = {lowering, node};
  const char *value = generic_operand(&generic, values, NULL);
  const char *scale = generic_operand(&generic, scales, NULL);
  if (holds_nibbles(values)) {
    const char *place = generic_value(&generic, "arith.index_cast %s : index to i32",
                                      generic_position(&generic, node->shape.rank - 1));
    value = generic_formula(
        &generic, "arith.muli $1, #4; arith.shrui $0, $a; arith.andi $b, #15; arith.subi $c, #8",
        DTYPE_I32, (const char *[]){value, place});
  }
  value = generic_convert(&generic, value, values->dtype, DTYPE_F32);
  scale = generic_convert(&generic, scale, scales->dtype, DTYPE_F32);
  return generic_finish(
      &generic, NULL,
      generic_formula(&generic, "arith.mulf $0, $1", DTYPE_F32, (const char *[]){value, scale}));
}

const Op dequantize_op = {"dequantize", evaluate, lower};
