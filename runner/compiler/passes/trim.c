// Attention's scores and weights are read only as far as its reductions go. So they are computed
// only that far. This goes from the last fusion to the first, since a trimmed one reads less too.
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/passes/passes.h"

// For each axis of a stage, the end past which none of its readers so far goes, or NULL.
typedef struct {
  Expr *ends[MAX_RANK];
} Reach;

// Maps each counter to its end. One that any loop takes all the way is mapped to itself.
static PointerMap find_ends(Arena *arena, ExprList nodes) {
  PointerMap ends = {arena};
  for (Expr **node = nodes.items; node < nodes.items + nodes.count; node++) {
    if (!expr_is_loop(*node)) continue;
    Expr *counter = (*node)->args[0];
    Expr *end = (*node)->kind == EXPR_REDUCE ? loop_end_of(*node) : NULL;
    if (pointer_map_get(&ends, counter) != counter) pointer_map_set(&ends, counter, end ?: counter);
  }
  return ends;
}

static void note_load(PointerMap *reaches, const PointerMap *ends, const Expr *load) {
  Reach *reach = pointer_map_get(reaches, load->stage);
  bool is_first = !reach;
  if (is_first) reach = arena_alloc(reaches->arena, 1, sizeof *reach);
  pointer_map_set(reaches, load->stage, reach);
  for (size_t i = 0; i < load->arg_count; i++) {
    Expr *end = pointer_map_get(ends, load->args[i]);
    bool stays = end != load->args[i] && (is_first || end == reach->ends[i]);
    reach->ends[i] = stays ? end : NULL;
  }
}

// Undefined integers could not be read back, and what is guarded could fault on undefined floats.
static bool can_trim(const Fusion *fusion) {
  const Stage *stage = fusion->stage;
  return fusion->body->kind == EXPR_STORE && stage->home == stage && !stage->is_kept &&
         dtype_info(stage->dtype)->is_float && !fusion->body->is_guarded;
}

// A trimmed stage no longer equals a value of the IR. So it loses its origin, and the kernel check
// judges it through its readers.
static void trim(ExprPool *pool, Fusion *fusion, Expr *axis, Expr *end) {
  Stage *stage = fusion->stage;
  stage->is_trimmed = true;
  stage->origin = (MlirValue){NULL};
  fusion->body = stage_store(pool, stage, stage->axes, fusion->body->args[1],
                             operator_binary(pool, OP_LESS, axis, end));
}

void fusions_trim(ExprPool *pool, Fusions fusions, size_t max_operands) {
  PointerMap reaches = {arena_create()};
  for (size_t i = fusions.count; i-- > 0;) {
    Arena *scratch = arena_create();
    Fusion *fusion = fusions.items[i];
    const Stage *stage = fusion->stage;
    ExprList nodes = expr_nodes(scratch, fusion->body);
    PointerMap ends = find_ends(scratch, nodes);
    bool has_room = stages_loaded_by(scratch, fusion->body).count < max_operands;
    const Reach *reach = has_room && can_trim(fusion) ? pointer_map_get(&reaches, stage) : NULL;
    for (size_t k = 0; reach && !stage->is_trimmed && k < stage->shape.rank; k++) {
      if (!reach->ends[k] || reach->ends[k]->high != stage->shape.dims[k]) continue;
      trim(pool, fusion, stage->axes[k], reach->ends[k]);
      pointer_map_set(&ends, stage->axes[k], reach->ends[k]);
    }
    for (size_t k = 0; k < nodes.count; k++)
      if (nodes.items[k]->kind == EXPR_LOAD) note_load(&reaches, &ends, nodes.items[k]);
    arena_destroy(scratch);
  }
  arena_destroy(reaches.arena);
}
