// scan, rank, tie and scatter: ops in which any position along an axis may bear on any other. The
// reference walks each line once. The IR must be data-parallel, so there each element of the result
// reduces over its whole line.
#include <math.h>
#include <stdlib.h>

#include "gen/ops/primitive.h"

typedef struct {
  size_t axis;
  Scalar combine;
  bool descending;
} Along;

// The lines of a row-major tensor along one axis.
typedef struct {
  size_t count;
  size_t length;
  size_t stride;
} Lines;

static Lines lines_of(const Shape *shape, size_t axis) {
  Lines lines = {1, (size_t)shape->dims[axis], 1};
  for (size_t i = 0; i < shape->rank; i++) {
    if (i != axis) lines.count *= (size_t)shape->dims[i];
    if (i > axis) lines.stride *= (size_t)shape->dims[i];
  }
  return lines;
}

static size_t line_start(const Lines *lines, size_t line) {
  return line / lines->stride * lines->length * lines->stride + line % lines->stride;
}

static Cell combine_cells(const Node *node, Cell a, Cell b) {
  Cell result;
  scalar_form(((const Along *)node->attributes)->combine, node->dtype)
      ->loop((const Cell *[]){&a, &b}, 1, &result);
  if (!dtype_info(node->dtype)->is_float) result.integer = cell_wrap(node->dtype, result.integer);
  return result;
}

static bool check_axis(Graph *graph, const Node *x, size_t axis) {
  if (axis >= x->shape.rank || x->dtype == DTYPE_U64)
    graph_fail(graph, "cannot go along dimension %zu of %s", axis, op_describe(graph, x));
  return !graph->error;
}

// Reads `operand` with the reduction's loop in place of the axis.
static const char *read_line(Generic *generic, const Node *operand) {
  const Node *node = generic->node;
  int loops[MAX_RANK];
  for (size_t i = 0; i < node->shape.rank; i++)
    loops[i] = (int)(i == ((const Along *)node->attributes)->axis ? node->shape.rank : i);
  return generic_operand(generic, operand, loops);
}

// The result's position along the axis, or the reduction's.
static const char *position(Generic *generic, bool of_reduction) {
  const Node *node = generic->node;
  return generic_value(generic, "linalg.index %zu : index",
                       of_reduction ? node->shape.rank : ((const Along *)node->attributes)->axis);
}

// Combines `element` into the result where `counts`.
static const char *finish(Generic *generic, const char *init, const char *counts,
                          const char *element) {
  const Node *node = generic->node;
  Scalar combine = ((const Along *)node->attributes)->combine;
  const char *identity =
      lowering_cell(generic->lowering, node->dtype, op_identity(combine, node->dtype));
  const char *arguments[] = {"%out",
                             generic_formula(generic, "arith.select $0, $1, $2", node->dtype,
                                             (const char *[]){counts, element, identity})};
  const char *value =
      generic_formula(generic, scalar_form(combine, node->dtype)->formula, node->dtype, arguments);
  return generic_finish(generic, init ? init : lowering_filled(generic->lowering, node, identity),
                        value);
}

// ---- scan

const Node *graph_scan(Graph *graph, Scalar combine, const Node *x, size_t axis) {
  if (!check_axis(graph, x, axis)) return x;
  Along along = {axis, combine};
  const char *kind = arena_printf(graph->arena, "scan_%s", scalar_info(combine)->name);
  return graph_add(graph, (Node){&scan_op, x->dtype, x->shape, &x, 1, &along, kind}, sizeof along);
}

static Error *evaluate_scan(Evaluation *evaluation) {
  Lines lines = lines_of(&evaluation->shape, ((const Along *)evaluation->node->attributes)->axis);
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (err) return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < lines.count; line++)
    for (size_t i = 1, at = line_start(&lines, line); i < lines.length; i++, at += lines.stride)
      result[at + lines.stride] =
          combine_cells(evaluation->node, result[at], result[at + lines.stride]);
  return NULL;
}

static const char *lower_scan(Lowering *lowering, const Node *node) {
  Generic generic = {lowering, node, 1};
  const char *element = read_line(&generic, node->operands[0]);
  const char *own = position(&generic, false), *other = position(&generic, true);
  return finish(&generic, NULL,
                generic_value(&generic, "arith.cmpi ule, %s, %s : index", other, own), element);
}

const Op scan_op = {"scan", evaluate_scan, lower_scan};

// ---- rank

const Node *graph_rank(Graph *graph, const Node *x, size_t axis, bool descending) {
  if (!check_axis(graph, x, axis)) return x;
  Along along = {axis, SCALAR_ADD, descending};
  return graph_add(graph, (Node){&rank_op, DTYPE_I64, x->shape, &x, 1, &along}, sizeof along);
}

// Sorts one line at a time, stably.
typedef struct {
  Lines lines;
  const Cell *cells;
  bool is_float;
  bool descending;
  size_t *places;  // In `cells`, of the line's elements in their order.
} Sorter;

static Error *sorter_open(Evaluation *evaluation, const View *keys, Sorter *out_sorter) {
  const Along *along = evaluation->node->attributes;
  *out_sorter = (Sorter){lines_of(&keys->shape, along->axis), NULL,
                         dtype_info(keys->dtype)->is_float, along->descending};
  Error *err = evaluation_read(evaluation, keys, &out_sorter->cells);
  return err ? err
             : arena_alloc_large(evaluation->scratch, out_sorter->lines.length * sizeof(size_t),
                                 (void **)&out_sorter->places);
}

static int compare_keys(const Sorter *sorter, size_t i, size_t j) {
  Cell a = sorter->cells[i], b = sorter->cells[j];
  if (!sorter->is_float) return (a.integer > b.integer) - (a.integer < b.integer);
  if (isnan(a.real) || isnan(b.real)) return !!isnan(a.real) - !!isnan(b.real);
  return (a.real > b.real) - (a.real < b.real);
}

static int compare_places(const void *left, const void *right, void *context) {
  const Sorter *sorter = context;
  size_t i = *(const size_t *)left, j = *(const size_t *)right;
  int sign = compare_keys(sorter, i, j);
  return sign == 0 ? (i > j) - (i < j) : sorter->descending ? -sign : sign;
}

static void sorter_sort(Sorter *sorter, size_t line) {
  const Lines *lines = &sorter->lines;
  for (size_t i = 0; i < lines->length; i++)
    sorter->places[i] = line_start(lines, line) + i * lines->stride;
  qsort_r(sorter->places, lines->length, sizeof(size_t), compare_places, sorter);
}

static Error *evaluate_rank(Evaluation *evaluation) {
  Cell *result;
  Sorter sorter;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = sorter_open(evaluation, &evaluation->operands[0], &sorter)))
    return err;
  for (size_t line = 0; line < sorter.lines.count; line++) {
    sorter_sort(&sorter, line);
    for (size_t i = 0; i < sorter.lines.length; i++) result[sorter.places[i]].integer = (int64_t)i;
  }
  return NULL;
}

static const char *is_less(Generic *generic, DType dtype, const char *a, const char *b) {
  const char *both[] = {a, b};
  if (!dtype_info(dtype)->is_float)
    return generic_formula(generic, "arith.cmpi ~lt, $0, $1", dtype, both);
  const char *less = generic_formula(generic, "arith.cmpf ult, $0, $1", dtype, both);
  return generic_value(generic, "arith.andi %s, %s : i1", less,
                       generic_formula(generic, "arith.cmpf oeq, $0, $0", dtype, both));
}

// Counts the elements that sort before this one: the lesser, and those to its left that are no
// greater.
static const char *lower_rank(Lowering *lowering, const Node *node) {
  bool descending = ((const Along *)node->attributes)->descending;
  const Node *x = node->operands[0];
  Generic generic = {lowering, node, 1};
  const char *pair[2];
  pair[descending] = read_line(&generic, x);
  pair[!descending] = generic_operand(&generic, x, NULL);
  const char *facts[3] = {is_less(&generic, x->dtype, pair[0], pair[1])};
  facts[1] = is_less(&generic, x->dtype, pair[1], pair[0]);
  const char *own = position(&generic, false), *other = position(&generic, true);
  facts[2] = generic_value(&generic, "arith.cmpi ult, %s, %s : index", other, own);
  const char *before =
      generic_formula(&generic, "arith.xori $1, #1; arith.select $2, $a, $0", DTYPE_BOOL, facts);
  return finish(&generic, NULL, before, lowering_integer(lowering, DTYPE_I64, 1));
}

const Op rank_op = {"rank", evaluate_rank, lower_rank};

// ---- tie. Its operands are the positions and the keys.

const Node *graph_any_tie(Graph *graph, const Node *positions, const Node *keys, size_t axis) {
  if (!check_axis(graph, keys, axis)) return positions;
  Shape shape = keys->shape;
  shape.dims[axis] = positions->shape.dims[axis];
  if (positions->dtype != DTYPE_I64 || !shape_equal(&shape, &positions->shape))
    return graph_fail(graph, "%s are not positions in %s", op_describe(graph, positions),
                      op_describe(graph, keys));
  Along along = {axis};
  const Node *operands[] = {positions, keys};
  return graph_add(graph, (Node){&tie_op, DTYPE_I64, shape, operands, 2, &along}, sizeof along);
}

// For each position of a line, the next one around it that has an equal key: itself, if none has.
static void link_ties(Sorter *sorter, size_t line, int64_t *out_next) {
  sorter_sort(sorter, line);
  const size_t *places = sorter->places, length = sorter->lines.length;
  size_t start = line_start(&sorter->lines, line), stride = sorter->lines.stride;
  for (size_t i = 0, first = 0; i < length; i++) {
    bool is_last = i + 1 == length || compare_keys(sorter, places[i], places[i + 1]) != 0;
    size_t next = places[is_last ? first : i + 1];
    out_next[(places[i] - start) / stride] = (int64_t)((next - start) / stride);
    if (is_last) first = i + 1;
  }
}

static Error *evaluate_tie(Evaluation *evaluation) {
  Choices *choices = evaluation->choices;
  evaluation->result = evaluation->operands[0];
  if (!choices) return NULL;
  Lines lines = lines_of(&evaluation->shape, ((const Along *)evaluation->node->attributes)->axis);
  Cell *result;
  Sorter sorter;
  int64_t *next;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = sorter_open(evaluation, &evaluation->operands[1], &sorter)) ||
      (err = arena_alloc_large(evaluation->scratch, sorter.lines.length * sizeof *next,
                               (void **)&next)))
    return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < lines.count; line++) {
    link_ties(&sorter, line, next);
    for (size_t i = 0, at = line_start(&lines, line); i < lines.length; i++, at += lines.stride) {
      int64_t position = result[at].integer;
      if ((uint64_t)position >= sorter.lines.length || next[position] == position) continue;
      choices->was_met = true;
      if (choices->takes_other) result[at].integer = next[position];
    }
  }
  return NULL;
}

static const char *lower_tie(Lowering *lowering, const Node *node) {
  return lowering_value(lowering, node->operands[0]);
}

const Op tie_op = {"tie", evaluate_tie, lower_tie};

// ---- scatter. Its operands are the base, the indices and the updates.

const Node *graph_scatter(Graph *graph, Scalar combine, const Node *base, size_t axis,
                          const Node *indices, const Node *updates) {
  if (!check_axis(graph, base, axis)) return base;
  Shape shape = base->shape;
  shape.dims[axis] = indices->shape.dims[axis];
  if (!shape_equal(&shape, &indices->shape) || !shape_equal(&shape, &updates->shape) ||
      updates->dtype != base->dtype)
    return graph_fail(graph, "%s at %s cannot be scattered into %s", op_describe(graph, updates),
                      op_describe(graph, indices), op_describe(graph, base));
  // An index out of range would match no position. Looking it up makes it an error everywhere.
  indices = graph_take(graph, graph_iota(graph, base->shape.dims[axis]), 0, indices);
  Along along = {axis, combine};
  const char *kind = arena_printf(graph->arena, "scatter_%s", scalar_info(combine)->name);
  const Node *operands[] = {base, indices, updates};
  return graph_add(graph, (Node){&scatter_op, base->dtype, base->shape, operands, 3, &along, kind},
                   sizeof along);
}

static Error *evaluate_scatter(Evaluation *evaluation) {
  size_t axis = ((const Along *)evaluation->node->attributes)->axis;
  Lines to = lines_of(&evaluation->shape, axis),
        from = lines_of(&evaluation->operands[1].shape, axis);
  Cell *result;
  const Cell *indices, *updates;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = evaluation_read(evaluation, &evaluation->operands[1], &indices)) ||
      (err = evaluation_read(evaluation, &evaluation->operands[2], &updates)))
    return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < from.count; line++) {
    for (size_t i = 0, at = line_start(&from, line); i < from.length; i++, at += from.stride) {
      Cell *cell = result + line_start(&to, line) + (size_t)indices[at].integer * to.stride;
      *cell = combine_cells(evaluation->node, *cell, updates[at]);
    }
  }
  return NULL;
}

static const char *lower_scatter(Lowering *lowering, const Node *node) {
  Generic generic = {lowering, node, 1};
  const char *index = generic_as_index(&generic, read_line(&generic, node->operands[1]), DTYPE_I64);
  const char *update = read_line(&generic, node->operands[2]);
  const char *hits =
      generic_value(&generic, "arith.cmpi eq, %s, %s : index", index, position(&generic, false));
  return finish(&generic, lowering_value(lowering, node->operands[0]), hits, update);
}

const Op scatter_op = {"scatter", evaluate_scatter, lower_scatter};
