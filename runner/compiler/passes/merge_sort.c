// What is sorted is each element's position. Short *runs* are sorted by counting, and a loop then
// merges neighbouring runs until one is left. If only the first few elements are wanted, a merge
// stops after those, so that from then on each step halves what is left.
//
// Each invocation merges one *chunk* of the result. It finds where that starts in both runs by a
// binary search, as in Green, McColl and Bader's "GPU Merge Path" (2012).
#include "runner/compiler/passes/merge_sort.h"

#include <sys/param.h>

enum { CHUNK = 16 };  // Also the length of the first runs.

Sort sort_begin(ExprPool *pool, Type key_type, int64_t length) {
  Sort sort = {0};
  for (size_t i = 0; i < 2; i++) {
    sort.key[i] = expr_variable(pool, key_type, INT32_MIN, INT32_MAX);
    sort.position[i] = expr_counter(pool, length);
  }
  return sort;
}

Stage *sort_add_keys(Program *program, const char *label, const AxisGroup *lines, Expr *counter,
                     Expr *key) {
  ExprPool *pool = &program->pool;
  Stage *keys = fold_begin_helper(pool, label, key->type, SHAPE(lines->size, counter->high + 1));
  keys->body = fold_in_line(pool, key, lines, keys->axes[0], counter, keys->axes[1]);
  program_add(program, keys);
  return keys;
}

Expr *sort_position_at(ExprPool *pool, const Sort *sort, Stage *sorted, Expr *line, Expr *place) {
  return index_clamp(pool, stage_load(pool, sorted, (Expr *[]){line, place}), 0,
                     sort->keys->shape.dims[1] - 1);
}

static Expr *less(ExprPool *pool, Expr *a, Expr *b) { return operator_binary(pool, OP_LESS, a, b); }
static Expr *minus(ExprPool *pool, Expr *a, Expr *b) { return index_step(pool, b, -1, a); }
static Expr *plus(ExprPool *pool, Expr *a, Expr *b) { return index_step(pool, b, 1, a); }

static int64_t power_of_two_from(int64_t least) {
  int64_t power = 1;
  while (power < least) power *= 2;
  return power;
}

// It tries each bit of the answer, from the highest.
Expr *sort_search(ExprPool *pool, const BinarySearch *search) {
  int64_t highest = power_of_two_from(search->reach + 1) / 2;
  Loop loop = loop_begin(pool, expr_index(pool, 0),
                         expr_index(pool, __builtin_ctzll((uint64_t)highest) + 1), 1);
  Expr *found = loop_carry(pool, loop.counter, 0, TYPE_INT);
  Expr *bit = operator_binary(pool, OP_SHIFT_RIGHT, expr_index(pool, highest), loop.counter);
  Expr *tried = operator_binary(pool, OP_MIN, plus(pool, found, bit), search->high);
  Expr *holds = expr_replace(pool, search->holds, search->variable, tried);
  loop.inits[0] = search->low;
  loop.nexts[0] = operator_select(pool, holds, tried, found);
  return loop_result(pool, &loop, 0);
}

static Expr *precedes(ExprPool *pool, const Sort *sort, Expr *line, Expr *first, Expr *second) {
  Expr *first_key = stage_load(pool, sort->keys, (Expr *[]){line, first});
  Expr *second_key = stage_load(pool, sort->keys, (Expr *[]){line, second});
  return expr_substitute(
      pool, sort->precedes,
      (Expr *[]){sort->key[0], sort->key[1], sort->position[0], sort->position[1]},
      (Expr *[]){first_key, second_key, first, second}, 4);
}

// A joined stage with room for whole chunks, and a part of `shape` that is to write it.
static Stage *begin_writer(ExprPool *pool, const Sort *sort, Shape shape) {
  const Stage *keys = sort->keys;
  Shape padded = SHAPE(keys->shape.dims[0], divide_up(keys->shape.dims[1], CHUNK) * CHUNK);
  Stage *part = stage_create(pool, STAGE_COMPUTED, DTYPE_I32, &shape, keys->label);
  part->home = stage_create(pool, STAGE_JOINED, DTYPE_I32, &padded, keys->label);
  return part;
}

static Stage *finish_writer(Program *program, Stage *part, Expr *place, Expr *position,
                            Expr *condition) {
  part->body = stage_store(&program->pool, part->home, (Expr *[]){part->axes[0], place}, position,
                           condition);
  program_add(program, part);
  program_add(program, part->home);
  return part->home;
}

static Stage *sort_first_runs(Program *program, const Sort *sort) {
  ExprPool *pool = &program->pool;
  int64_t length = sort->keys->shape.dims[1];
  Stage *part = begin_writer(pool, sort, sort->keys->shape);
  Expr *own = part->axes[1], *start = index_affine(pool, index_divide(pool, own, CHUNK), CHUNK, 0);
  Expr *counter = expr_counter(pool, MIN(length, CHUNK)), *other = plus(pool, start, counter);
  Expr *is_before = operator_binary(pool, OP_BOTH, less(pool, other, expr_index(pool, length)),
                                    precedes(pool, sort, part->axes[0], other, own));
  Expr *rank = loop_reduce(pool, operator_get(OP_ADD), counter,
                           operator_convert(pool, OP_CONVERT, TYPE_INT, is_before));
  return finish_writer(program, part, plus(pool, start, rank), own, NULL);
}

// What one step of the loop works on.
typedef struct {
  Stage *runs;
  Expr *width;         // Of a whole run.
  Expr *length;        // Of all runs in a line together.
  Expr *merged_width;  // Of a whole run after the step.
  int64_t max_width;
} MergeStep;

// The two runs that one chunk is merged from.
typedef struct {
  const Sort *sort;
  Stage *runs;
  Expr *line;
  Expr *starts[2], *lengths[2];
} Pair;

static Expr *position_in(ExprPool *pool, const Pair *pair, size_t side, Expr *index) {
  return stage_load(pool, pair->runs,
                    (Expr *[]){pair->line, plus(pool, pair->starts[side], index)});
}

// How many of the first `done` merged elements come from the first run.
static Expr *find_split(ExprPool *pool, const Pair *pair, Expr *done, int64_t max_width) {
  Expr *taken = expr_variable(pool, TYPE_INT, INT32_MIN, INT32_MAX);
  Expr *holds = precedes(pool, pair->sort, pair->line,
                         position_in(pool, pair, 0, index_affine(pool, taken, 1, -1)),
                         position_in(pool, pair, 1, minus(pool, done, taken)));
  Expr *low = index_clamp(pool, minus(pool, done, pair->lengths[1]), 0, INT32_MAX);
  Expr *high = operator_binary(pool, OP_MIN, done, pair->lengths[0]);
  return sort_search(pool, &(BinarySearch){taken, holds, low, high, max_width});
}

// Merged element `done + last`, as a loop from `done` that the form "scan" runs once for all.
static Expr *merge_up_to(ExprPool *pool, const Pair *pair, Expr *done, Expr *split, Expr *last) {
  enum { TAKEN, POSITION };
  Loop loop = loop_begin(pool, expr_index(pool, 0), index_affine(pool, last, 1, 1), 2);
  Expr *taken = loop_carry(pool, loop.counter, TAKEN, TYPE_INT);
  Expr *others = minus(pool, plus(pool, done, loop.counter), taken);
  Expr *first = position_in(pool, pair, 0, taken), *second = position_in(pool, pair, 1, others);
  Expr *takes_first =
      operator_binary(pool, OP_EITHER, operator_binary(pool, OP_AT_MOST, pair->lengths[1], others),
                      operator_binary(pool, OP_BOTH, less(pool, taken, pair->lengths[0]),
                                      precedes(pool, pair->sort, pair->line, first, second)));
  loop.inits[TAKEN] = split;
  loop.nexts[TAKEN] = plus(pool, taken, operator_convert(pool, OP_CONVERT, TYPE_INT, takes_first));
  loop.inits[POSITION] = expr_index(pool, 0);
  loop.nexts[POSITION] = operator_select(pool, takes_first, first, second);
  return loop_result(pool, &loop, POSITION);
}

static Stage *merge_runs(Program *program, const Sort *sort, const MergeStep *step) {
  ExprPool *pool = &program->pool;
  const int64_t *dims = step->runs->shape.dims;
  Stage *part = begin_writer(pool, sort, SHAPE(dims[0], dims[1] / CHUNK, CHUNK));
  Expr *place = index_affine(pool, part->axes[1], CHUNK, 0);
  Expr *number = operator_binary(pool, OP_DIVIDE, place, step->merged_width);
  Expr *done = minus(pool, place, operator_binary(pool, OP_MULTIPLY, number, step->merged_width));
  Pair pair = {sort, step->runs, part->axes[0]};
  for (size_t side = 0; side < 2; side++) {
    Expr *run = index_affine(pool, number, 2, (int64_t)side);
    pair.starts[side] = operator_binary(pool, OP_MULTIPLY, run, step->width);
    Expr *left = index_clamp(pool, minus(pool, step->length, pair.starts[side]), 0, INT32_MAX);
    pair.lengths[side] = operator_binary(pool, OP_MIN, left, step->width);
  }
  Expr *split = find_split(pool, &pair, done, step->max_width);
  return finish_writer(program, part, plus(pool, place, part->axes[2]),
                       merge_up_to(pool, &pair, done, split, part->axes[2]),
                       less(pool, done, plus(pool, pair.lengths[0], pair.lengths[1])));
}

static Expr *length_after(ExprPool *pool, const MergeStep *step) {
  Expr *pair_width = index_affine(pool, step->width, 2, 0);
  Expr *whole = operator_binary(pool, OP_DIVIDE, step->length, pair_width);
  Expr *rest = operator_binary(pool, OP_REMAINDER, step->length, pair_width);
  return plus(pool, operator_binary(pool, OP_MULTIPLY, whole, step->merged_width),
              operator_binary(pool, OP_MIN, rest, step->merged_width));
}

// The width and the length, as a stage of two elements.
static Stage *add_sizes(Program *program, const char *label, Expr *width, Expr *length) {
  ExprPool *pool = &program->pool;
  Stage *sizes = stage_create(pool, STAGE_COMPUTED, DTYPE_I32, &SHAPE(2), label);
  sizes->body =
      operator_select(pool, less(pool, sizes->axes[0], expr_index(pool, 1)), width, length);
  program_add(program, sizes);
  return sizes;
}

Stage *sort_add(Program *program, const Sort *sort) {
  ExprPool *pool = &program->pool;
  const char *label = sort->keys->label;
  int64_t length = sort->keys->shape.dims[1], kept = power_of_two_from(MAX(sort->count, CHUNK));
  Stage *runs = sort_first_runs(program, sort);
  if (length <= CHUNK) return runs;

  Stage *sizes = add_sizes(program, label, expr_index(pool, CHUNK), expr_index(pool, length));
  int64_t steps = __builtin_ctzll((uint64_t)(power_of_two_from(length) / CHUNK));
  Stage **values = program_open_loop(program, (StageList){(Stage *[]){runs, sizes}, 2}, steps);
  MergeStep step = {values[0], stage_load(pool, values[1], (Expr *[]){expr_index(pool, 0)}),
                    stage_load(pool, values[1], (Expr *[]){expr_index(pool, 1)}),
                    .max_width = MIN(kept, power_of_two_from(length) / 2)};
  step.merged_width = index_cap(pool, index_affine(pool, step.width, 2, 0), kept + 1);
  runs = merge_runs(program, sort, &step);
  sizes = add_sizes(program, label, step.merged_width, length_after(pool, &step));
  return program_close_loop(program, (Stage *[]){runs, sizes})[0];
}
