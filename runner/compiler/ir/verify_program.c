#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/verify.h"

// Each of these gives what is wrong, or NULL.

static const char *check_indices(const Stage *stage, Expr *const *indices, size_t count) {
  if (count != stage->shape.rank) return "it gives a stage the wrong number of indices";
  for (size_t i = 0; i < count; i++)
    if (indices[i]->type != TYPE_INT) return "an index is not an i32";
  return NULL;
}

static const char *check_carries(const Expr *node) {
  Loop loop = loop_of(node);
  for (size_t i = 0; i < loop.carry_count; i++)
    if (loop.inits[i]->type != loop.nexts[i]->type) return "a carried value changes its type";
  return NULL;
}

static const char *check_node(const Expr *node) {
  switch (node->kind) {
    case EXPR_APPLY:
      return node->arg_count == node->op->arity ? NULL : "an operator has the wrong arguments";
    case EXPR_LOAD:
      if (node->type != type_of_dtype(node->stage->dtype)) return "a load has the wrong type";
      return check_indices(node->stage, node->args, node->arg_count);
    case EXPR_STORE:
      if (node->args[1]->type != type_of_dtype(node->stage->dtype))
        return "a store has the wrong type";
      return check_indices(node->stage, node->args + 2, node->arg_count - 2);
    case EXPR_LOOP: return check_carries(node);
    default: return NULL;
  }
}

static bool is_in_program(const Program *program, const Stage *stage) {
  return stage->position < program->stages.count && program->stages.items[stage->position] == stage;
}

static bool is_inside(const StageLoop *loop, const StageLoop *outer) {
  while (loop && loop != outer) loop = loop->parent;
  return loop == outer;
}

// `reuses` maps each stage whose memory has been taken over to the stage that took it.
static const char *check_load(const Program *program, const PointerMap *reuses, const Stage *reader,
                              const Stage *source) {
  const Stage *reuse = pointer_map_get(reuses, source);
  if (!is_in_program(program, source) || source->position >= reader->position)
    return "it loads a stage that does not come before it";
  if (source->home != source) return "it loads a part";
  if (!is_inside(reader->loop, source->loop)) return "it loads a stage from inside another loop";
  if (reuse && reuse->position < reader->position)
    return "it loads a stage whose memory has been reused";
  return NULL;
}

static const char *check_body(const Program *program, const PointerMap *reuses, const Stage *stage,
                              Expr *body) {
  if (stage_count_counters(stage, body)) return "it uses a variable that is none of its axes";
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, body);
  const char *wrong = NULL;
  for (size_t i = 0; !wrong && i < nodes.count; i++) {
    wrong = check_node(nodes.items[i]);
    if (!wrong && nodes.items[i]->kind == EXPR_LOAD)
      wrong = check_load(program, reuses, stage, nodes.items[i]->stage);
  }
  arena_destroy(arena);
  return wrong;
}

static const char *check_stage(const Program *program, const PointerMap *reuses,
                               const Stage *stage) {
  if (!is_in_program(program, stage)) return "its position is not where it stands";
  if (!is_in_program(program, stage->home)) return "its home is not in the program";
  if (stage_is_uploaded(stage) && !stage->is_carried &&
      stage->element_bytes != dtype_info(stage->dtype)->size_bytes)
    return "its elements are not as large as on the host";
  if (stage->kind == STAGE_REUSED) {
    if (!is_in_program(program, stage->base) || stage->base->position >= stage->position)
      return "its base does not come before it";
    if (!stage_is_loop_result(stage) && pointer_map_get(reuses, stage->base) != stage)
      return "its base is reused twice";
    if (stage->memory != stage->base->memory || stage->memory->kind == STAGE_RESIDENT ||
        stage_size_bytes(stage) != stage_size_bytes(stage->base))
      return "it cannot have its base's memory";
  }
  if (stage->kind != STAGE_COMPUTED) return NULL;
  if (stage->body->kind != EXPR_STORE && stage->body->type != type_of_dtype(stage->dtype))
    return "its body has the wrong type";
  return check_body(program, reuses, stage, stage->body);
}

static PointerMap find_reuses(const Program *program) {
  PointerMap reuses = {arena_create()};
  for (size_t i = 0; i < program->stages.count; i++) {
    Stage *stage = program->stages.items[i];
    if (stage->kind == STAGE_REUSED && !stage_is_loop_result(stage))
      pointer_map_set(&reuses, stage->base, stage);
  }
  return reuses;
}

static Error *blame(const Stage *stage, const char *wrong) {
  if (!wrong) return NULL;
  return error_new(ERROR_CRASH, "stage @%zu (%s) is malformed: %s", stage->position, stage->label,
                   wrong);
}

Error *program_verify(const Program *program) {
  PointerMap reuses = find_reuses(program);
  Error *err = NULL;
  for (size_t i = 0; !err && i < program->stages.count; i++)
    err = blame(program->stages.items[i], check_stage(program, &reuses, program->stages.items[i]));
  for (size_t i = 0; !err && i < program->outputs.count; i++) {
    const Stage *output = program->outputs.items[i];
    if (!is_in_program(program, output) || output->loop || pointer_map_get(&reuses, output))
      err = blame(output, "it is an output, but does not last until the end");
  }
  arena_destroy(reuses.arena);
  return err;
}

Error *fusions_verify(const Program *program, Fusions fusions) {
  PointerMap reuses = find_reuses(program), written = {reuses.arena};
  Error *err = NULL;
  for (size_t i = 0; !err && i < fusions.count; i++) {
    Fusion *fusion = fusions.items[i];
    const char *wrong = check_body(program, &reuses, fusion->stage, fusion->body);
    StageList sources = stages_loaded_by(reuses.arena, fusion->body);
    for (size_t k = 0; k < sources.count; k++) {
      const Stage *memory = sources.items[k]->memory;
      if (!stage_is_uploaded(memory) && stage_count(memory) && !pointer_map_get(&written, memory))
        wrong = "it loads a stage that no kernel has written";
    }
    ExprList stores = fusion_stores(&fusion->body);
    for (size_t k = 0; !wrong && k < stores.count; k++) {
      if (stores.items[k]->kind == EXPR_STORE)
        pointer_map_set(&written, stores.items[k]->stage->home->memory, fusion);
      else
        wrong = "its kernel computes a value and does not store it";
    }
    err = blame(fusion->stage, wrong);
  }
  arena_destroy(reuses.arena);
  return err;
}
