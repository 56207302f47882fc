// reduce: sums, products, maxima and minima over some dimensions.
#include <math.h>

#include "gen/ops/primitive.h"

typedef struct {
  Scalar combine;
  unsigned axes;
} Reduce;

const Node *graph_reduce(Graph *graph, Scalar combine, const Node *x, unsigned axes) {
  const char *name = scalar_info(combine)->name;
  if ((combine != SCALAR_ADD && combine != SCALAR_MUL && combine != SCALAR_MAX &&
       combine != SCALAR_MIN) ||
      axes >> x->shape.rank || x->dtype == DTYPE_U64)
    return graph_fail(graph, "%s cannot be reduced by %s along those dimensions",
                      op_describe(graph, x), name);
  if (!axes) return x;
  Shape shape = {0};
  for (size_t i = 0; i < x->shape.rank; i++)
    if (!(axes >> i & 1)) shape.dims[shape.rank++] = x->shape.dims[i];
  Reduce reduce = {combine, axes};
  const char *kind = arena_printf(graph->arena, "reduce_%s", name);
  Node node = {&reduce_op, op_compute_dtype(x->dtype), shape, &x, 1, &reduce, kind};
  return graph_cast(graph, graph_add(graph, node, sizeof reduce), x->dtype);
}

Cell op_identity(Scalar combine, DType dtype) {
  const DTypeInfo *info = dtype_info(dtype);
  bool is_max = combine == SCALAR_MAX;
  if (!is_max && combine != SCALAR_MIN) {
    int neutral = combine == SCALAR_MUL;
    return info->is_float ? (Cell){.real = neutral} : (Cell){.integer = neutral};
  }
  if (info->is_float) return (Cell){.real = is_max ? -INFINITY : INFINITY};
  int64_t greatest = info->is_signed ? INT64_MAX >> (64 - 8 * info->size_bytes) : -1;
  return (Cell){.integer = cell_wrap(dtype, is_max ? ~greatest : greatest)};
}

typedef struct {
  const Node *node;
  View rows;  // The operand, with the reduced dimensions last.
  size_t length;
  Cell *result;
} Task;

// Folds each piece of a row in halves, so that the scalar function's own loop does the work.
static Error *reduce_rows(const void *context, size_t first, size_t count) {
  const Task *task = context;
  Scalar combine = ((const Reduce *)task->node->attributes)->combine;
  DType dtype = task->node->dtype;
  ScalarLoop *loop = scalar_form(combine, dtype)->loop;
  Cell cells[REFERENCE_RUN + 1];
  for (size_t row = first; row < first + count; row++) {
    cells[0] = op_identity(combine, dtype);
    for (size_t done = 0; done < task->length; done += REFERENCE_RUN) {
      size_t run = task->length - done < REFERENCE_RUN ? task->length - done : REFERENCE_RUN;
      view_read(&task->rows, row * task->length + done, run, cells + 1);
      for (size_t left = run + 1; left > 1; left -= left / 2)
        loop((const Cell *[]){cells, cells + left - left / 2}, left / 2, cells);
    }
    if (!dtype_info(dtype)->is_float) cells[0].integer = cell_wrap(dtype, cells[0].integer);
    task->result[row] = cells[0];
  }
  return NULL;
}

static Error *evaluate(Evaluation *evaluation) {
  const Reduce *reduce = evaluation->node->attributes;
  const View *x = &evaluation->operands[0];
  Task task = {evaluation->node, .length = 1};
  size_t order[MAX_RANK], kept = 0, reduced = evaluation->shape.rank;
  for (size_t i = 0; i < x->shape.rank; i++) {
    order[reduce->axes >> i & 1 ? reduced++ : kept++] = i;
    if (reduce->axes >> i & 1) task.length *= (size_t)x->shape.dims[i];
  }
  task.rows = view_transpose(x, order);
  Error *err = evaluation_allocate(evaluation, &task.result);
  return err ? err
             : reference_for(shape_count(&evaluation->shape), task.length, reduce_rows, &task);
}

static const char *lower(Lowering *lowering, const Node *node) {
  const Reduce *reduce = node->attributes;
  const Node *x = node->operands[0];
  int loops[MAX_RANK], kept = 0, reduced = (int)node->shape.rank;
  for (size_t i = 0; i < x->shape.rank; i++) loops[i] = reduce->axes >> i & 1 ? reduced++ : kept++;

  Generic generic = {lowering, node, x->shape.rank - node->shape.rank};
  const char *element = generic_operand(&generic, x, loops);
  const char *arguments[] = {"%out", generic_convert(&generic, element, x->dtype, node->dtype)};
  const char *value = generic_formula(&generic, scalar_form(reduce->combine, node->dtype)->formula,
                                      node->dtype, arguments);
  const char *fill =
      lowering_cell(lowering, node->dtype, op_identity(reduce->combine, node->dtype));
  return generic_finish(&generic, lowering_filled(lowering, node, fill), value);
}

const Op reduce_op = {"reduce", evaluate, lower};
