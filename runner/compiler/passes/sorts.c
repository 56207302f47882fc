// A *ranking* counts, for each element of a line, the elements that sort before it. A sort or a
// top-k is a ranking, and then a fold in which each place looks for the element of that rank.
#include <math.h>
#include <sys/param.h>

#include "runner/compiler/passes/merge_sort.h"
#include "runner/compiler/passes/passes.h"

enum { MIN_LENGTH = 256 };  // Up to this, counting costs less than compiling a merge sort.

typedef struct {
  Fold fold;
  size_t axis;
  Expr *key;  // Of the element at the fold's counter.
  AxisGroup lines;
  Sort sort;
} Ranking;

// ---- Proving that a comparison can be sorted by

static bool is_one_of(const Expr *expr, Expr *const pair[2]) {
  return expr == pair[0] || expr == pair[1];
}

static bool compares_pair(const Expr *node, Expr *const pair[2]) {
  bool is_order = operator_is(node, OP_LESS) || operator_is(node, OP_AT_MOST) ||
                  operator_is(node, OP_EQUAL) || operator_is(node, OP_UNEQUAL);
  return (is_order || operator_is(node, OP_IS_NAN)) && is_one_of(node->args[0], pair) &&
         is_one_of(node->args[node->arg_count - 1], pair);
}

// Whether the answer follows from how the two keys compare, and how the two positions do.
static bool only_compares(Arena *arena, const Sort *sort) {
  ExprList nodes = expr_nodes(arena, sort->precedes);
  for (size_t i = 0; i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (is_one_of(node, sort->key) || is_one_of(node, sort->position) ||
        compares_pair(node, sort->key) || compares_pair(node, sort->position))
      continue;
    if (!expr_is_constant(node) && node->kind != EXPR_APPLY) return false;
    for (size_t k = 0; k < node->arg_count; k++)
      if (node->args[k]->type != TYPE_BOOL) return false;
  }
  return true;
}

// 1 or 0 for the elements at `a` and `b` of `keys`, or -1 if that does not fold.
static int try_pair(ExprPool *pool, const Sort *sort, Expr *const *keys, int64_t a, int64_t b) {
  Expr *answer =
      expr_substitute(pool, sort->precedes,
                      (Expr *[]){sort->key[0], sort->key[1], sort->position[0], sort->position[1]},
                      (Expr *[]){keys[a], keys[b], expr_index(pool, a), expr_index(pool, b)}, 4);
  return expr_is_constant(answer) ? (int)answer->integer : -1;
}

static bool orders_triple(ExprPool *pool, const Sort *sort, Expr *const keys[3]) {
  unsigned ranks = 0;
  for (int64_t a = 0; a < 3; a++) {
    int rank = 0;
    for (int64_t b = 0; b < 3; b++) {
      int before = try_pair(pool, sort, keys, b, a);
      if (before < 0 || before + try_pair(pool, sort, keys, a, b) != (a != b)) return false;
      rank += before;
    }
    ranks |= 1U << rank;
  }
  return ranks == 7;
}

// An order is strict and total if it is so on any three elements. Since it only compares, all that
// can happen to three happens with the keys 0, 1, 2 and NaN.
static bool is_strict_total_order(ExprPool *pool, const Sort *sort) {
  Type type = sort->key[0]->type;
  int count = type_is_real(type) ? 4 : 3;
  for (int triple = 0; triple < count * count * count; triple++) {
    Expr *keys[3];
    for (int i = 0, rest = triple; i < 3; i++, rest /= count)
      keys[i] =
          rest % count < 3 ? expr_integer(pool, type, rest % count) : expr_real(pool, type, NAN);
    if (!orders_triple(pool, sort, keys)) return false;
  }
  return true;
}

// ---- Rankings

// Tries `key` as what the condition compares: at the counter, and at the ranking's axis.
static bool try_key(ExprPool *pool, Arena *arena, const Stage *stage, Expr *key, Ranking *ranking) {
  const Fold *fold = &ranking->fold;
  Expr *axis = stage->axes[ranking->axis];
  if (!key->has_load || key->type == TYPE_BOOL || expr_depends_on(key, axis) ||
      !expr_depends_on(key, fold->counter))
    return false;
  Sort *sort = &ranking->sort;
  *sort = sort_begin(pool, key->type, fold_steps(fold));
  sort->precedes = expr_substitute(
      pool, fold->condition,
      (Expr *[]){key, expr_replace(pool, key, fold->counter, axis), fold->counter, axis},
      (Expr *[]){sort->key[0], sort->key[1], sort->position[0], sort->position[1]}, 4);
  ranking->key = key;
  ranking->lines = fold_find_lines(stage, key, NULL);
  return only_compares(arena, sort) && is_strict_total_order(pool, sort);
}

static bool find_ranking(ExprPool *pool, Stage *stage, Ranking *out_ranking) {
  Fold *fold = &out_ranking->fold;
  if (!fold_find(pool, stage, fold) || fold->op != operator_get(OP_ADD) ||
      !expr_is_integer(fold->term, 1) || !expr_is_integer(fold->init, 0) ||
      fold_steps(fold) <= MIN_LENGTH || stage_count(stage) > MAX_SORT_ELEMENTS)
    return false;
  Arena *arena = arena_create();
  ExprList nodes = expr_nodes(arena, fold->condition);
  bool found = false;
  for (size_t axis = 0; !found && axis < stage->shape.rank; axis++) {
    out_ranking->axis = axis;
    for (size_t i = 0; !found && stage->shape.dims[axis] == fold_steps(fold) && i < nodes.count;
         i++)
      found = try_key(pool, arena, stage, nodes.items[i], out_ranking);
  }
  arena_destroy(arena);
  return found;
}

static Stage *add_sort(Program *program, const Stage *stage, Ranking *ranking, int64_t count) {
  ranking->sort.keys =
      sort_add_keys(program, stage->label, &ranking->lines, ranking->fold.counter, ranking->key);
  ranking->sort.count = count;
  return sort_add(program, &ranking->sort);
}

// Each place of the sorted line writes its number to where its element came from.
static void replace_ranking(void *context, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  Ranking ranking;
  if (!find_ranking(pool, stage, &ranking)) return;
  Stage *sorted = add_sort(program, stage, &ranking, fold_steps(&ranking.fold));
  const Shape *shape = &ranking.sort.keys->shape;
  Stage *part = stage_create(pool, STAGE_COMPUTED, DTYPE_I32, shape, stage->label);
  part->home = stage_create(pool, STAGE_JOINED, DTYPE_I32, shape, stage->label);
  Expr *line = part->axes[0], *place = part->axes[1];
  Expr *position = sort_position_at(pool, &ranking.sort, sorted, line, place);
  part->body = stage_store(pool, part->home, (Expr *[]){line, position}, place, NULL);
  program_add(program, part);
  program_add(program, part->home);

  Expr *indices[] = {axis_group_position(pool, &ranking.lines), stage->axes[ranking.axis]};
  Expr *rank = operator_convert(pool, OP_CONVERT, ranking.fold.result->type,
                                stage_load(pool, part->home, indices));
  stage->body = expr_replace(pool, stage->body, ranking.fold.result, rank);
}

void program_find_sorts(Program *program) { program_edit(program, replace_ranking, NULL); }

// ---- Looking elements up by their rank

// Passes over what leaves a valid index as it is, down to a load of a stage that has a loop.
static Expr *find_index_source(ExprPool *pool, Expr *index) {
  for (;;) {
    const Stage *source = index->kind == EXPR_LOAD ? index->stage : NULL;
    bool is_widened = operator_is(index, OP_CONVERT) && index->type == TYPE_LONG &&
                      index->args[0]->type == TYPE_INT;
    bool is_checked = index->kind == EXPR_BOUND && index->integer > MIN_LENGTH;
    if (is_widened || is_checked || operator_is(index, OP_SATURATE))
      index = index->args[0];
    else if (source && source->kind == STAGE_COMPUTED && !source->body->has_loop)
      index = stage_inline(pool, source, index->args);
    else
      return source ? index : NULL;
  }
}

// How many of the first elements along `axis` are ever loaded.
static int64_t count_wanted(const Program *program, const Stage *stage, size_t axis) {
  int64_t wanted = stage->is_kept ? stage->shape.dims[axis] : 1;
  for (size_t i = 0; i < program->stages.count; i++) {
    if (program->stages.items[i]->kind != STAGE_COMPUTED) continue;
    Arena *arena = arena_create();
    ExprList nodes = expr_nodes(arena, program->stages.items[i]->body);
    for (size_t k = 0; k < nodes.count; k++)
      if (nodes.items[k]->kind == EXPR_LOAD && nodes.items[k]->stage == stage)
        wanted = MAX(wanted, nodes.items[k]->args[axis]->high + 1);
    arena_destroy(arena);
  }
  return MIN(wanted, stage->shape.dims[axis]);
}

// Whether `load` takes the ranks of one line, in the order of the fold's steps.
static bool loads_ranks(ExprPool *pool, const Fold *fold, const Expr *load, Ranking *out_ranking) {
  if (!load || !find_ranking(pool, load->stage, out_ranking) ||
      load->stage->body != out_ranking->fold.result ||
      fold_steps(fold) != fold_steps(&out_ranking->fold))
    return false;
  for (size_t i = 0; i < load->arg_count; i++)
    if (i == out_ranking->axis ? load->args[i] != fold->counter
                               : expr_depends_on(load->args[i], fold->counter))
      return false;
  return true;
}

// Only one step of the fold does anything, and the sort says which.
static void replace_lookup(void *before, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  Fold fold;
  Ranking ranking;
  if (!fold_find(pool, stage, &fold) || !operator_is(fold.condition, OP_EQUAL)) return;
  for (size_t axis = 0; axis < stage->shape.rank; axis++) {
    Expr *const *sides = fold.condition->args;
    Expr *place = operator_convert(pool, OP_CONVERT, sides[0]->type, stage->axes[axis]);
    if (type_is_real(place->type) || !is_one_of(place, sides)) continue;
    Expr *load = find_index_source(pool, sides[sides[0] == place]);
    if (!loads_ranks(pool, &fold, load, &ranking) || stage->shape.dims[axis] > fold_steps(&fold) ||
        load->stage->loop != stage->loop)
      continue;
    Stage *sorted = add_sort(program, load->stage, &ranking, count_wanted(before, stage, axis));
    Expr *line = expr_substitute(pool, axis_group_position(pool, &ranking.lines), load->stage->axes,
                                 load->args, load->arg_count);
    Expr *position = sort_position_at(pool, &ranking.sort, sorted, line, stage->axes[axis]);
    fold.condition = expr_integer(pool, TYPE_BOOL, true);
    stage->body =
        expr_replace(pool, stage->body, fold.result, fold_step(pool, &fold, fold.init, position));
    return;
  }
}

void program_find_top_k(Program *program) {
  Program before = *program;
  program_edit(program, replace_lookup, &before);
  program_remove_dead(program);
}
