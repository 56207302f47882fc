// Attention is a matmul, a softmax of its scores, and another matmul. This inlines all that has an
// element for each query and key into the last of them, so that none of it needs memory.
#include "runner/compiler/ir/attention.h"

#include <string.h>

#include "runner/compiler/ir/operator.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/passes/passes.h"

enum { MAX_INLINED = 200 };

// What lies between a stage and the nearest matmuls before it.
typedef enum { IS_MATMUL = 1, AFTER_MATMUL = 2, AFTER_EXP = 4, AFTER_SOFTMAX = 8 } History;

typedef struct {
  ExprPool *pool;
  Arena *arena;
  PointerMap histories;  // By stage.

  const Stage *stage;  // That is being tried, like the rest.
  const AxisGroup *queries;
  size_t inlined_count;
} Finder;

static unsigned history_of(const Finder *finder, const Stage *stage) {
  const unsigned *history = pointer_map_get(&finder->histories, stage);
  return history ? *history : 0;
}

static unsigned find_history(const Finder *finder, Expr *body) {
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, body);
  unsigned history = 0;
  for (size_t i = 0; i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (node->kind == EXPR_LOAD) history |= history_of(finder, node->stage) & ~(unsigned)IS_MATMUL;
    if (operator_is(node, OP_EXP)) history |= AFTER_EXP;
    if (node->kind == EXPR_REDUCE && history & AFTER_EXP) history |= AFTER_SOFTMAX;
  }
  arena_destroy(arena);
  return history;
}

// Whether it is a mask, say, that differs from query to query and from key to key.
static bool is_for_each_pair(const Finder *finder, const Expr *load) {
  bool has_query = false;
  for (size_t i = 0; i < finder->queries->count; i++)
    has_query |= expr_depends_on(load, finder->queries->axes[i]);
  return stage_count_counters(finder->stage, load) && has_query && !load->stage->body->has_loop;
}

static bool should_inline(const Finder *finder, const Expr *load) {
  const Stage *source = load->stage;
  return source->kind == STAGE_COMPUTED && !source->is_kept &&
         source->loop == finder->stage->loop && !load->is_guarded && !source->body->is_guarded &&
         (history_of(finder, source) & AFTER_MATMUL || is_for_each_pair(finder, load));
}

// `done` has the loads that have been expanded already.
static Expr *expand(Finder *finder, Expr *expr, PointerMap *done) {
  ExprList nodes = expr_nodes(finder->arena, expr);
  for (size_t i = 0; i < nodes.count && finder->inlined_count < MAX_INLINED; i++) {
    Expr *load = nodes.items[i];
    if (load->kind != EXPR_LOAD || pointer_map_get(done, load) || !should_inline(finder, load))
      continue;
    finder->inlined_count++;
    Expr *body = stage_inline(finder->pool, load->stage, load->args);
    bool is_scores = history_of(finder, load->stage) & IS_MATMUL;
    pointer_map_set(done, load, is_scores ? body : expand(finder, body, done));
  }
  return expr_rewrite(finder->pool, expr, done);
}

static void try_weights(Finder *finder, Stage *stage, const Factor *weights) {
  if (!(find_history(finder, weights->value) & AFTER_SOFTMAX)) return;
  finder->stage = stage;
  finder->queries = &weights->own;
  finder->inlined_count = 0;
  Expr *expanded = expand(finder, weights->value, &(PointerMap){finder->arena});
  Expr *body = expr_replace(finder->pool, stage->body, weights->value, expanded);
  if (finder->inlined_count < MAX_INLINED &&
      attention_find(finder->pool, stage, body, &(Attention){0}))
    stage->body = body;
}

void program_find_attention(Program *program, const CompileTarget *target) {
  // Any other form would compute the scores again for each element of the result.
  const Choices *choices = &target->choices;
  if (choices->form ? strcmp(choices->form, "attention") != 0 : choices->tiling != TILING_GPU)
    return;
  Arena *arena = arena_create();
  Finder finder = {&program->pool, arena, {arena}};
  for (size_t i = 0; i < program->stages.count; i++) {
    Stage *stage = program->stages.items[i];
    if (stage->kind != STAGE_COMPUTED || stage->home != stage || !stage_count(stage)) continue;
    Contraction product;
    bool is_matmul = contraction_find(stage, stage->body, &product);
    Expr *before = stage->body;
    for (size_t side = 0; is_matmul && side < 2 && stage->body == before; side++)
      try_weights(&finder, stage, &product.factors[side]);
    unsigned history = is_matmul ? IS_MATMUL | AFTER_MATMUL : find_history(&finder, stage->body);
    pointer_map_set(&finder.histories, stage, arena_copy(arena, &history, 1, sizeof history));
  }
  arena_destroy(arena);
  program_remove_dead(program);
}
