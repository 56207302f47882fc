// gather. Its operands are the source, and an index tensor of the result's shape for each of the
// source's dimensions.
#include <inttypes.h>

#include "gen/ops/primitive.h"

const Node *graph_gather(Graph *graph, const Node *source, const Node *const *indices, size_t count,
                         Shape shape) {
  if (graph->error) return source;
  if (count != source->shape.rank)
    return graph_fail(graph, "%s must have %zu dimensions here", op_describe(graph, source), count);
  const Node *operands[1 + MAX_RANK] = {source};
  for (size_t i = 0; i < source->shape.rank; i++) {
    if (!op_is_integer(indices[i]->dtype))
      return graph_fail(graph, "%s cannot be indices", op_describe(graph, indices[i]));
    operands[1 + i] = graph_broadcast(graph, indices[i], shape);
  }
  return graph_add(graph,
                   (Node){&gather_op, source->dtype, shape, operands, 1 + source->shape.rank}, 0);
}

void op_require_range(Graph *graph, const Node *ids, const Node *table, size_t axis, bool wraps) {
  while (ids->op == &reshape_op ||
         (ids->op == &cast_op && ids->dtype == DTYPE_I64 && op_is_integer(ids->operands[0]->dtype)))
    ids = ids->operands[0];
  Size rows = table->shape.dims[axis];
  if (ids->op != &input_op || !size_is_static(rows)) return;
  json_t *range = graph_require_range(graph, ids, wraps ? -rows : 0, rows - 1);
  if (table->op == &weight_op && axis == 0)
    json_object_set_new(range, "table", json_of_text(table->name));
}

const Node *graph_take(Graph *graph, const Node *source, size_t axis, const Node *indices) {
  size_t rank = source->shape.rank, added = indices->shape.rank;
  if (axis >= rank || rank - 1 + added > MAX_RANK)
    return graph_fail(graph, "%s cannot index dimension %zu of %s", op_describe(graph, indices),
                      axis, op_describe(graph, source));
  Shape shape = {0};
  size_t places[MAX_RANK] = {0};
  for (size_t i = 0; i < rank; i++) {
    if (i != axis) shape.dims[shape.rank++] = source->shape.dims[i];
    for (size_t k = 0; i == axis && k < added; k++)
      shape.dims[places[k] = shape.rank++] = indices->shape.dims[k];
  }
  const Node *all[MAX_RANK];
  for (size_t i = 0; i < rank; i++)
    all[i] = i == axis ? graph_spread(graph, indices, shape, places)
                       : graph_positions(graph, shape, i < axis ? i : i - 1 + added);
  op_require_range(graph, indices, source, axis, false);
  return graph_gather(graph, source, all, rank, shape);
}

typedef struct {
  const Evaluation *evaluation;
  Cell *result;
} Task;

static Error *gather_run(const void *context, size_t first, size_t count) {
  const Task *task = context;
  const View *source = &task->evaluation->operands[0];
  int64_t offsets[REFERENCE_RUN] = {0};
  Cell *cells = task->result + first;
  for (size_t axis = 0; axis < source->shape.rank; axis++) {
    view_read(&task->evaluation->operands[1 + axis], first, count, cells);
    for (size_t i = 0; i < count; i++) {
      int64_t index = cells[i].integer, size = source->shape.dims[axis];
      if (index < 0 || index >= size)
        return error_new(ERROR_INPUT,
                         "an index is %" PRId64 ", but dimension %zu of %s has size %" PRId64,
                         index, axis, task->evaluation->node->operands[0]->name, size);
      offsets[i] += index * source->strides[axis];
    }
  }
  for (size_t i = 0; i < count; i++) cells[i] = view_load(source, offsets[i]);
  return NULL;
}

static Error *evaluate(Evaluation *evaluation) {
  Task task = {evaluation};
  Error *err = evaluation_allocate(evaluation, &task.result);
  return err ? err : reference_for(shape_count(&evaluation->shape), 4, gather_run, &task);
}

static const char *lower(Lowering *lowering, const Node *node) {
  Generic generic = {lowering, node};
  Text indices = {0};
  for (size_t i = 1; i < node->operand_count; i++) {
    const Node *index = node->operands[i];
    text_puts(&indices, i > 1 ? ", " : "");
    text_puts(&indices,
              index->op == &iota_op
                  ? generic_position(&generic, *(const size_t *)index->attributes)
                  : generic_as_index(&generic, generic_read(&generic, index, NULL), index->dtype));
  }
  const char *value = generic_extract(&generic, node->operands[0], text_string(&indices));
  text_free(&indices);
  return generic_finish(&generic, NULL, value);
}

const Op gather_op = {"gather", evaluate, lower};
