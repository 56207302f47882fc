// reshape, slice, insert and concat.
#include <inttypes.h>

#include "gen/ops/primitive.h"

// ---- reshape

const Node *graph_reshape(Graph *graph, const Node *x, Shape shape) {
  if (shape.rank > MAX_RANK) return graph_fail(graph, "a tensor has over %d dimensions", MAX_RANK);
  if (size_total(graph, &shape) != size_total(graph, &x->shape))
    return graph_fail(graph, "%s cannot be reshaped to %s", op_describe(graph, x),
                      size_describe_shape(graph, &shape, x->dtype));
  if (x->op == &reshape_op) x = x->operands[0];
  if (shape_equal(&shape, &x->shape)) return x;
  return graph_add(graph, (Node){&reshape_op, x->dtype, shape, &x, 1}, 0);
}

static Error *evaluate_reshape(Evaluation *evaluation) {
  const View *x = &evaluation->operands[0];
  if (view_is_dense(x)) {
    evaluation->result = view_of_tensor(&(Tensor){x->dtype, evaluation->shape, x->data});
    return NULL;
  }
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (!err) view_read(x, 0, shape_count(&x->shape), result);
  return err;
}

// "[[0, 1], [2]]", for groups that end before each of `ends`.
static const char *list_groups(Arena *arena, const size_t *ends, size_t count) {
  Text text = {0};
  text_puts(&text, "[");
  for (size_t group = 0, i = 0; group < count; group++) {
    text_printf(&text, "%s[%zu", group ? ", " : "", i++);
    while (i < ends[group]) text_printf(&text, ", %zu", i++);
    text_puts(&text, "]");
  }
  text_puts(&text, "]");
  return text_finish(&text, arena);
}

// Cuts both shapes wherever their leading products agree, then collapses and expands each group.
static const char *lower_reshape(Lowering *lowering, const Node *node) {
  Graph *graph = lowering_graph(lowering);
  const Shape *from = &node->operands[0]->shape, *to = &node->shape;
  size_t from_ends[MAX_RANK], to_ends[MAX_RANK];
  Shape middle = {0};
  for (size_t i = 1, from_start = 0, to_start = 0; to->rank && i <= from->rank; i++) {
    Size size = size_product(graph, from, from_start, i);
    size_t j = i == from->rank ? to->rank : to_start + 1;
    while (j < to->rank && size_product(graph, to, to_start, j) != size) j++;
    if (j == to->rank && i < from->rank) continue;
    from_start = from_ends[middle.rank] = i;
    to_start = to_ends[middle.rank] = j;
    middle.dims[middle.rank++] = size;
  }

  const char *value = lowering_value(lowering, node->operands[0]);
  const char *middle_type = lowering_type(lowering, node->dtype, &middle);
  if (middle.rank < from->rank)
    value = lowering_emit(lowering, node, middle.rank < to->rank ? "collapsed" : NULL,
                          "tensor.collapse_shape %s %s : %s into %s", value,
                          list_groups(graph->arena, from_ends, middle.rank),
                          lowering_type_of(lowering, node->operands[0]), middle_type);
  if (middle.rank == to->rank) return value;
  return lowering_emit(lowering, node, NULL,
                       "tensor.expand_shape %s %s output_shape [%s] : %s into %s", value,
                       list_groups(graph->arena, to_ends, middle.rank),
                       lowering_size_list(lowering, to->dims, to->rank), middle_type,
                       lowering_type_of(lowering, node));
}

const Op reshape_op = {"reshape", evaluate_reshape, lower_reshape};

// ---- slice

typedef struct {
  size_t axis;
  Size start;
  int64_t step;
} Slice;

static bool slice_fits(int64_t start, int64_t count, int64_t step, int64_t size) {
  return count == 0 || (start >= 0 && start < size && count - 1 <= (size - 1 - start) / step);
}

const Node *graph_slice(Graph *graph, const Node *x, size_t axis, Size start, Size count,
                        int64_t step) {
  if (axis >= x->shape.rank || step < 1)
    return graph_fail(graph, "%s cannot be sliced along %zu by steps of %" PRId64,
                      op_describe(graph, x), axis, step);
  Shape shape = x->shape;
  if (!slice_fits(size_is_static(start) ? start : 0, size_step(graph, count).min, step,
                  size_step(graph, shape.dims[axis]).max))
    return graph_fail(graph, "%s has no %s positions from %s along dimension %zu",
                      op_describe(graph, x), size_describe(graph, count),
                      size_describe(graph, start), axis);
  if (count == 0 || count == 1) step = 1;
  if (start == 0 && step == 1 && count == shape.dims[axis]) return x;
  shape.dims[axis] = count;
  Slice slice = {axis, start, step};
  return graph_add(graph, (Node){&slice_op, x->dtype, shape, &x, 1, &slice}, sizeof slice);
}

static Error *check_fit(int64_t start, int64_t count, int64_t step, int64_t size) {
  if (slice_fits(start, count, step, size)) return NULL;
  return error_new(ERROR_INPUT,
                   "%" PRId64 " positions from %" PRId64 " do not fit in a dimension of %" PRId64,
                   count, start, size);
}

static Error *evaluate_slice(Evaluation *evaluation) {
  const Slice *slice = evaluation->node->attributes;
  View view = evaluation->operands[0];
  int64_t start = evaluation_size(evaluation, slice->start);
  int64_t count = evaluation->shape.dims[slice->axis], size = view.shape.dims[slice->axis];
  Error *err = check_fit(start, count, slice->step, size);
  if (err) return err;
  view.shape = evaluation->shape;
  if (shape_count(&view.shape)) {
    int64_t *stride = &view.strides[slice->axis];
    view.data =
        (const char *)view.data + (size_t)(start * *stride) * dtype_info(view.dtype)->size_bytes;
    if (count > 1) *stride *= slice->step;
  }
  evaluation->result = view;
  return NULL;
}

static const char *lower_slice(Lowering *lowering, const Node *node) {
  const Slice *slice = node->attributes;
  size_t rank = node->shape.rank;
  Size starts[MAX_RANK], steps[MAX_RANK];
  for (size_t i = 0; i < rank; i++) {
    starts[i] = i == slice->axis ? slice->start : 0;
    steps[i] = i == slice->axis ? slice->step : 1;
  }
  const char *source = lowering_value(lowering, node->operands[0]);
  const char *offsets = lowering_size_list(lowering, starts, rank);
  const char *sizes = lowering_size_list(lowering, node->shape.dims, rank);
  return lowering_emit(lowering, node, NULL, "tensor.extract_slice %s[%s] [%s] [%s] : %s to %s",
                       source, offsets, sizes, lowering_size_list(lowering, steps, rank),
                       lowering_type_of(lowering, node->operands[0]),
                       lowering_type_of(lowering, node));
}

const Op slice_op = {"slice", evaluate_slice, lower_slice};

// ---- insert. Its operands are the base, the part, and then each index that is given.

typedef struct {
  Size starts[MAX_RANK];
  Size steps[MAX_RANK];
  size_t index_operands[MAX_RANK];  // Unless 0, the operand that holds the start.
} Insert;

static const Node *add_insert(Graph *graph, const Node *const *operands, size_t count,
                              const Insert *insert, Shape shape) {
  const Node *base = operands[0], *part = operands[1];
  if (part->dtype != base->dtype || !shape_equal(&part->shape, &shape))
    return graph_fail(graph, "%s cannot replace a slice of %s", op_describe(graph, part),
                      op_describe(graph, base));
  return graph_add(graph, (Node){&insert_op, base->dtype, base->shape, operands, count, insert},
                   sizeof *insert);
}

const Node *graph_insert(Graph *graph, const Node *base, size_t axis, Size start, int64_t step,
                         const Node *part) {
  Size count = axis < part->shape.rank ? part->shape.dims[axis] : 0;
  const Node *replaced = graph_slice(graph, base, axis, start, count, step);
  if (graph->error || count == 0) return base;
  if (replaced == base && shape_equal(&part->shape, &base->shape)) return part;
  Insert insert = {0};
  for (size_t i = 0; i < MAX_RANK; i++) insert.steps[i] = i == axis && count != 1 ? step : 1;
  insert.starts[axis] = start;
  return add_insert(graph, (const Node *[]){base, part}, 2, &insert, replaced->shape);
}

const Node *graph_insert_at(Graph *graph, const Node *base, const Node *const *indices,
                            const Node *part) {
  const Node *operands[2 + MAX_RANK] = {base};
  size_t count = 2;
  Insert insert = {0};
  Shape shape = base->shape;
  for (size_t i = 0; i < shape.rank; i++) {
    insert.steps[i] = 1;
    if (!indices[i]) continue;
    // tensor.insert_slice does not check its offsets. Looking one up makes it an error everywhere.
    insert.index_operands[i] = count;
    const Node *index = graph_reshape(graph, indices[i], (Shape){0});
    operands[count++] = graph_take(graph, graph_iota(graph, shape.dims[i]), 0, index);
    shape.dims[i] = 1;
  }
  operands[1] = graph_reshape(graph, part, shape);
  return add_insert(graph, operands, count, &insert, shape);
}

const Node *graph_insert_from(Graph *graph, const Node *base, size_t axis, const Node *start,
                              const Node *part) {
  if (axis >= base->shape.rank || start->dtype != DTYPE_I64 || start->shape.rank)
    return graph_fail(graph, "%s is no position along dimension %zu of %s",
                      op_describe(graph, start), axis, op_describe(graph, base));
  Insert insert = {0};
  for (size_t i = 0; i < MAX_RANK; i++) insert.steps[i] = 1;
  insert.index_operands[axis] = 2;
  Shape shape = base->shape;
  shape.dims[axis] = part->shape.dims[axis];
  return add_insert(graph, (const Node *[]){base, part, start}, 3, &insert, shape);
}

static Error *evaluate_insert(Evaluation *evaluation) {
  const Insert *insert = evaluation->node->attributes;
  const View *part = &evaluation->operands[1];
  Cell *result;
  const Cell *cells;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = evaluation_read(evaluation, part, &cells)))
    return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  int64_t starts[MAX_RANK];
  for (size_t i = 0; i < part->shape.rank; i++) {
    size_t operand = insert->index_operands[i];
    starts[i] = operand ? view_load(&evaluation->operands[operand], 0).integer
                        : evaluation_size(evaluation, insert->starts[i]);
    if ((err = check_fit(starts[i], part->shape.dims[i], insert->steps[i],
                         evaluation->shape.dims[i])))
      return err;
  }
  for (int64_t k = 0, count = (int64_t)shape_count(&part->shape); k < count; k++) {
    int64_t place = 0, rest = k;
    for (size_t i = part->shape.rank; i-- > 0; rest /= part->shape.dims[i])
      place += (starts[i] + rest % part->shape.dims[i] * insert->steps[i]) *
               evaluation->result.strides[i];
    result[place] = cells[k];
  }
  return NULL;
}

static const char *lower_start(Lowering *lowering, const Node *node, size_t axis) {
  const Insert *insert = node->attributes;
  if (!insert->index_operands[axis]) return lowering_size_list(lowering, &insert->starts[axis], 1);
  const char *tensor = lowering_value(lowering, node->operands[insert->index_operands[axis]]);
  const char *index =
      lowering_emit(lowering, node, "index", "tensor.extract %s[] : tensor<i64>", tensor);
  return lowering_emit(lowering, node, "start", "arith.index_cast %s : i64 to index", index);
}

static const char *lower_insert(Lowering *lowering, const Node *node) {
  const Insert *insert = node->attributes;
  const Node *part = node->operands[1];
  size_t rank = node->shape.rank;
  const char *base = lowering_value(lowering, node->operands[0]);
  const char *source = lowering_value(lowering, part);
  Text starts = {0};
  for (size_t i = 0; i < rank; i++)
    text_printf(&starts, "%s%s", i ? ", " : "", lower_start(lowering, node, i));
  const char *sizes = lowering_size_list(lowering, part->shape.dims, rank);
  return lowering_emit(lowering, node, NULL,
                       "tensor.insert_slice %s into %s[%s] [%s] [%s] : %s into %s", source, base,
                       text_finish(&starts, lowering_graph(lowering)->arena), sizes,
                       lowering_size_list(lowering, insert->steps, rank),
                       lowering_type_of(lowering, part), lowering_type_of(lowering, node));
}

const Op insert_op = {"insert", evaluate_insert, lower_insert};

// ---- concat. Its attribute is the axis, a size_t.

const Node *graph_concat(Graph *graph, const Node *const *parts, size_t count, size_t axis) {
  if (!count || axis >= parts[0]->shape.rank)
    return graph_fail(graph, "nothing to join along dimension %zu", axis);
  const Node **filled = arena_alloc(graph->arena, count, sizeof *filled);
  size_t filled_count = 0;
  Shape shape = parts[0]->shape;
  Size total = 0;
  for (size_t i = 0; i < count; i++) {
    shape.dims[axis] = parts[i]->shape.dims[axis];
    if (parts[i]->dtype != parts[0]->dtype || !shape_equal(&shape, &parts[i]->shape))
      return graph_fail(graph, "%s and %s cannot be joined along dimension %zu",
                        op_describe(graph, parts[0]), op_describe(graph, parts[i]), axis);
    total = size_add(graph, total, shape.dims[axis]);
    if (shape.dims[axis] != 0) filled[filled_count++] = parts[i];
  }
  if (filled_count < 2) return filled_count ? filled[0] : parts[0];
  shape.dims[axis] = total;
  return graph_add(graph, (Node){&concat_op, parts[0]->dtype, shape, filled, filled_count, &axis},
                   sizeof axis);
}

static Error *evaluate_concat(Evaluation *evaluation) {
  size_t axis = *(const size_t *)evaluation->node->attributes;
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (err) return err;
  size_t row_count = 1, inner = (size_t)evaluation->result.strides[axis];
  for (size_t i = 0; i < axis; i++) row_count *= (size_t)evaluation->shape.dims[i];
  for (size_t row = 0; row < row_count; row++) {
    for (size_t i = 0; i < evaluation->node->operand_count; i++) {
      const View *part = &evaluation->operands[i];
      size_t length = (size_t)part->shape.dims[axis] * inner;
      view_read(part, row * length, length, result);
      result += length;
    }
  }
  return NULL;
}

static const char *lower_concat(Lowering *lowering, const Node *node) {
  Arena *arena = lowering_graph(lowering)->arena;
  Text values = {0}, types = {0};
  for (size_t i = 0; i < node->operand_count; i++) {
    text_printf(&values, "%s%s", i ? ", " : "", lowering_value(lowering, node->operands[i]));
    text_printf(&types, "%s%s", i ? ", " : "", lowering_type_of(lowering, node->operands[i]));
  }
  return lowering_emit(lowering, node, NULL, "tensor.concat dim(%zu) %s : (%s) -> %s",
                       *(const size_t *)node->attributes, text_finish(&values, arena),
                       text_finish(&types, arena), lowering_type_of(lowering, node));
}

const Op concat_op = {"concat", evaluate_concat, lower_concat};
