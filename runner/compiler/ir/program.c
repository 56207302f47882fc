#include "runner/compiler/ir/program.h"

#include "runner/compiler/ir/rewrite.h"

void program_add(Program *program, Stage *stage) {
  stage->position = program->stages.count;
  stage->loop = program->loop;
  stage_list_add(program->pool.arena, &program->stages, stage);
}

Stage *program_add_copy(Program *program, Stage *source) {
  ExprPool *pool = &program->pool;
  Stage *copy = stage_create(pool, STAGE_COMPUTED, source->dtype, &source->shape, source->label);
  copy->body = stage_element(pool, source, copy->axes);
  copy->is_kept = true;
  program_add(program, copy);
  return copy;
}

Stage *program_add_reuse(Program *program, Stage *base) {
  Stage *stage = stage_create(&program->pool, STAGE_REUSED, base->dtype, &base->shape, base->label);
  stage_make_reused(stage, base);
  program_add(program, stage);
  return stage;
}

void program_add_overwrite(Program *program, Stage *home, Stage *source) {
  ExprPool *pool = &program->pool;
  Stage *part = stage_create(pool, STAGE_COMPUTED, source->dtype, &source->shape, source->label);
  part->body = stage_load(pool, source, part->axes);
  part->home = home;
  program_add(program, part);
}

void program_edit(Program *program, ProgramEdit *edit, void *context) {
  StageList stages = program->stages;
  program->stages = (StageList){0};
  for (size_t i = 0; i < stages.count; i++) {
    program->loop = stages.items[i]->loop;
    edit(context, program, stages.items[i]);
    program_add(program, stages.items[i]);
  }
  program->loop = NULL;
}

Stage **program_open_loop(Program *program, StageList firsts, int64_t steps) {
  Arena *arena = program->pool.arena;
  StageLoop *loop = arena_copy(arena, &(StageLoop){program->loop, steps}, 1, sizeof *loop);
  for (size_t i = 0; i < firsts.count; i++)
    stage_list_add(arena, &loop->values, program_add_copy(program, firsts.items[i]));
  program->loop = loop;
  for (size_t i = 0; i < firsts.count; i++) {
    loop->values.items[i] = program_add_reuse(program, loop->values.items[i]);
    loop->values.items[i]->is_kept = true;
  }
  return loop->values.items;
}

// All next values are complete before any is written back, since one may be read for another.
Stage **program_close_loop(Program *program, Stage *const *nexts) {
  ExprPool *pool = &program->pool;
  StageList values = program->loop->values, copies = {0}, results = {0};
  for (size_t i = 0; i < values.count; i++)
    stage_list_add(pool->arena, &copies, program_add_copy(program, nexts[i]));
  for (size_t i = 0; i < values.count; i++)
    program_add_overwrite(program, values.items[i], copies.items[i]);
  program->loop = program->loop->parent;
  for (size_t i = 0; i < values.count; i++) {
    stage_list_add(pool->arena, &results, program_add_reuse(program, values.items[i]));
    results.items[i]->label = nexts[i]->label;
  }
  return results.items;
}

Expr *stage_inline(ExprPool *pool, const Stage *stage, Expr **indices) {
  return expr_substitute(pool, stage->body, stage->axes, indices, stage->shape.rank);
}

static bool is_index_arithmetic(const Expr *expr) {
  return !expr->has_load && !expr->has_loop && !expr->is_guarded;
}

static bool is_view_or_fill(const Stage *stage) {
  if (stage->kind != STAGE_COMPUTED) return false;
  const Expr *body = stage->body;
  if (body->kind != EXPR_LOAD)
    return expr_is_constant(body) || (body->type == TYPE_INT && is_index_arithmetic(body));
  for (size_t i = 0; i < body->arg_count; i++)
    if (!is_index_arithmetic(body->args[i])) return false;
  return true;
}

bool stage_keeps_checks(const Stage *stage, Expr *const *indices) {
  for (size_t i = 0; i < stage->shape.rank; i++)
    if (indices[i]->is_guarded && !expr_depends_on(stage->body, stage->axes[i])) return false;
  return true;
}

Expr *stage_element(ExprPool *pool, Stage *stage, Expr **indices) {
  bool is_transparent =
      stage->is_transient || (is_view_or_fill(stage) && stage_keeps_checks(stage, indices));
  return is_transparent ? stage_inline(pool, stage, indices) : stage_load(pool, stage, indices);
}
