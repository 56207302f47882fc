// Updates in place. find_updates makes each one a copy and a part that writes into the copy, which
// is right whatever else reads the original. reuse_memory then drops the copies that are not
// needed.
#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/range.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/passes/passes.h"

enum {
  MIN_ELEMENTS = 4096,  // In fewer, another dispatch costs more than writing them all.
  MIN_SAVING = 8,       // Times fewer elements, to make up for the fusion that is lost.
};

// Maps each stage to the last that needs it. An output is mapped to itself.
static PointerMap find_last_users(Arena *arena, const Program *program) {
  PointerMap users = {arena};
  for (size_t i = 0; i < program->stages.count; i++) {
    Stage *stage = program->stages.items[i];
    StageList sources = stage_is_loop_result(stage) ? (StageList){0} : stage_sources(arena, stage);
    for (size_t k = 0; k < sources.count; k++) pointer_map_set(&users, sources.items[k], stage);
  }
  for (size_t i = 0; i < program->outputs.count; i++)
    pointer_map_set(&users, program->outputs.items[i], program->outputs.items[i]);
  return users;
}

// Whether `stage` may have the memory of `source`. The next step of a loop needs again what was
// made outside it, and the next inference needs the weights.
static bool can_take_over(const PointerMap *last_users, const Stage *stage, const Stage *source) {
  return pointer_map_get(last_users, source) == stage && source->loop == stage->loop &&
         source->kind != STAGE_RESIDENT && source->dtype == stage->dtype &&
         stage_size_bytes(source) == stage_size_bytes(stage);
}

// ---- Finding updates

static bool loads_elsewhere(Expr *body, const Expr *own_element) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, body);
  bool found = false;
  for (size_t i = 0; i < nodes.count; i++)
    found |= nodes.items[i]->kind == EXPR_LOAD && nodes.items[i]->stage == own_element->stage &&
             nodes.items[i] != own_element;
  arena_destroy(arena);
  return found;
}

// A box of constant size, outside which `condition` never holds.
static Shape find_box(ExprPool *pool, const Stage *stage, Expr *condition, Expr **out_starts) {
  Shape box = stage->shape;
  for (size_t i = 0; i < box.rank; i++) {
    Window window = {expr_index(pool, 0), box.dims[i]};
    Window found = box.dims[i] > 1 ? range_find_window(pool, condition, stage->axes[i]) : window;
    if (!found.start->free.count) window = found;
    out_starts[i] = index_clamp(pool, window.start, 0, box.dims[i] - window.length);
    box.dims[i] = window.length;
  }
  return box;
}

static void place_in_box(ExprPool *pool, const Stage *box, Expr **starts, Expr **out_indices) {
  for (size_t i = 0; i < box->shape.rank; i++)
    out_indices[i] = index_step(pool, box->axes[i], 1, starts[i]);
}

// Any saving counts for a carried tensor, which would otherwise be written whole and copied back.
static bool saves_work(const Stage *stage, const Stage *original, int64_t updated_count) {
  if (original->is_carried) return updated_count < stage_count(stage);
  return stage_count(stage) >= MIN_ELEMENTS && updated_count * MIN_SAVING <= stage_count(stage);
}

static void replace_update(void *last_users, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  Expr *body = stage->body, *starts[MAX_RANK] = {0}, *indices[MAX_RANK];
  if (stage->kind != STAGE_COMPUTED || stage->home != stage || !operator_is(body, OP_SELECT) ||
      body->has_loop)
    return;
  bool is_negated = !stage_is_copied_by(stage, body->args[2]);
  Expr *old = body->args[2 - is_negated];
  Expr *condition = is_negated ? operator_unary(pool, OP_NOT, body->args[0]) : body->args[0];
  if (!stage_is_copied_by(stage, old) || !can_take_over(last_users, stage, old->stage)) return;
  Shape box = find_box(pool, stage, condition, starts);
  if (!saves_work(stage, old->stage, (int64_t)shape_count(&box))) return;

  // What else the update needs of the original is taken out before anything is overwritten.
  Stage *piece = NULL;
  if (loads_elsewhere(body, old)) {
    piece = stage_create(pool, STAGE_COMPUTED, stage->dtype, &box, stage->label);
    place_in_box(pool, piece, starts, indices);
    piece->body = stage_inline(pool, stage, indices);
    piece->is_kept = true;
    program_add(program, piece);
  }
  Stage *copy = program_add_copy(program, old->stage);
  Stage *part = stage_create(pool, STAGE_COMPUTED, stage->dtype, &box, stage->label);
  place_in_box(pool, part, starts, indices);
  stage->body = expr_replace(pool, body, old, stage_load(pool, copy, stage->axes));
  Expr *value = piece ? stage_load(pool, piece, part->axes) : stage_inline(pool, stage, indices);
  part->body = stage_store(pool, stage, indices, value, NULL);
  part->home = stage;
  program_add(program, part);
  stage_make_reused(stage, copy);
}

void program_find_updates(Program *program) {
  Arena *arena = arena_create();
  PointerMap last_users = find_last_users(arena, program);
  program_edit(program, replace_update, &last_users);
  arena_destroy(arena);
}

// ---- Dropping copies

// The stage that `stage` is a plain copy of, or NULL.
static Stage *original_of(const Stage *stage) {
  bool is_copy = stage->kind == STAGE_COMPUTED && stage_is_copied_by(stage, stage->body);
  return is_copy ? stage->body->stage : NULL;
}

// A loop's value that was updated in place is already where its write-back would put it. A part
// that nothing needs is dropped as dead, and so is the copy that it loads.
static void drop_write_back(Stage *part) {
  Stage *copy = original_of(part), *next = copy ? original_of(copy) : NULL;
  if (!next || next->memory != part->home->memory) return;
  next->is_kept = true;
  copy->is_kept = false;
  part->home = part;
}

void program_reuse_memory(Program *program) {
  Arena *arena = arena_create();
  PointerMap last_users = find_last_users(arena, program);
  for (size_t i = 0; i < program->stages.count; i++) {
    Stage *stage = program->stages.items[i];
    const Stage *user = pointer_map_get(&last_users, stage);
    Stage *original = user && user->base == stage ? original_of(stage) : NULL;
    if (original && can_take_over(&last_users, stage, original)) stage_make_reused(stage, original);
    if (stage->kind == STAGE_REUSED) stage->memory = stage->base->memory;
    if (stage->home->kind == STAGE_REUSED && stage->home != stage) drop_write_back(stage);
  }
  arena_destroy(arena);
  program_remove_dead(program);
}
