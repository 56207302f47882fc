#include "gen/ops/lines.h"

#include <math.h>
#include <stdlib.h>

bool lines_check(Graph *graph, const Node *x, size_t axis) {
  if (axis >= x->shape.rank || x->dtype == DTYPE_U64)
    graph_fail(graph, "cannot go along dimension %zu of %s", axis, op_describe(graph, x));
  return !graph->error;
}

bool lines_are_short(Graph *graph, Size length) { return size_at_most(graph, length, SHORT_LINE); }

const Node *lines_flatten(Graph *graph, const Node *x, size_t axis) {
  const Shape *shape = &x->shape;
  return graph_reshape(graph, x,
                       SHAPE(size_product(graph, shape, 0, axis), shape->dims[axis],
                             size_product(graph, shape, axis + 1, shape->rank)));
}

Lines lines_of(const Shape *shape, size_t axis) {
  Lines lines = {1, (size_t)shape->dims[axis], 1};
  for (size_t i = 0; i < shape->rank; i++) {
    if (i != axis) lines.count *= (size_t)shape->dims[i];
    if (i > axis) lines.stride *= (size_t)shape->dims[i];
  }
  return lines;
}

size_t lines_start(const Lines *lines, size_t line) {
  return line / lines->stride * lines->length * lines->stride + line % lines->stride;
}

Cell lines_combine(Scalar combine, DType dtype, Cell a, Cell b) {
  Cell result;
  scalar_form(combine, dtype)->loop((const Cell *[]){&a, &b}, 1, &result);
  if (!dtype_info(dtype)->is_float) result.integer = cell_wrap(dtype, result.integer);
  return result;
}

Error *sorter_open(Evaluation *evaluation, const View *keys, size_t axis, bool descending,
                   Sorter *out_sorter) {
  *out_sorter =
      (Sorter){lines_of(&keys->shape, axis), NULL, dtype_info(keys->dtype)->is_float, descending};
  Error *err = evaluation_read(evaluation, keys, &out_sorter->keys);
  return err ? err
             : arena_alloc_large(evaluation->scratch, out_sorter->lines.length * sizeof(size_t),
                                 (void **)&out_sorter->positions);
}

int sorter_compare(const Sorter *sorter, size_t i, size_t j) {
  const Cell *line = sorter->keys + sorter->start;
  Cell a = line[i * sorter->lines.stride], b = line[j * sorter->lines.stride];
  if (!sorter->is_float) return (a.integer > b.integer) - (a.integer < b.integer);
  if (isnan(a.real) || isnan(b.real)) return !!isnan(a.real) - !!isnan(b.real);
  return (a.real > b.real) - (a.real < b.real);
}

static int compare_positions(const void *left, const void *right, void *context) {
  const Sorter *sorter = context;
  size_t i = *(const size_t *)left, j = *(const size_t *)right;
  int sign = sorter_compare(sorter, i, j);
  return sign == 0 ? (i > j) - (i < j) : sorter->descending ? -sign : sign;
}

void sorter_sort(Sorter *sorter, size_t line) {
  sorter->start = lines_start(&sorter->lines, line);
  for (size_t i = 0; i < sorter->lines.length; i++) sorter->positions[i] = i;
  qsort_r(sorter->positions, sorter->lines.length, sizeof(size_t), compare_positions, sorter);
}

Line line_open(Generic *generic, size_t axis) {
  Line line = {generic, axis};
  for (size_t i = 0; i < generic->node->shape.rank; i++)
    line.indices[i] = generic_position(generic, i);
  return line;
}

const char *line_extract(const Line *line, const Node *source, const char *position) {
  const char *indices[MAX_RANK], *zero = lowering_size(line->generic->lowering, 0);
  for (size_t i = 0; i < source->shape.rank; i++)
    indices[i] = i == line->axis ? position : source->shape.dims[i] == 1 ? zero : line->indices[i];
  return generic_extract_at(line->generic, source, indices);
}
