// Prints stages and their expressions. A stage is @ and its position, an axis is i and its number,
// and a loop's counter is k and a number. What is used twice is printed once, and named with %.
#include <inttypes.h>
#include <stdlib.h>

#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/print.h"
#include "tank/base/text.h"

typedef struct {
  Text text;
  PointerMap names;  // Of variables, and of the nodes that have a line of their own.
  size_t indent;
} Printer;

const char *type_name(Type type) {
  return type == TYPE_BOOL ? "bool" : dtype_info(dtype_holding(type))->mlir;
}

static void print_expr(Printer *printer, const Expr *expr);

static void print_list(Printer *printer, const char *open, Expr *const *items, size_t count,
                       const char *close) {
  text_puts(&printer->text, open);
  for (size_t i = 0; i < count; i++) {
    text_puts(&printer->text, i ? ", " : "");
    print_expr(printer, items[i]);
  }
  text_puts(&printer->text, close);
}

static void print_sum(Printer *printer, const Expr *sum) {
  Text *text = &printer->text;
  for (size_t i = 0; i < sum->arg_count; i++) {
    text_puts(text, sum->scales[i] < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
    if (llabs(sum->scales[i]) != 1) text_printf(text, "%lld*", llabs(sum->scales[i]));
    print_expr(printer, sum->args[i]);
  }
  if (sum->integer) text_printf(text, " %c %lld", "+-"[sum->integer < 0], llabs(sum->integer));
}

static void print_loop(Printer *printer, const Expr *node) {
  Loop loop = loop_of(node);
  print_list(printer, loop.can_stop ? "while(" : "for(", node->args, 3, ")");
  print_list(printer, " from (", loop.inits, loop.carry_count, ")");
  print_list(printer, " by (", loop.nexts, loop.carry_count, ")");
}

static void print_store(Printer *printer, const Expr *store) {
  text_printf(&printer->text, "@%zu", store->stage->position);
  print_list(printer, "[", store->args + 2, store->arg_count - 2, "] <- ");
  print_expr(printer, store->args[1]);
  if (!expr_is_constant(store->args[0])) print_list(printer, " if ", store->args, 1, "");
}

static void print_node(Printer *printer, const Expr *expr) {
  Text *text = &printer->text;
  switch (expr->kind) {
    case EXPR_CONSTANT:
      if (type_is_real(expr->type))
        text_printf(text, "%.9g", expr->real);
      else
        text_printf(text, "%" PRId64, expr->integer);
      break;
    case EXPR_VARIABLE: break;  // It has a name.
    case EXPR_SUM: print_sum(printer, expr); break;
    case EXPR_APPLY:
      text_puts(text, expr->op->name);
      if (!expr->op->is_test && expr->type != expr->args[expr->arg_count - 1]->type)
        text_printf(text, ".%s", type_name(expr->type));
      print_list(printer, "(", expr->args, expr->arg_count, ")");
      break;
    case EXPR_LOAD:
      text_printf(text, "@%zu", expr->stage->position);
      print_list(printer, "[", expr->args, expr->arg_count, "]");
      break;
    case EXPR_BOUND:
      print_list(printer, "checked(", expr->args, 1, "");
      text_printf(text, " < %" PRId64 ")", expr->integer);
      break;
    case EXPR_ASSERT: print_list(printer, "assert(", expr->args, 2, ")"); break;
    case EXPR_REDUCE:
      text_printf(text, "reduce.%s", expr->op->name);
      print_list(printer, "(", expr->args, 1, "");
      text_printf(text, " < %" PRId64, expr->args[0]->high + 1);
      if (expr->arg_count > 2) print_list(printer, " until ", expr->args + 2, 1, "");
      print_list(printer, ": ", expr->args + 1, 1, ")");
      break;
    case EXPR_LOOP: print_loop(printer, expr); break;
    case EXPR_CARRY:
    case EXPR_RESULT:
      print_expr(printer, expr->args[0]);
      text_printf(text, ".%" PRId64, expr->integer);
      break;
    case EXPR_STORE: print_store(printer, expr); break;
    case EXPR_STORES: print_list(printer, "", expr->args, expr->arg_count, ""); break;
  }
}

static void print_expr(Printer *printer, const Expr *expr) {
  const char *name = pointer_map_get(&printer->names, expr);
  if (name)
    text_puts(&printer->text, name);
  else
    print_node(printer, expr);
}

static void start_line(Printer *printer, size_t extra_indent) {
  text_printf(&printer->text, "%*s", (int)(2 * (printer->indent + extra_indent)), "");
}

// The nodes that several others use.
static PointerMap find_shared(Arena *arena, ExprList nodes) {
  PointerMap used = {arena}, shared = {arena};
  for (size_t i = 0; i < nodes.count; i++) {
    for (size_t k = 0; k < nodes.items[i]->arg_count; k++) {
      Expr *arg = nodes.items[i]->args[k];
      pointer_map_set(pointer_map_get(&used, arg) ? &shared : &used, arg, arg);
    }
  }
  return shared;
}

static void print_body(Printer *printer, const Stage *stage, Expr *body) {
  Arena *arena = arena_create();
  printer->names = (PointerMap){arena};
  for (size_t i = 0; i < stage->shape.rank; i++)
    if (!expr_is_constant(stage->axes[i]))
      pointer_map_set(&printer->names, stage->axes[i], arena_printf(arena, "i%zu", i));
  ExprList nodes = expr_nodes(arena, body);
  PointerMap shared = find_shared(arena, nodes);
  size_t counter_count = 0, line_count = 0;
  for (size_t i = 0; i < nodes.count; i++) {
    Expr *node = nodes.items[i];
    if (node->kind == EXPR_VARIABLE && !pointer_map_get(&printer->names, node))
      pointer_map_set(&printer->names, node, arena_printf(arena, "k%zu", counter_count++));
    bool is_short = !node->arg_count || node->kind == EXPR_CARRY || node->kind == EXPR_RESULT;
    if (node->kind != EXPR_LOOP && (is_short || !pointer_map_get(&shared, node))) continue;
    char *name = arena_printf(arena, "%%%zu", line_count++);
    start_line(printer, 1);
    text_printf(&printer->text, "%s = ", name);
    print_node(printer, node);
    text_puts(&printer->text, "\n");
    pointer_map_set(&printer->names, node, name);
  }
  ExprList results = fusion_stores(&body);
  for (size_t i = 0; i < results.count; i++) {
    start_line(printer, 1);
    print_expr(printer, results.items[i]);
    text_puts(&printer->text, "\n");
  }
  arena_destroy(arena);
}

static void print_heading(Printer *printer, Arena *arena, const Stage *stage) {
  static const char *const kinds[] = {[STAGE_INPUT] = " input",
                                      [STAGE_RESIDENT] = " resident",
                                      [STAGE_COMPUTED] = "",
                                      [STAGE_JOINED] = " joined",
                                      [STAGE_REUSED] = " reuses"};
  Text *text = &printer->text;
  start_line(printer, 0);
  text_printf(text, "@%zu %s %s%s", stage->position, stage->label,
              shape_describe(arena, &stage->shape, stage->dtype), kinds[stage->kind]);
  if (stage->is_carried) text_puts(text, " carried");
  if (stage->kind == STAGE_REUSED) text_printf(text, " @%zu", stage->base->position);
  if (stage->home != stage) text_printf(text, " part of @%zu", stage->home->position);
  if (stage->offset) text_printf(text, " from %" PRId64, stage->offset);
  for (size_t i = 0; i < stage->shape.rank; i++)
    if (stage->blocks[i] > 1) text_printf(text, " i%zu in blocks of %" PRId64, i, stage->blocks[i]);
  text_puts(text, "\n");
}

static size_t depth_of(const StageLoop *loop) { return loop ? 1 + depth_of(loop->parent) : 0; }

// Prints the heading of each loop around `loop`, and its own, unless `previous` was in it too.
static void enter_loop(Printer *printer, const StageLoop *previous, const StageLoop *loop) {
  printer->indent = depth_of(loop);
  for (const StageLoop *open = previous; open; open = open->parent)
    if (open == loop) return;
  if (!loop) return;
  enter_loop(printer, previous, loop->parent);
  start_line(printer, 0);
  if (loop->steps == UNCOUNTED)
    text_printf(&printer->text, "while @%zu:\n", loop->values.items[0]->position);
  else
    text_printf(&printer->text, "repeat %" PRId64 " times:\n", loop->steps);
  printer->indent++;
}

const char *program_print(Arena *arena, const Program *program) {
  Printer printer = {0};
  for (size_t i = 0; i < program->stages.count; i++) {
    const Stage *stage = program->stages.items[i];
    enter_loop(&printer, i ? program->stages.items[i - 1]->loop : NULL, stage->loop);
    print_heading(&printer, arena, stage);
    if (stage->kind == STAGE_COMPUTED) print_body(&printer, stage, stage->body);
  }
  text_puts(&printer.text, "return");
  for (size_t i = 0; i < program->outputs.count; i++)
    text_printf(&printer.text, " @%zu", program->outputs.items[i]->position);
  text_puts(&printer.text, "\n");
  return text_finish(&printer.text, arena);
}

const char *fusions_print(Arena *arena, Fusions fusions) {
  Printer printer = {0};
  for (size_t i = 0; i < fusions.count; i++) {
    const Fusion *fusion = fusions.items[i];
    enter_loop(&printer, i ? fusions.items[i - 1]->stage->loop : NULL, fusion->stage->loop);
    print_heading(&printer, arena, fusion->stage);
    if (fusion->repeat_count && fusion->first_repeat != i) {
      start_line(&printer, 1);
      text_printf(&printer.text, "repeats @%zu:\n",
                  fusions.items[fusion->first_repeat]->stage->position);
    }
    print_body(&printer, fusion->stage, fusion->body);
  }
  return text_finish(&printer.text, arena);
}
