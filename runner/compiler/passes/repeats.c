// A kernel's signature holds all that a schedule can see of it, except a weight's elements. Stages
// and variables stand in it as their numbers, in the order in which they appear.
#include "runner/compiler/passes/passes.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

typedef struct {
  Text words;
  Text messages;       // Of its checks. Kernels that differ only in these still share a shader.
  PointerMap numbers;  // From an expression to its place in `nodes`.
  ExprList nodes;
} Signature;

static void add(Signature *signature, int64_t word) {
  text_append(&signature->words, &word, sizeof word);
}

static void add_stage(Signature *signature, const Stage *stage) {
  add(signature, stage->kind);
  add(signature, stage->dtype);
  add(signature, (int64_t)stage->element_bytes);
  add(signature, stage->is_partial);
  add(signature, stage->is_trimmed);
  add(signature, stage->offset);
  add(signature, (int64_t)stage->shape.rank);
  for (size_t i = 0; i < stage->shape.rank; i++) {
    add(signature, stage->shape.dims[i]);
    add(signature, stage->strides[i]);
    add(signature, stage->blocks[i]);
  }
}

static void add_reference(Signature *signature, const Expr *node) {
  Expr **place = pointer_map_get(&signature->numbers, node);
  add(signature, place ? place - signature->nodes.items : -1);
}

static void add_node(Signature *signature, Arena *arena, Fusion *fusion, const Expr *node) {
  add(signature, node->kind);
  add(signature, node->type);
  add(signature, node->kind == EXPR_VARIABLE ? 0 : node->integer);
  if (node->kind == EXPR_BOUND || node->kind == EXPR_ASSERT)
    text_append(&signature->messages, &node->text, sizeof node->text);
  else
    add(signature, expr_has_stage(node)
                       ? (int64_t)stage_list_include(arena, &fusion->stages, node->stage)
                       : (int64_t)(intptr_t)node->op);
  if (node->kind == EXPR_STORE)
    add(signature, (int64_t)stage_list_include(arena, &fusion->stages, node->stage->home));
  add(signature, node->low);
  add(signature, node->high);
  add(signature, (int64_t)node->arg_count);
  for (size_t i = 0; i < node->arg_count; i++) {
    add_reference(signature, node->args[i]);
    if (node->scales) add(signature, node->scales[i]);
  }
}

static Signature sign(Arena *arena, Fusion *fusion) {
  Arena *scratch = arena_create();
  Signature signature = {.numbers = {scratch}, .nodes = expr_nodes(scratch, fusion->body)};
  add_stage(&signature, fusion->stage);
  add(&signature, (int64_t)signature.nodes.count);
  for (Expr **node = signature.nodes.items; node < signature.nodes.items + signature.nodes.count;
       node++) {
    add_node(&signature, arena, fusion, *node);
    pointer_map_set(&signature.numbers, *node, node);
  }
  for (size_t i = 0; i < fusion->stages.count; i++) add_stage(&signature, fusion->stages.items[i]);
  for (size_t i = 0; i < fusion->stage->shape.rank; i++)
    add_reference(&signature, fusion->stage->axes[i]);
  arena_destroy(scratch);
  return signature;
}

// The position of the first fusion that had this signature, which may be `position` itself.
static size_t find_first(Map *firsts, const Text *signature, size_t position) {
  MapEntry *entry = map_entry_bytes(firsts, text_bytes(signature));
  if (!entry->number) entry->number = position + 1;
  return entry->number - 1;
}

void fusions_find_repeats(Arena *arena, Fusions fusions) {
  Map firsts = {arena_create()}, alike = {firsts.arena};
  size_t *first_alike = arena_alloc(firsts.arena, fusions.count, sizeof *first_alike);
  for (size_t i = 0; i < fusions.count; i++) {
    Signature signature = sign(arena, fusions.items[i]);
    first_alike[i] = find_first(&alike, &signature.words, i);
    fusions.items[first_alike[i]]->repeat_count++;
    text_append(&signature.messages, &first_alike[i], sizeof *first_alike);
    fusions.items[i]->first_repeat = find_first(&firsts, &signature.messages, i);
    text_free(&signature.words);
    text_free(&signature.messages);
  }
  for (size_t i = 0; i < fusions.count; i++)
    fusions.items[i]->repeat_count = fusions.items[first_alike[i]]->repeat_count;
  arena_destroy(firsts.arena);
}
