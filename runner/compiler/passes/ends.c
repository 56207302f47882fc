// A decoder's attention goes through the whole cache, and masks the keys past its position. From
// some index on, a masked tensor's elements are all the same: that is its *tail*. One element of a
// tail does for all of them in a maximum, and so it does in a sum if it is zero or NaN. So such a
// reduction may end anywhere after the tail's first element, and gives exactly what it did.
//
// Reductions of one length get one end, which a small stage computes from the inputs.
#include <math.h>
#include <sys/param.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/range.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/passes/passes.h"

enum {
  MIN_LENGTH = 4 * END_MULTIPLE,
  MAX_STARTS = 8,      // For one length.
  MAX_QUERIES = 8192,  // Over which the latest start is sought.
  MAX_INLINED_DEPTH = 8
};

// What is known of a value in the tail. Each but the first says that it stays the same there.
typedef enum {
  TAIL_VARIES,
  TAIL_SAME,
  TAIL_ZERO,  // Or NaN, like the next.
  TAIL_MINUS_INFINITY,
  TAIL_FALSE,
  TAIL_TRUE,
} Tail;

// All tails of one length.
typedef struct {
  int64_t length;
  ExprList starts;
  Stage *blocks;  // The end, in END_MULTIPLEs. NULL until a reduction uses it.
} End;

typedef struct {
  ExprPool *pool;
  Arena *arena;
  PointerMap tails;     // For each stage that has any, one for each axis.
  PointerMap counters;  // For the starts, by a number and an extent, so that equal ones are one.
  End *ends;
  size_t end_count;
} Finder;

static End *end_for(Finder *finder, const Expr *variable) {
  for (size_t i = 0; i < finder->end_count; i++)
    if (finder->ends[i].length == variable->high + 1) return &finder->ends[i];
  End *end = ARENA_PUSH(finder->arena, finder->ends, finder->end_count);
  end->length = variable->high + 1;
  return end;
}

static bool is_long_counter(const Expr *variable) {
  return variable->kind == EXPR_VARIABLE && variable->low == 0 && variable->high + 1 >= MIN_LENGTH;
}

// ---- Where a tail starts

// `expr` in terms of inputs and weights alone, or NULL if that takes more than integer arithmetic.
static Expr *trace_to_inputs(ExprPool *pool, Expr *expr, int depth) {
  if (expr->has_loop || expr->is_guarded || depth > MAX_INLINED_DEPTH) return NULL;
  PointerMap traced = {arena_create()};
  ExprList nodes = expr_nodes(traced.arena, expr);
  for (Expr **node = nodes.items; expr && node < nodes.items + nodes.count; node++) {
    if (type_is_real((*node)->type) || (*node)->kind == EXPR_CARRY) expr = NULL;
    if ((*node)->kind != EXPR_LOAD) continue;
    const Stage *source = (*node)->stage;
    if (stage_is_uploaded(source) && !source->loop) continue;
    Expr *body = source->kind == STAGE_COMPUTED
                     ? trace_to_inputs(pool, stage_inline(pool, source, (*node)->args), depth + 1)
                     : NULL;
    pointer_map_set(&traced, *node, body);
    if (!body) expr = NULL;
  }
  if (expr) expr = expr_rewrite(pool, expr, &traced);
  arena_destroy(traced.arena);
  return expr;
}

// The greatest that `start` is for any query, or NULL if there are too many.
static Expr *find_latest(Finder *finder, Expr *start) {
  ExprPool *pool = finder->pool;
  ExprList variables = start->free;
  int64_t queries = 1;
  for (size_t i = 0; i < variables.count; i++) {
    Expr *variable = variables.items[i];
    if (variable->low || (queries *= variable->high + 1) > MAX_QUERIES) return NULL;
    const Expr *key = expr_index(pool, (int64_t)i * MAX_QUERIES + variable->high);
    Expr *counter =
        pointer_map_get(&finder->counters, key) ?: expr_counter(pool, variable->high + 1);
    pointer_map_set(&finder->counters, key, counter);
    start = expr_replace(pool, start, variable, counter);
    if (expr_depends_on(start, counter))
      start = loop_reduce(pool, operator_get(OP_MAX), counter, start);
  }
  return start;
}

static bool add_start(Finder *finder, End *end, Expr *start) {
  for (size_t i = 0; i < end->starts.count; i++)
    if (end->starts.items[i] == start) return true;
  if (end->starts.count == MAX_STARTS) return false;
  *ARENA_PUSH(finder->arena, end->starts.items, end->starts.count) = start;
  return true;
}

// A mask that does not depend on the data, such as an encoder's triangle, saves nothing here.
static Tail tail_of_comparison(Finder *finder, Expr *comparison, Expr *key) {
  Range range;
  comparison = trace_to_inputs(finder->pool, comparison, 0);
  if (!comparison || !comparison->has_load ||
      !range_of_comparison(finder->pool, comparison, key, &range))
    return TAIL_VARIES;
  Expr *start = find_latest(finder, range.upper ?: range.lower);
  if (!start || !add_start(finder, end_for(finder, key), start)) return TAIL_VARIES;
  return range.upper ? TAIL_FALSE : TAIL_TRUE;
}

// ---- What is in a tail

typedef struct {
  Finder *finder;
  Expr *key;  // The variable that runs into the tail.
  PointerMap known;
} TailWalk;

static Tail tail_of(TailWalk *walk, Expr *expr);

static Tail tail_of_invariant(const Expr *expr) {
  if (!expr_is_constant(expr) || expr->type == TYPE_BOOL) return TAIL_SAME;
  if (!type_is_real(expr->type)) return expr->integer ? TAIL_SAME : TAIL_ZERO;
  return expr->real == 0 ? TAIL_ZERO : expr->real == -INFINITY ? TAIL_MINUS_INFINITY : TAIL_SAME;
}

static Tail tail_of_load(const TailWalk *walk, const Expr *load) {
  const Tail *tails = pointer_map_get(&walk->finder->tails, load->stage);
  Tail tail = TAIL_VARIES;
  for (size_t i = 0; tails && i < load->arg_count; i++) {
    if (!expr_depends_on(load->args[i], walk->key)) continue;
    if (tail || !tails[i] || load->args[i] != walk->key ||
        load->stage->shape.dims[i] != walk->key->high + 1)
      return TAIL_VARIES;
    tail = tails[i];
  }
  return tail;
}

static Tail tail_of_select(TailWalk *walk, const Expr *select) {
  Tail condition = tail_of(walk, select->args[0]);
  if (condition == TAIL_VARIES) return TAIL_VARIES;
  if (condition != TAIL_SAME) return tail_of(walk, select->args[condition == TAIL_TRUE ? 1 : 2]);
  Tail a = tail_of(walk, select->args[1]), b = tail_of(walk, select->args[2]);
  return a == b ? a : MIN(MIN(a, b), TAIL_SAME);
}

static bool is_positive(const Expr *expr) { return expr_is_constant(expr) && expr->real > 0; }

// No argument varies. `a` and `b` are the tails of the first and the last.
static Tail tail_of_result(const Expr *expr, Tail a, Tail b) {
  switch (operator_id(expr->op)) {
    case OP_NOT: return a == TAIL_FALSE ? TAIL_TRUE : a == TAIL_TRUE ? TAIL_FALSE : TAIL_SAME;
    case OP_BOTH:
    case OP_EITHER: return a == b ? a : TAIL_SAME;
    case OP_ADD: return a == TAIL_MINUS_INFINITY ? a : b == TAIL_MINUS_INFINITY ? b : TAIL_SAME;
    case OP_SUBTRACT: return a == TAIL_MINUS_INFINITY ? a : TAIL_SAME;
    case OP_MULTIPLY:
      if (a == TAIL_ZERO || b == TAIL_ZERO) return TAIL_ZERO;
      return a == TAIL_MINUS_INFINITY && is_positive(expr->args[1]) ? a : TAIL_SAME;
    case OP_DIVIDE:
    case OP_SHARE: return a == TAIL_ZERO && type_is_real(expr->type) ? a : TAIL_SAME;
    case OP_EXP: return a == TAIL_MINUS_INFINITY ? TAIL_ZERO : TAIL_SAME;
    case OP_CONVERT:
      if (a == TAIL_FALSE) return TAIL_ZERO;
      return type_is_real(expr->type) && type_is_real(expr->args[0]->type) ? a : TAIL_SAME;
    case OP_ROUND_F16:
    case OP_ROUND_BF16: return a;
    default: return TAIL_SAME;
  }
}

static Tail tail_of_apply(TailWalk *walk, Expr *expr) {
  Type from = expr->args[0]->type;
  if (operator_is(expr, OP_SELECT)) return tail_of_select(walk, expr);
  if (expr->op->is_test && (from == TYPE_INT || from == TYPE_LONG))
    return tail_of_comparison(walk->finder, expr, walk->key);
  Tail decisive = operator_is(expr, OP_BOTH) ? TAIL_FALSE : TAIL_TRUE;
  bool varies = false;
  for (size_t i = 0; i < expr->arg_count; i++) {
    Tail tail = tail_of(walk, expr->args[i]);
    if (tail == decisive && (operator_is(expr, OP_BOTH) || operator_is(expr, OP_EITHER)))
      return tail;
    varies |= tail == TAIL_VARIES;
  }
  return varies ? TAIL_VARIES
                : tail_of_result(expr, tail_of(walk, expr->args[0]),
                                 tail_of(walk, expr->args[expr->arg_count - 1]));
}

static Tail tail_of(TailWalk *walk, Expr *expr) {
  if (!expr_depends_on(expr, walk->key)) return tail_of_invariant(expr);
  const Tail *known = pointer_map_get(&walk->known, expr);
  if (known) return *known;
  Tail tail = TAIL_VARIES;
  if (expr->kind == EXPR_LOAD) tail = tail_of_load(walk, expr);
  if (expr->kind == EXPR_APPLY) tail = tail_of_apply(walk, expr);
  if (expr->kind == EXPR_REDUCE && tail_of(walk, expr->args[1])) tail = TAIL_SAME;
  pointer_map_set(&walk->known, expr, arena_copy(walk->known.arena, &tail, 1, sizeof tail));
  return tail;
}

// What may fault is computed wherever the IR says.
static Tail find_tail(Finder *finder, Expr *expr, Expr *key) {
  if (!is_long_counter(key) || !expr_depends_on(expr, key) || expr->is_guarded) return TAIL_VARIES;
  TailWalk walk = {finder, key, {arena_create()}};
  Tail tail = tail_of(&walk, expr);
  arena_destroy(walk.known.arena);
  return tail;
}

// ---- The pass

static bool can_end_early(Finder *finder, const Expr *node) {
  if (node->kind != EXPR_REDUCE || node->op == operator_get(OP_MULTIPLY)) return false;
  Tail tail = find_tail(finder, node->args[1], node->args[0]);
  return node->op == operator_get(OP_ADD) ? tail == TAIL_ZERO : tail != TAIL_VARIES;
}

static Expr *load_end(ExprPool *pool, End *end) {
  if (!end->blocks) end->blocks = stage_create(pool, STAGE_COMPUTED, DTYPE_I32, &(Shape){0}, "end");
  Expr *blocks = index_clamp(pool, stage_load(pool, end->blocks, NULL), 1,
                             divide_up(end->length, END_MULTIPLE));
  return operator_binary(pool, OP_MIN, index_affine(pool, blocks, END_MULTIPLE, 0),
                         expr_index(pool, end->length));
}

static void end_reductions(Finder *finder, Stage *stage) {
  ExprPool *pool = finder->pool;
  PointerMap ended = {arena_create()};
  ExprList nodes = expr_nodes(ended.arena, stage->body);
  for (Expr **node = nodes.items; node < nodes.items + nodes.count; node++) {
    if (!can_end_early(finder, *node)) continue;
    Expr draft = **node, *counter = draft.args[0];
    Expr *args[] = {counter, expr_rewrite(pool, draft.args[1], &ended),
                    load_end(pool, end_for(finder, counter))};
    draft.args = args;
    draft.arg_count = COUNT_OF(args);
    pointer_map_set(&ended, *node, expr_intern(pool, &draft));
  }
  stage->body = expr_rewrite(pool, stage->body, &ended);
  arena_destroy(ended.arena);
}

static void find_tails(Finder *finder, Stage *stage) {
  Tail tails[MAX_RANK] = {0};
  bool has_tail = false;
  for (size_t i = 0; i < stage->shape.rank; i++)
    has_tail |= (tails[i] = find_tail(finder, stage->body, stage->axes[i])) != TAIL_VARIES;
  if (has_tail)
    pointer_map_set(&finder->tails, stage, arena_copy(finder->arena, tails, 1, sizeof tails));
}

// The end lies past the latest start, so that one element of each tail is before it.
static void add_end(Program *program, const End *end) {
  ExprPool *pool = &program->pool;
  Expr *latest = end->starts.items[0];
  for (size_t i = 1; i < end->starts.count; i++)
    latest = operator_binary(pool, OP_MAX, latest, end->starts.items[i]);
  latest = index_clamp(pool, latest, 0, end->length - 1);
  end->blocks->body = index_affine(pool, index_divide(pool, latest, END_MULTIPLE), 1, 1);
  end->blocks->is_kept = true;
  program_add(program, end->blocks);
}

static bool comes_first(const Stage *stage) { return stage_is_uploaded(stage) && !stage->loop; }

// They are computed before anything can overwrite an input.
static void add_ends(Program *program, const Finder *finder) {
  StageList stages = program->stages;
  program->stages = (StageList){0};
  for (size_t i = 0; i < stages.count; i++)
    if (comes_first(stages.items[i])) program_add(program, stages.items[i]);
  for (size_t i = 0; i < finder->end_count; i++)
    if (finder->ends[i].blocks) add_end(program, &finder->ends[i]);
  for (size_t i = 0; i < stages.count; i++) {
    program->loop = stages.items[i]->loop;
    if (!comes_first(stages.items[i])) program_add(program, stages.items[i]);
  }
  program->loop = NULL;
}

void program_find_ends(Program *program) {
  Arena *arena = arena_create();
  Finder finder = {&program->pool, arena, {arena}, {arena}};
  for (size_t i = 0; i < program->stages.count; i++) {
    Stage *stage = program->stages.items[i];
    if (stage->kind != STAGE_COMPUTED) continue;
    find_tails(&finder, stage);
    if (stage->body->has_loop) end_reductions(&finder, stage);
  }
  bool has_end = false;
  for (size_t i = 0; i < finder.end_count; i++) has_end |= finder.ends[i].blocks != NULL;
  if (has_end) add_ends(program, &finder);
  arena_destroy(arena);
}
