// Goes from the last stage to the first, so that all readers of a stage are already kernels when
// its turn comes. Inlining never changes a result, only its cost; these rules keep it from adding
// much work, and keep each kernel in a shape that has a fast schedule:
//
// - a contraction, and likewise an attention, takes the elementwise ops after it, and only the
//   cheapest before it;
// - reductions over the same rows share a kernel with the ops around them, which makes softmax and
//   the norms one kernel each;
// - elementwise ops and gathers join their only reader;
// - the unpacking of narrow weights joins all its readers, and so does a mask made of positions;
// - the results of one op share a kernel, if they share any work.
#include <string.h>

#include "runner/compiler/ir/attention.h"
#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/operator.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/passes/passes.h"

enum {
  MAX_NODES = 1000,     // In one kernel.
  MAX_REPEATS = 4,      // Evaluations of one element.
  SMALL_KERNEL = 4096,  // Elements, below which a dispatch costs more than any repeat.
};

typedef uint32_t AxisSet;

typedef struct {
  Fusion **readers;
  size_t reader_count;
  size_t user_count;    // Of stages that load it, before any fusion.
  size_t load_count;    // In its own body.
  size_t weight_bytes;  // Of all that it is made of, if that is only weights. Otherwise 0.
  bool is_costly;
  bool has_gathers;       // It checks an index, or would with the elementwise ops before it.
  bool ends_contraction;  // It is a contraction, or could be the epilogue of one.
  AxisSet row_axes;       // Those on which the reductions before it depend.
  bool follows_reduction;
  const Stage *reuse;  // The first stage that takes over its memory.
} Facts;

typedef struct {
  ExprPool *pool;
  Arena *arena;
  PointerMap facts;  // By stage.
  size_t max_operands;
} Fuser;

// How one kernel loads one stage.
typedef struct {
  ExprList loads;
  double evaluations;  // Of distinct elements, over all the loads.
  int64_t broadcast;   // The most elements of the kernel that share one load, outside loops.
  bool is_in_loop;
  bool is_irregular;  // An index comes from the data, or may be out of range.
} Use;

static Facts *facts_of(const Fuser *fuser, const Stage *stage) {
  return pointer_map_get(&fuser->facts, stage);
}

static AxisSet axes_used(const Stage *stage, const Expr *expr) {
  AxisSet set = 0;
  for (size_t i = 0; i < stage->shape.rank; i++)
    set |= (AxisSet)expr_depends_on(expr, stage->axes[i]) << i;
  return set;
}

// The batch size of a contraction or an attention, which fusing must not raise. 0 for other bodies.
static int64_t batch_of(const Fuser *fuser, const Stage *stage, Expr *body) {
  Contraction contraction;
  Attention attention;
  if (contraction_find(stage, body, &contraction)) return contraction.batch.size;
  return attention_find(fuser->pool, stage, body, &attention) ? attention.batch.size : 0;
}

static bool is_attention(const Fuser *fuser, const Stage *stage, Expr *body) {
  return attention_find(fuser->pool, stage, body, &(Attention){0});
}

static void count_users(Fuser *fuser, StageList computed) {
  for (size_t i = computed.count; i-- > 0;) {
    const Stage *stage = computed.items[i];
    StageList sources = stages_loaded_by(fuser->arena, stage->body);
    for (size_t j = 0; j < sources.count; j++) facts_of(fuser, sources.items[j])->user_count++;
  }
}

static void learn_from_load(Fuser *fuser, const Stage *stage, const Expr *load) {
  Facts *facts = facts_of(fuser, stage);
  const Facts *source = facts_of(fuser, load->stage);
  facts->load_count++;
  facts->ends_contraction |= source->ends_contraction && source->user_count == 1 &&
                             !load->stage->is_kept &&
                             stage_count(load->stage) == stage_count(stage);
  facts->has_gathers |=
      load->is_guarded || (source->has_gathers && source->user_count == 1 && !load->stage->is_kept);
  facts->follows_reduction |= source->follows_reduction;
  for (size_t i = 0; i < load->arg_count; i++)
    if (source->row_axes >> i & 1) facts->row_axes |= axes_used(stage, load->args[i]);
}

static size_t count_weight_bytes(const Fuser *fuser, const Stage *stage) {
  if (stage->body->has_loop || stage->body->is_guarded || facts_of(fuser, stage)->is_costly)
    return 0;
  StageList sources = stages_loaded_by(fuser->arena, stage->body);
  size_t total = 0;
  for (Stage **source = sources.items; source < sources.items + sources.count; source++) {
    const Facts *facts = facts_of(fuser, *source);
    size_t size_bytes =
        (*source)->kind == STAGE_RESIDENT ? stage_size_bytes(*source) : facts->weight_bytes;
    if (!size_bytes && ((*source)->kind != STAGE_COMPUTED || facts->load_count)) return 0;
    total += size_bytes;
  }
  return total;
}

static void learn(Fuser *fuser, Stage *stage) {
  Facts *facts = facts_of(fuser, stage);
  ExprList nodes = expr_nodes(fuser->arena, stage->body);
  for (size_t i = 0; i < nodes.count; i++) {
    if (nodes.items[i]->kind == EXPR_LOAD) learn_from_load(fuser, stage, nodes.items[i]);
    facts->is_costly |= nodes.items[i]->kind == EXPR_APPLY && nodes.items[i]->op->is_costly;
  }
  facts->weight_bytes = count_weight_bytes(fuser, stage);
  if (stage->body->has_loop) facts->ends_contraction = batch_of(fuser, stage, stage->body);
  if (stage->body->has_loop || facts->ends_contraction) {
    facts->has_gathers = false;
    facts->follows_reduction = !facts->ends_contraction;
    facts->row_axes = facts->follows_reduction ? axes_used(stage, stage->body) : 0;
  }
  if (stage->is_kept) facts->ends_contraction = facts->follows_reduction = false;
}

// Whether its weights are narrower than the words that it is computed in.
static bool unpacks_weights(const Fuser *fuser, const Stage *stage) {
  size_t size_bytes = facts_of(fuser, stage)->weight_bytes;
  return size_bytes && size_bytes < (size_t)stage_count(stage) * sizeof(int32_t);
}

// Whether it compares its own indices with a few integers.
static bool is_position_mask(const Fuser *fuser, const Stage *stage) {
  if (stage->dtype != DTYPE_BOOL || stage->body->has_loop || stage->body->is_guarded) return false;
  StageList sources = stages_loaded_by(fuser->arena, stage->body);
  for (Stage **source = sources.items; source < sources.items + sources.count; source++) {
    bool is_indices = (*source)->kind == STAGE_COMPUTED && !(*source)->body->has_load;
    if (dtype_info((*source)->dtype)->is_float ||
        (!is_indices && stage_count(*source) * END_MULTIPLE > stage_count(stage)))
      return false;
  }
  return true;
}

// Whether computing it costs its readers no more than loading it would.
static bool is_free(const Fuser *fuser, const Stage *stage) {
  return (!facts_of(fuser, stage)->load_count && !stage->body->has_loop) ||
         unpacks_weights(fuser, stage) || is_position_mask(fuser, stage);
}

// Whether it is a load or a constant, by a condition that whole rows share.
static bool masks_rows(const Expr *body) {
  return operator_is(body, OP_SELECT) && body->args[0]->free.count < body->free.count &&
         expr_is_constant(body->args[2]) && body->args[1]->kind == EXPR_LOAD;
}

static Use find_use(Arena *arena, const Fusion *reader, const Stage *stage) {
  Use use = {.broadcast = 1};
  ExprList nodes = expr_nodes(arena, reader->body);
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *load = nodes.items[i];
    if (load->kind != EXPR_LOAD || load->stage != stage) continue;
    *ARENA_PUSH(arena, use.loads.items, use.loads.count) = load;
    double distinct = 1;
    for (size_t j = 0; j < load->free.count; j++)
      distinct *= (double)(load->free.items[j]->high - load->free.items[j]->low + 1);
    use.evaluations += distinct;
    for (size_t j = 0; j < load->arg_count; j++)
      use.is_irregular |=
          load->args[j]->has_load || !index_is_within(load->args[j], stage->shape.dims[j]);
    if (stage_count_counters(reader->stage, load))
      use.is_in_loop = true;
    else if (stage_count(reader->stage) / (int64_t)distinct > use.broadcast)
      use.broadcast = stage_count(reader->stage) / (int64_t)distinct;
  }
  return use;
}

// Whether the reductions before `stage` could still be computed once for each row of the reader.
static bool keeps_rows(const Fusion *reader, const Use *use, AxisSet row_axes) {
  for (size_t i = 0; i < use->loads.count; i++)
    for (size_t axis = 0; axis < use->loads.items[i]->arg_count; axis++)
      if (row_axes >> axis & 1 &&
          stage_count_counters(reader->stage, use->loads.items[i]->args[axis]))
        return false;
  return true;
}

static bool accepts_elementwise(const Fuser *fuser, const Stage *stage, const Fusion *reader,
                                const Use *use) {
  const Facts *facts = facts_of(fuser, stage);
  bool is_once = use->loads.count == 1 && use->broadcast == 1 &&
                 use->evaluations <= (double)stage_count(stage);
  if (facts->ends_contraction) return is_once && !use->is_irregular && !reader->body->has_loop;
  if (!keeps_rows(reader, use, facts->row_axes)) return false;
  // A norm would gather three times, and its kernel would differ from the model's other norms.
  if (facts->has_gathers && use->is_in_loop && use->loads.count > 1) return false;

  bool is_cheap = (facts->load_count <= 1 || masks_rows(stage->body)) && !facts->is_costly &&
                  !facts->follows_reduction;
  if (batch_of(fuser, reader->stage, reader->body)) {
    if (use->is_in_loop) return is_cheap && !stage->body->is_guarded;
    if (facts->follows_reduction) return false;
  }
  if (use->loads.items[0]->is_guarded)
    return !facts->follows_reduction;  // Gathers take few rows of many.
  if (use->evaluations > MAX_REPEATS * (double)stage_count(stage)) return is_cheap;
  return use->broadcast <= MAX_REPEATS || is_cheap || facts->follows_reduction ||
         stage_count(reader->stage) <= SMALL_KERNEL;
}

static bool accepts_reduction(const Fuser *fuser, Arena *arena, const Fusion *reader,
                              const Use *use) {
  if (use->broadcast > MAX_ROW_LENGTH || batch_of(fuser, reader->stage, reader->body)) return false;
  ExprList nodes = expr_nodes(arena, reader->body);
  for (size_t i = 0; i < nodes.count; i++)
    if (expr_is_loop(nodes.items[i]) &&
        axes_used(reader->stage, nodes.items[i]) != axes_used(reader->stage, use->loads.items[0]))
      return false;
  return true;
}

// Whether all that `stage` loads is still there when `reader` runs, and is loaded no more often.
static bool can_move(Fuser *fuser, Arena *scratch, Stage *stage, const Stage *reader) {
  StageList sources = stages_loaded_by(scratch, stage->body);
  for (size_t i = 0; i < sources.count; i++) {
    const Stage *reuse = facts_of(fuser, sources.items[i])->reuse;
    if (reuse && reuse->position < reader->position) return false;
  }
  return !sources.count || stage->loop == reader->loop;
}

// The reader's body with `stage` inlined, or NULL if that is not worth it.
static Expr *try_inline(Fuser *fuser, Arena *scratch, Stage *stage, const Fusion *reader) {
  Use use = find_use(scratch, reader, stage);
  int64_t batch = batch_of(fuser, stage, stage->body);
  if (!use.loads.count) return reader->body;  // Simplified away.
  if (!can_move(fuser, scratch, stage, reader->stage)) return NULL;
  if (stage->body->has_loop) {
    if (loop_find_prefix(fuser->pool, stage->body, stage->axes, stage->shape.rank,
                         &(PrefixLoop){0}))
      return NULL;
    if (use.loads.count > 1 || use.is_in_loop || use.is_irregular ||
        use.evaluations > (double)stage_count(stage))
      return NULL;
    if (batch ? use.broadcast > 1 || reader->body->has_loop
              : !accepts_reduction(fuser, scratch, reader, &use))
      return NULL;
  } else if (!is_free(fuser, stage) && !accepts_elementwise(fuser, stage, reader, &use)) {
    return NULL;
  }

  PointerMap replacements = {scratch};
  for (size_t i = 0; i < use.loads.count; i++) {
    // In the order of `loads`, an index that itself loads the stage has been replaced already.
    Expr *load = use.loads.items[i], *indices[MAX_RANK];
    for (size_t j = 0; j < load->arg_count; j++)
      indices[j] = expr_rewrite(fuser->pool, load->args[j], &replacements);
    if (!stage_keeps_checks(stage, indices)) return NULL;
    pointer_map_set(&replacements, load, stage_inline(fuser->pool, stage, indices));
  }
  Expr *body = expr_rewrite(fuser->pool, reader->body, &replacements);
  if (expr_nodes(scratch, body).count > MAX_NODES ||
      stages_loaded_by(scratch, body).count > fuser->max_operands)
    return NULL;
  if (batch && batch_of(fuser, reader->stage, body) > batch) return NULL;
  if ((is_attention(fuser, stage, stage->body) ||
       is_attention(fuser, reader->stage, reader->body)) &&
      !is_attention(fuser, reader->stage, body))
    return NULL;
  return body;
}

// Has `reader` compute `stage`, and so read what that reads.
static void absorb(Fuser *fuser, Fusion *reader, Stage *stage, Expr *body) {
  reader->body = body;
  stage_list_add(fuser->pool->arena, &reader->fused, stage);
  StageList sources = stages_loaded_by(fuser->arena, stage->body);
  for (size_t i = 0; i < sources.count; i++) {
    Facts *facts = facts_of(fuser, sources.items[i]);
    size_t known = facts->reader_count;
    while (known && facts->readers[known - 1] != reader) known--;
    if (!known) *ARENA_PUSH(fuser->arena, facts->readers, facts->reader_count) = reader;
  }
}

// Inlines `stage` where that pays, and says whether anything still needs it in memory.
static bool place(Fuser *fuser, Stage *stage) {
  Facts *facts = facts_of(fuser, stage);
  if (stage->home != stage)
    return stage->home->is_kept || facts_of(fuser, stage->home)->reader_count;
  if (stage->is_kept || (facts->reader_count > 1 && !is_free(fuser, stage))) return true;
  bool is_needed = false;
  for (size_t i = 0; i < facts->reader_count; i++) {
    Arena *scratch = arena_create();
    Expr *body = try_inline(fuser, scratch, stage, facts->readers[i]);
    arena_destroy(scratch);
    if (body) absorb(fuser, facts->readers[i], stage, body);
    is_needed |= !body;
  }
  return is_needed;
}

// The name of its loop or, for several, the dotted prefix that theirs share: "layer.3.LayerNorm".
static const char *choose_name(Arena *arena, const Fusion *fusion) {
  const char *name = NULL;
  for (size_t i = 0; i < fusion->fused.count; i++) {
    const char *label = fusion->fused.items[i]->label;
    if (!fusion->fused.items[i]->body->has_loop) continue;
    size_t shared = 0;
    for (size_t at = 0; name && name[at] && name[at] == label[at]; at++)
      if ((!name[at + 1] || name[at + 1] == '.') && (!label[at + 1] || label[at + 1] == '.'))
        shared = at + 1;
    // Positions in a file share only its name.
    name = !name ? label : shared && !strchr(name, ':') ? arena_strndup(arena, name, shared) : name;
  }
  return name ? name : fusion->stage->label;
}

static bool share_work(Arena *arena, Expr *a, Expr *b) {
  PointerMap in_a = {arena};
  ExprList nodes = expr_nodes(arena, a);
  for (size_t i = 0; i < nodes.count; i++) pointer_map_set(&in_a, nodes.items[i], a);
  nodes = expr_nodes(arena, b);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->has_load && pointer_map_get(&in_a, nodes.items[i])) return true;
  return false;
}

// Has `first` store the result of `second` too, if both come from one op and that pays.
static bool try_join(Fuser *fuser, Fusion *first, const Fusion *second) {
  if (!first->stage->sibling || first->stage->sibling != second->stage->sibling ||
      !share_work(fuser->arena, first->body, second->body) ||
      batch_of(fuser, first->stage, first->body) || batch_of(fuser, second->stage, second->body))
    return false;
  ExprList stores = fusion_stores(&first->body);
  Expr *all[stores.count + 1];
  memcpy(all, stores.items, stores.count * sizeof(Expr *));
  all[stores.count] = second->body;
  Expr *body =
      expr_intern(fuser->pool, &(Expr){EXPR_STORES, .args = all, .arg_count = COUNT_OF(all)});
  if (stages_loaded_by(fuser->arena, body).count + stores.count > fuser->max_operands) return false;
  first->body = body;
  StageList fused = {0};
  for (size_t i = 0; i < second->fused.count; i++)
    stage_list_add(fuser->pool->arena, &fused, second->fused.items[i]);
  for (size_t i = 0; i < first->fused.count; i++)
    stage_list_add(fuser->pool->arena, &fused, first->fused.items[i]);
  first->fused = fused;
  return true;
}

// Gives each fusion its name and its stores.
static Fusions finish(Fuser *fuser, Fusions fusions) {
  size_t count = 0;
  for (size_t i = 0; i < fusions.count; i++) {
    Fusion *fusion = fusions.items[i];
    fusion->name = choose_name(fuser->pool->arena, fusion);
    if (fusion->body->kind != EXPR_STORE)
      fusion->body =
          stage_store(fuser->pool, fusion->stage, fusion->stage->axes, fusion->body, NULL);
    if (!count || !try_join(fuser, fusions.items[count - 1], fusion))
      fusions.items[count++] = fusion;
  }
  return (Fusions){fusions.items, count};
}

Fusions program_fuse(Program *program, size_t max_operands) {
  Arena *arena = arena_create();
  Fuser fuser = {&program->pool, arena, {arena}, max_operands};
  StageList stages = program->stages, computed = {0};
  for (size_t i = 0; i < stages.count; i++) {
    pointer_map_set(&fuser.facts, stages.items[i], arena_alloc(arena, 1, sizeof(Facts)));
    Facts *base = stages.items[i]->base ? facts_of(&fuser, stages.items[i]->base) : NULL;
    if (base && !base->reuse) base->reuse = stages.items[i];
    if (stages.items[i]->kind != STAGE_COMPUTED || !stage_count(stages.items[i])) continue;
    stage_list_add(arena, &computed, stages.items[i]);
  }
  count_users(&fuser, computed);
  for (size_t i = 0; i < computed.count; i++) learn(&fuser, computed.items[i]);

  Fusion **kernels = arena_alloc(program->pool.arena, computed.count, sizeof(Fusion *));
  size_t first = computed.count;
  for (size_t i = computed.count; i-- > 0;) {
    Stage *stage = computed.items[i];
    if (!place(&fuser, stage)) continue;
    Fusion *fusion = kernels[--first] = arena_alloc(program->pool.arena, 1, sizeof *fusion);
    fusion->stage = stage;
    absorb(&fuser, fusion, stage, stage->body);
  }
  Fusions fusions = finish(&fuser, (Fusions){kernels + first, computed.count - first});
  arena_destroy(arena);
  return fusions;
}
