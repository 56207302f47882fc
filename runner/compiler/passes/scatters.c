// A scatter is a fold in which each step, an *update*, changes just one position along some of the
// stage's axes: its *target*. The updates are sorted by target, and the first for each target then
// applies them all, in place. They keep their order, so a sum of floats is the same in every run.
#include "runner/compiler/ir/range.h"
#include "runner/compiler/passes/merge_sort.h"
#include "runner/compiler/passes/passes.h"

enum {
  MIN_TARGETS = 16,
  MIN_PAIRS = 1 << 16,  // Of an update and a target. Fewer cost less than compiling a merge sort.
};

typedef struct {
  Fold fold;
  AxisGroup targets;
  Expr *target;  // Of the update at the fold's counter. It is targets.size if there is none.
  AxisGroup lines;
} Scatter;

static bool depends_on_any(const Expr *expr, const AxisGroup *group) {
  for (size_t i = 0; i < group->count; i++)
    if (expr_depends_on(expr, group->axes[i])) return true;
  return false;
}

static bool find_scatter(ExprPool *pool, Stage *stage, Scatter *out_scatter) {
  Fold fold;
  if (!fold_find(pool, stage, &fold) || expr_is_constant(fold.condition)) return false;
  AxisGroup all = axis_group_of(stage), targets = {.size = 1};
  Expr *target = expr_index(pool, 0), *is_valid = expr_integer(pool, TYPE_BOOL, true);
  for (size_t i = 0; i < all.count; i++) {
    Window window = range_find_window(pool, fold.condition, all.axes[i]);
    if (window.length > 1 || !window.start->has_load ||
        !expr_depends_on(window.start, fold.counter))
      continue;
    axis_group_add(&targets, all.axes[i]);
    target = index_step(pool, target, all.extents[i], window.start);
    Expr *extent = expr_index(pool, all.extents[i]);
    is_valid = operator_binary(pool, OP_BOTH, is_valid,
                               operator_binary(pool, OP_BELOW, window.start, extent));
  }
  target = operator_select(pool, is_valid, target, expr_index(pool, targets.size));
  *out_scatter = (Scatter){fold, targets, target, fold_find_lines(stage, target, NULL)};
  int64_t updates = fold_steps(&fold);
  return targets.size >= MIN_TARGETS && updates * targets.size >= MIN_PAIRS &&
         !depends_on_any(target, &targets) &&
         updates * out_scatter->lines.size <= MAX_SORT_ELEMENTS &&
         updates * (stage_count(stage) / targets.size) <= MAX_STAGE_ELEMENTS;
}

// The updates of each line, in the order of their targets.
typedef struct {
  Sort sort;
  Stage *sorted;
  Stage *targets;
  Stage *ends;  // For the first update of a target, the place after its last. For the others, 0.
} Updates;

static Expr *load_at(ExprPool *pool, Stage *stage, Expr *line, Expr *place) {
  return stage_load(pool, stage, (Expr *[]){line, place});
}

static Stage *add_ends(Program *program, Stage *targets, int64_t target_count) {
  ExprPool *pool = &program->pool;
  int64_t length = targets->shape.dims[1];
  Stage *ends = fold_begin_helper(pool, targets->label, TYPE_INT, targets->shape);
  Expr *line = ends->axes[0], *place = ends->axes[1], *own = load_at(pool, targets, line, place);
  Expr *other = expr_variable(pool, TYPE_INT, INT32_MIN, INT32_MAX);
  Expr *is_same = operator_binary(pool, OP_EQUAL, load_at(pool, targets, line, other), own);
  Expr *last = sort_search(
      pool, &(BinarySearch){other, is_same, place, expr_index(pool, length - 1), length});
  Expr *is_repeat =
      operator_binary(pool, OP_BOTH, operator_binary(pool, OP_LESS, expr_index(pool, 0), place),
                      expr_replace(pool, is_same, other, index_affine(pool, place, 1, -1)));
  Expr *is_idle =
      operator_binary(pool, OP_EITHER, is_repeat,
                      operator_binary(pool, OP_EQUAL, own, expr_index(pool, target_count)));
  ends->body = operator_select(pool, is_idle, expr_index(pool, 0), index_affine(pool, last, 1, 1));
  program_add(program, ends);
  return ends;
}

static Updates sort_updates(Program *program, const char *label, const Scatter *scatter) {
  ExprPool *pool = &program->pool;
  int64_t count = fold_steps(&scatter->fold);
  Sort sort = sort_begin(pool, TYPE_INT, count);
  sort.keys =
      sort_add_keys(program, label, &scatter->lines, scatter->fold.counter, scatter->target);
  sort.count = count;
  sort.precedes =
      operator_select(pool, operator_binary(pool, OP_EQUAL, sort.key[0], sort.key[1]),
                      operator_binary(pool, OP_LESS, sort.position[0], sort.position[1]),
                      operator_binary(pool, OP_LESS, sort.key[0], sort.key[1]));
  Stage *sorted = sort_add(program, &sort);
  Stage *targets = fold_begin_helper(pool, label, TYPE_INT, sort.keys->shape);
  targets->body =
      load_at(pool, sort.keys, targets->axes[0],
              sort_position_at(pool, &sort, sorted, targets->axes[0], targets->axes[1]));
  program_add(program, targets);
  return (Updates){sort, sorted, targets, add_ends(program, targets, scatter->targets.size)};
}

// The stage's shape, with the updates in place of the targets. `out_axis` runs over them.
static Stage *begin_part(ExprPool *pool, Stage *stage, const Scatter *scatter, Expr **out_axis) {
  Shape shape = stage->shape;
  size_t first = 0;
  for (size_t i = 0, next = 0; i < shape.rank && next < scatter->targets.count; i++) {
    if (stage->axes[i] != scatter->targets.axes[next]) continue;
    if (!next) first = i;
    shape.dims[i] = next++ ? 1 : fold_steps(&scatter->fold);
  }
  Stage *part = stage_create(pool, STAGE_COMPUTED, stage->dtype, &shape, stage->label);
  for (size_t i = 0; i < shape.rank; i++)
    if (i != first && shape.dims[i] > 1) part->axes[i] = stage->axes[i];
  part->home = stage;
  *out_axis = part->axes[first];
  return part;
}

static void replace_scatter(void *context, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  Scatter scatter;
  if (!find_scatter(pool, stage, &scatter)) return;
  const Fold *fold = &scatter.fold;
  Updates updates = sort_updates(program, stage->label, &scatter);
  Expr *place, *line = axis_group_position(pool, &scatter.lines);
  Stage *part = begin_part(pool, stage, &scatter, &place);

  Expr *end = index_clamp(pool, load_at(pool, updates.ends, line, place), 0, fold_steps(fold));
  Loop loop = loop_begin(pool, place, end, 1);
  loop.inits[0] = fold->init;
  loop.nexts[0] =
      fold_step(pool, fold, loop_carry(pool, loop.counter, 0, fold->init->type),
                sort_position_at(pool, &updates.sort, updates.sorted, line, loop.counter));
  Expr *value = expr_replace(pool, stage->body, fold->result, loop_result(pool, &loop, 0));

  Expr *untouched = expr_replace(pool, stage->body, fold->result, fold->init);
  Stage *base = stage_create(pool, STAGE_COMPUTED, stage->dtype, &stage->shape, stage->label);
  base->body = expr_substitute(pool, untouched, stage->axes, base->axes, stage->shape.rank);
  base->is_kept = true;
  program_add(program, base);
  // Reading the copy, and not the original, lets the two be one memory.
  if (stage_is_copied_by(stage, untouched))
    value = expr_replace(pool, value, untouched, stage_load(pool, base, stage->axes));

  PointerMap replacements = {pool->arena};
  Expr *target = load_at(pool, updates.targets, line, place);
  axis_group_bind(pool, &scatter.targets, index_clamp(pool, target, 0, scatter.targets.size - 1),
                  &replacements);
  Expr *store =
      stage_store(pool, stage, stage->axes, value, operator_binary(pool, OP_LESS, place, end));
  part->body = expr_rewrite(pool, store, &replacements);
  program_add(program, part);
  stage_make_reused(stage, base);
}

void program_find_scatters(Program *program) { program_edit(program, replace_scatter, NULL); }
