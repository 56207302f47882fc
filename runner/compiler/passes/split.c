#include "runner/compiler/ir/contraction.h"
#include "runner/compiler/ir/guard.h"
#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/passes/passes.h"

enum { MAX_REDUCTION_STEPS = 8192, MAX_CONTRACTION_STEPS = 32768, PART_STEPS = 512 };

static Expr *find_long_reduction(const Stage *stage) {
  Expr *loop = stage->kind == STAGE_COMPUTED ? loop_find_only(stage->body) : NULL;
  if (!loop || loop->kind != EXPR_REDUCE || stage->shape.rank == MAX_RANK) return NULL;
  if (loop->is_guarded && !expr_always_needs(stage->body, loop)) return NULL;
  Contraction contraction;
  // The parts would not stop at an end.
  int64_t limit = loop_end_of(loop) || contraction_find(stage, stage->body, &contraction)
                      ? MAX_CONTRACTION_STEPS
                      : MAX_REDUCTION_STEPS;
  return loop->args[0]->high >= limit ? loop : NULL;
}

// Adds the stage of partial results, and has `stage` reduce those. False if they would be too many.
static bool split(Program *program, Stage *stage, Expr *reduction) {
  ExprPool *pool = &program->pool;
  size_t rank = stage->shape.rank;
  int64_t steps = reduction->args[0]->high + 1, part_count = divide_up(steps, PART_STEPS);
  if (stage_count(stage) * part_count > MAX_STAGE_ELEMENTS) return false;
  Shape shape = stage->shape;
  shape.dims[shape.rank++] = part_count;
  Stage *parts =
      stage_create(pool, STAGE_COMPUTED, dtype_holding(reduction->type), &shape, stage->label);

  // Neighbouring parts take neighbouring elements.
  Expr *counter = expr_counter(pool, PART_STEPS),
       *step = index_step(pool, counter, part_count, parts->axes[rank]);
  Expr *term = expr_substitute(pool, reduction->args[1], stage->axes, parts->axes, rank);
  term =
      expr_substitute(pool, term, &reduction->args[0], (Expr *[]){index_cap(pool, step, steps)}, 1);
  term = operator_select(pool, operator_binary(pool, OP_LESS, step, expr_index(pool, steps)), term,
                         loop_identity(pool, reduction->op, reduction->type));
  parts->body = loop_reduce(pool, reduction->op, counter, term);
  program_add(program, parts);

  Expr *indices[MAX_RANK];
  for (size_t i = 0; i < rank; i++) indices[i] = stage->axes[i];
  indices[rank] = expr_counter(pool, part_count);
  Expr *rest = loop_reduce(pool, reduction->op, indices[rank], stage_load(pool, parts, indices));
  stage->body = expr_substitute(pool, stage->body, &reduction, &rest, 1);
  return true;
}

static void split_all(void *context, Program *program, Stage *stage) {
  Expr *reduction;
  while ((reduction = find_long_reduction(stage)) && split(program, stage, reduction)) continue;
}

void program_split_reductions(Program *program) { program_edit(program, split_all, NULL); }
