// Loops, with care for drivers that silently end them: Mesa 22's lavapipe allows an invocation
// 65,535 steps in all. Long loops do several steps in each, and any loop that might have been cut
// short checks that it reached its end.
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/glsl.h"
#include "runner/compiler/index.h"
#include "runner/compiler/loop.h"
#include "runner/compiler/operator.h"

enum { MAX_UNROLL = 64 };

// A counted loop being written. Its counter is declared outside it, for the check after it.
typedef struct {
  const char *counter;
  const char *end;
  size_t depth;
  bool may_be_cut;
} Walk;

static Walk open_walk(Glsl *glsl, size_t depth, const char *start, const char *end, double steps,
                      bool is_guard) {
  Walk walk = {glsl_fresh_name(glsl, "k"), end, depth};
  glsl->loop_steps += glsl->scopes[depth].repeats * steps;
  walk.may_be_cut = glsl->tuning->max_loop_steps &&
                    (is_guard || glsl->loop_steps > (double)glsl->tuning->max_loop_steps);
  glsl_line_at(glsl, depth, "int %s = %s;", walk.counter, start);
  glsl_push(glsl, depth, arena_printf(glsl->arena, "while (%s < %s)", walk.counter, end), is_guard,
            steps);
  return walk;
}

static void close_walk(Glsl *glsl, const Walk *walk) {
  static const char *const message = "the driver ended a long loop early";
  glsl_close(glsl);
  if (!walk->may_be_cut) return;
  glsl->loop_steps += (double)glsl->tuning->max_loop_steps;  // Later loops are checked too.
  size_t site = glsl_fault_site(glsl, (FaultSite){ERROR_UNSUPPORTED, message, -1});
  // Not the loop's own test, which the driver would take to be false by now.
  glsl_line_at(glsl, walk->depth, "tank_check((max(%s, %s) ^ %s) == 0, 0, %zu);", walk->counter,
               walk->end, walk->counter, site);
}

// A driver that has ended one loop allows each later loop one step, so this one takes two.
void glsl_check_library_loops(Glsl *glsl) {
  if (!glsl->has_library_loop || !glsl->tuning->max_loop_steps) return;
  Walk walk = open_walk(glsl, 0, "0", glsl_parameter(glsl, "steps", 2), 2, true);
  glsl_line(glsl, "%s++;", walk.counter);
  close_walk(glsl, &walk);
}

// A schedule's loops are short enough by construction.
//
// Where lanes are told apart, the end is made to look as if it differed among them: otherwise
// lavapipe branches between a pass's loads and its arithmetic, and spills all that was loaded. The
// test stands last, since lavapipe runs what follows it once more, loads and all, with no lane on.
Expr *glsl_open_loop(Glsl *glsl, const char *name, int64_t steps) {
  Expr *counter = expr_counter(glsl->pool, steps);
  const char *test = arena_printf(glsl->arena, " %s < %" PRId64, name, steps);
  const char *header =
      arena_printf(glsl->arena, "for (int %s = 0;%s; %s++)", name, glsl->lane ? "" : test, name);
  glsl->loop_steps += glsl->scopes[glsl->depth].repeats * (double)steps;
  glsl_push(glsl, glsl->depth, steps > 1 ? header : NULL, false, (double)steps);
  if (steps <= 1) return counter;
  if (glsl->lane)
    glsl->scopes[glsl->depth].last_line =
        arena_printf(glsl->arena, "if (%s >= %" PRId64 " + lane_zero) break;", name, steps - 1);
  glsl_remember(glsl, counter, glsl->depth, name);
  return counter;
}

int64_t glsl_unroll(Glsl *glsl, Expr *body, int64_t steps) {
  bool is_light = !body->is_guarded && glsl->tuning->tiling == TILING_CPU && steps >= 32;
  return is_light && steps % 4 == 0 ? 4 : 1;
}

// Halves the teammates' totals until one is left, and gives it to them all. Reductions of one type
// take turns at one array, so that any number of them fits a device's shared memory.
static void combine_team(Glsl *glsl, const Expr *reduction, const char *total) {
  const char *type = glsl_type(glsl, reduction->type);
  const char *totals = arena_printf(glsl->arena, "%s_totals", type);
  const char *me = glsl_value(glsl, glsl->teammate);
  int64_t size = glsl->teammate->high + 1;
  if (strstr(text_string(&glsl->shared), totals))
    glsl_line_at(glsl, 0, "barrier();");
  else
    text_printf(&glsl->shared, "shared %s %s[%" PRId64 "];\n", type, totals, size);
  const char *pair[] = {arena_printf(glsl->arena, "%s[%s]", totals, me),
                        arena_printf(glsl->arena, "%s[%s + span]", totals, me)};
  glsl_line_at(glsl, 0, "%s = %s;", pair[0], total);
  glsl_line_at(glsl, 0, "barrier();");
  glsl_line_at(glsl, 0, "for (int span = %" PRId64 "; span > 0; span /= 2) {", size / 2);
  glsl_line_at(glsl, 0, "  if (%s < span) %s = %s;", me, pair[0],
               glsl_apply(glsl, reduction->op, reduction, pair));
  glsl_line_at(glsl, 0, "  barrier();");
  glsl_line_at(glsl, 0, "}");
  glsl_line_at(glsl, 0, "%s = %s[0];", total, totals);
}

const char *glsl_reduce(Glsl *glsl, Expr *reduction) {
  size_t depth = glsl_home(glsl, reduction);
  bool is_shared = glsl->teammate && depth == 0;
  int64_t steps = reduction->args[0]->high + 1, stride = 1;
  // As a conditional expression, GCC 14.2 and 14.3 would read through the pointer before the test.
  if (is_shared) stride = glsl->teammate->high + 1;
  Expr *identity = loop_identity(glsl->pool, reduction->op, reduction->type);
  if (identity->type == TYPE_LONG && !glsl->tuning->has_int64)
    identity = loop_identity(glsl->pool, reduction->op, TYPE_INT);
  const char *total = glsl_fresh_name(glsl, "total");
  glsl_line_at(glsl, depth, "%s %s = %s;", glsl_type(glsl, reduction->type), total,
               glsl_value(glsl, identity));

  int64_t unroll = is_shared ? 1 : glsl_unroll(glsl, reduction->args[1], steps);
  steps /= unroll;
  Walk walk = open_walk(glsl, depth, is_shared ? glsl_value(glsl, glsl->teammate) : "0",
                        arena_printf(glsl->arena, "%" PRId64, steps),
                        (double)divide_up(steps, stride), false);
  Expr *pass = expr_variable(glsl->pool, TYPE_INT, 0, steps - 1);
  glsl_remember(glsl, pass, glsl->depth, walk.counter);
  Expr *terms = NULL;  // Combined among themselves first, which rounds less.
  for (int64_t i = 0; i < unroll; i++) {
    Expr *step = index_affine(glsl->pool, pass, unroll, i);
    Expr *term = expr_substitute(glsl->pool, reduction->args[1], reduction->args, &step, 1);
    terms = terms ? operator_apply(glsl->pool, reduction->op, term->type, (Expr *[]){terms, term})
                  : term;
  }
  const char *pair[] = {total, glsl_value(glsl, terms)};
  glsl_line(glsl, "%s = %s;", total, glsl_apply(glsl, reduction->op, reduction, pair));
  glsl_line(glsl, "%s += %" PRId64 ";", walk.counter, stride);
  close_walk(glsl, &walk);
  if (is_shared) combine_team(glsl, reduction, total);
  glsl_remember(glsl, reduction, depth, total);
  return total;
}

// A loop with bounds from the data is taken to visit each element that it indexes at most once.
static int64_t estimate_steps(Glsl *glsl, Expr *node) {
  Loop loop = loop_of(node);
  int64_t most = loop.upper->high - loop.lower->low, indexed = 1;
  if (most < INT32_MAX) return most;
  ExprList nodes = expr_nodes(glsl->arena, node);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->kind == EXPR_BOUND && index_scale_of(nodes.items[i]->args[0], loop.counter))
      indexed = MAX(indexed, nodes.items[i]->integer);
  return indexed;
}

static void write_step(Glsl *glsl, const Loop *loop, const Walk *walk, const char *name) {
  glsl_remember(glsl, loop->counter, glsl->depth, walk->counter);
  const char **nexts = arena_alloc(glsl->arena, loop->carry_count, sizeof *nexts);
  for (size_t i = 0; i < loop->carry_count; i++) {
    Expr *carry = loop_carry(glsl->pool, loop->counter, i, loop->inits[i]->type);
    const char *carried = arena_printf(glsl->arena, "%s_%zu", name, i);
    // With several, each is copied first, since one's next value may be another's last.
    if (loop->carry_count > 1)
      glsl_define(glsl, carry, glsl_type(glsl, carry->type), carried);
    else
      glsl_remember(glsl, carry, glsl->depth, carried);
  }
  for (size_t i = 0; i < loop->carry_count; i++) nexts[i] = glsl_value(glsl, loop->nexts[i]);
  for (size_t i = 0; i < loop->carry_count; i++) glsl_line(glsl, "%s_%zu = %s;", name, i, nexts[i]);
  glsl_line(glsl, "%s++;", walk->counter);
  if (loop->can_stop) glsl_line(glsl, "if (!%s_0) %s = %s;", name, walk->counter, walk->end);
}

const char *glsl_loop(Glsl *glsl, Expr *node) {
  Loop loop = loop_of(node);
  const char *lower = glsl_value(glsl, loop.lower);
  const char *upper =
      loop_is_static(node) ? glsl_value(glsl, loop.upper) : glsl_size(glsl, loop.upper);
  const char *name = glsl_fresh_name(glsl, "carried");
  size_t depth = glsl_home(glsl, node);
  for (size_t i = 0; i < loop.carry_count; i++) {
    const char *init = glsl_value(glsl, loop.inits[i]);
    glsl_line_at(glsl, depth, "%s %s_%zu = %s;", glsl_type(glsl, loop.inits[i]->type), name, i,
                 init);
  }

  // Half of the driver's allowance is left for the kernel's other loops.
  int64_t steps = estimate_steps(glsl, node), allowance = glsl->tuning->max_loop_steps / 2;
  int64_t unroll = allowance ? MIN(divide_up(MAX(steps, 1), allowance), MAX_UNROLL) : 1;
  Walk walk =
      open_walk(glsl, depth, lower, upper, (double)divide_up(steps, unroll), !loop_is_static(node));
  for (int64_t i = 0; i < unroll; i++) {
    const char *header = arena_printf(glsl->arena, "if (%s < %s)", walk.counter, upper);
    glsl_push(glsl, glsl->depth, i ? header : NULL, i > 0, 1);
    write_step(glsl, &loop, &walk, name);
    glsl_close(glsl);
  }
  close_walk(glsl, &walk);
  glsl_remember(glsl, node, depth, name);
  return name;
}
