// A scan is a fold whose steps end, or start, at one of the stage's axes. Each element is then one
// step more than its neighbour. Long lines are cut into blocks, which are scanned side by side:
// each starts from the scan of the totals of the blocks before it.
#include <sys/param.h>

#include "runner/compiler/passes/fold.h"
#include "runner/compiler/passes/passes.h"

enum {
  MIN_LENGTH = 64,  // Up to this, the quadratic work costs less than another kernel.
  BLOCK_LENGTH = 128,
};

typedef struct {
  const char *label;
  const Operator *op;
  AxisGroup lines;
  int64_t length;
  Expr *counter;  // From 0 to below `length`.
  Expr *term;     // In terms of the lines' axes and the counter.
} Scan;

static Expr *combine(ExprPool *pool, const Scan *scan, Expr *a, Expr *b) {
  return operator_apply(pool, scan->op, a->type, (Expr *[]){a, b});
}

static Expr *identity_of(ExprPool *pool, const Scan *scan) {
  return loop_identity(pool, scan->op, scan->term->type);
}

// The term at `step` of the line and the block that the first two axes of `stage` give.
static Expr *term_at(ExprPool *pool, const Scan *scan, const Stage *stage, Expr *step) {
  Expr *at = index_step(pool, stage->axes[1], BLOCK_LENGTH, step);
  return fold_in_line(pool, scan->term, &scan->lines, stage->axes[0], scan->counter,
                      index_cap(pool, at, scan->length));
}

// Element `position` of a line that add_scan has scanned, or the identity if it is negative.
static Expr *load_scanned(ExprPool *pool, const Scan *scan, Stage *scanned, Expr *line,
                          Expr *position) {
  Expr *indices[3] = {line};
  index_unflatten(pool, index_clamp(pool, position, 0, INT32_MAX), scanned->shape.dims + 1, 2,
                  indices + 1);
  return operator_select(pool, operator_binary(pool, OP_LESS, position, expr_index(pool, 0)),
                         identity_of(pool, scan), stage_load(pool, scanned, indices));
}

static Stage *add_scan(Program *program, const Scan *scan);

// Scans the totals of all blocks but the last, which may be short and which no other starts from.
static Stage *scan_totals(Program *program, const Scan *scan, int64_t block_count) {
  ExprPool *pool = &program->pool;
  Stage *totals = fold_begin_helper(pool, scan->label, scan->term->type,
                                    SHAPE(scan->lines.size, block_count - 1));
  Expr *step = expr_counter(pool, BLOCK_LENGTH);
  totals->body = loop_reduce(pool, scan->op, step, term_at(pool, scan, totals, step));
  program_add(program, totals);

  Scan outer = {scan->label, scan->op, scan->lines, block_count - 1,
                expr_variable(pool, TYPE_INT, 0, block_count - 2)};
  outer.term =
      stage_load(pool, totals, (Expr *[]){axis_group_position(pool, &scan->lines), outer.counter});
  return add_scan(program, &outer);
}

// Gives a stage of lines, blocks and steps, in the shape that the form "scan" looks for.
static Stage *add_scan(Program *program, const Scan *scan) {
  ExprPool *pool = &program->pool;
  int64_t block_count = divide_up(scan->length, BLOCK_LENGTH);
  Stage *stage =
      fold_begin_helper(pool, scan->label, scan->term->type,
                        SHAPE(scan->lines.size, block_count, MIN(scan->length, BLOCK_LENGTH)));
  Expr *init = identity_of(pool, scan);
  if (block_count > 1)
    init = load_scanned(pool, scan, scan_totals(program, scan, block_count), stage->axes[0],
                        index_affine(pool, stage->axes[1], 1, -1));
  Loop loop = loop_begin(pool, expr_index(pool, 0), index_affine(pool, stage->axes[2], 1, 1), 1);
  loop.inits[0] = init;
  loop.nexts[0] = combine(pool, scan, loop_carry(pool, loop.counter, 0, init->type),
                          term_at(pool, scan, stage, loop.counter));
  stage->body = loop_result(pool, &loop, 0);
  program_add(program, stage);
  return stage;
}

static bool follows(ExprPool *pool, Expr *bound, Expr *axis) {
  return expr_is_constant(index_step(pool, axis, -1, bound));
}

// Tries `axis` as the one that is scanned. With `shift` 1, the steps are those of a window that
// slides along it. Gives the position in the scanned line that the fold ends at, or NULL.
static Expr *match(ExprPool *pool, const Stage *stage, const Fold *fold, Expr *axis, int64_t shift,
                   Scan *out_scan) {
  Loop steps = {.lower = index_step(pool, axis, shift, fold->lower),
                .upper = index_step(pool, axis, shift, fold->upper)};
  steps.counter = loop_counter(pool, steps.lower, steps.upper);
  Expr *step = index_step(pool, axis, -shift, steps.counter);
  Expr *condition = expr_replace(pool, fold->condition, fold->counter, step);
  Expr *term = operator_select(pool, loop_absorb_condition(pool, &steps, condition),
                               expr_replace(pool, fold->term, fold->counter, step),
                               loop_identity(pool, fold->op, fold->term->type));
  bool is_forward = expr_is_constant(steps.lower) && follows(pool, steps.upper, axis);
  bool is_backward = expr_is_constant(steps.upper) && follows(pool, steps.lower, axis);
  int64_t length = steps.upper->high - steps.lower->low;
  if (expr_depends_on(term, axis) || (!is_forward && !is_backward) || length <= MIN_LENGTH)
    return NULL;

  Expr *counter = expr_counter(pool, length);
  Expr *from_start = is_forward ? index_step(pool, counter, 1, steps.lower)
                                : index_affine(pool, counter, -1, steps.upper->integer - 1);
  *out_scan = (Scan){stage->label, fold->op, fold_find_lines(stage, term, NULL),
                     length,       counter,  expr_replace(pool, term, steps.counter, from_start)};
  if (out_scan->lines.size * (length + BLOCK_LENGTH) > MAX_STAGE_ELEMENTS) return NULL;
  return index_sum(pool, -1, (Expr *[]){steps.upper, steps.lower}, (int64_t[]){1, -1}, 2);
}

static void replace_scan(void *context, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  Fold fold;
  if (!fold_find(pool, stage, &fold) || !fold.op) return;
  // Unless something chooses among its steps, a reduction is no scan.
  if (fold_steps(&fold) && expr_is_constant(fold.condition)) return;
  for (size_t i = 0; i < stage->shape.rank; i++) {
    for (int64_t shift = 0; stage->shape.dims[i] > MIN_LENGTH && shift <= 1; shift++) {
      Scan scan;
      Expr *position = match(pool, stage, &fold, stage->axes[i], shift, &scan);
      if (!position) continue;
      Expr *value = load_scanned(pool, &scan, add_scan(program, &scan),
                                 axis_group_position(pool, &scan.lines), position);
      if (fold.init != identity_of(pool, &scan)) value = combine(pool, &scan, fold.init, value);
      stage->body = expr_replace(pool, stage->body, fold.result, value);
      return;
    }
  }
}

void program_find_scans(Program *program) { program_edit(program, replace_scan, NULL); }
