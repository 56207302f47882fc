// Scopes, names and scalar expressions.
#include "runner/compiler/glsl.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/index.h"
#include "runner/compiler/operator.h"

typedef struct {
  const char *text;
  size_t depth;
  size_t serial;  // Of the scope, which may since have been closed.
} Name;

// ---- Scopes

static void add_line(Scope *scope, const char *format, va_list args) {
  text_printf(&scope->text, "%*s", (int)(2 * scope->indent), "");
  text_vprintf(&scope->text, format, args);
  text_puts(&scope->text, "\n");
}

void glsl_line(Glsl *glsl, const char *format, ...) {
  va_list args;
  va_start(args, format);
  add_line(&glsl->scopes[glsl->depth], format, args);
  va_end(args);
}

void glsl_line_at(Glsl *glsl, size_t depth, const char *format, ...) {
  va_list args;
  va_start(args, format);
  add_line(&glsl->scopes[depth], format, args);
  va_end(args);
}

// Without a header the scope has no braces.
void glsl_push(Glsl *glsl, size_t parent, const char *header, bool is_guard, double repeats) {
  if (++glsl->depth == glsl->scope_count) ARENA_PUSH(glsl->arena, glsl->scopes, glsl->scope_count);
  const Scope *outer = &glsl->scopes[parent];
  Scope *scope = &glsl->scopes[glsl->depth];
  *scope =
      (Scope){.serial = ++glsl->serial, parent, outer->indent, is_guard, outer->repeats * repeats};
  if (!header) return;
  glsl_line(glsl, "%s {", header);
  scope->indent++;
}

void glsl_close(Glsl *glsl) {
  const char *last_line = glsl->scopes[glsl->depth].last_line;
  if (last_line) glsl_line(glsl, "%s", last_line);
  Scope *scope = &glsl->scopes[glsl->depth--], *parent = &glsl->scopes[scope->parent];
  text_puts(&parent->text, text_string(&scope->text));
  if (scope->indent > parent->indent) glsl_line_at(glsl, scope->parent, "}");
  text_free(&scope->text);
}

size_t glsl_home(const Glsl *glsl, const Expr *expr) {
  size_t depth = expr->is_guarded ? glsl->depth : 0;
  while (depth && !glsl->scopes[depth].is_guard) depth--;
  for (size_t i = 0; i < expr->free.count; i++) {
    const Name *name = pointer_map_get(&glsl->names, expr->free.items[i]);
    depth = MAX(depth, name->depth);
  }
  return depth;
}

void glsl_open_branch(Glsl *glsl, Expr *condition) {
  bool is_always = expr_is_integer(condition, true);
  const char *header =
      is_always ? NULL : arena_printf(glsl->arena, "if (%s)", glsl_value(glsl, condition));
  glsl_push(glsl, glsl->depth, header, !is_always, 1);
}

// ---- Names

const char *glsl_known(const Glsl *glsl, const Expr *expr) {
  const Name *name = pointer_map_get(&glsl->names, expr);
  return name && name->depth <= glsl->depth && glsl->scopes[name->depth].serial == name->serial
             ? name->text
             : NULL;
}

bool glsl_can_compute(const Glsl *glsl, const Expr *expr) {
  for (size_t i = 0; i < expr->free.count; i++)
    if (!glsl_known(glsl, expr->free.items[i])) return false;
  return true;
}

void glsl_remember(Glsl *glsl, const Expr *expr, size_t depth, const char *name) {
  Name entry = {name, depth, glsl->scopes[depth].serial};
  pointer_map_set(&glsl->names, expr, arena_copy(glsl->arena, &entry, 1, sizeof entry));
}

const char *glsl_fresh_name(Glsl *glsl, const char *stem) {
  return arena_printf(glsl->arena, "%s%zu", stem, ++glsl->serial);
}

const char *glsl_define(Glsl *glsl, const Expr *expr, const char *type, const char *code) {
  const char *name = glsl_fresh_name(glsl, "t");
  size_t depth = glsl_home(glsl, expr);
  glsl_line_at(glsl, depth, "%s %s = %s;", type, name, code);
  glsl_remember(glsl, expr, depth, name);
  return name;
}

Expr *glsl_counter(Glsl *glsl, const char *name, const char *code, int64_t extent) {
  Expr *counter = expr_counter(glsl->pool, extent);
  if (expr_is_constant(counter)) return counter;
  glsl_line(glsl, "int %s = int(%s);", name, code);
  glsl_remember(glsl, counter, glsl->depth, name);
  return counter;
}

Expr *glsl_variable(Glsl *glsl, Type type, const char *code) {
  Expr *variable = expr_variable(glsl->pool, type, INT32_MIN, INT32_MAX);
  glsl_remember(glsl, variable, glsl->depth, code);
  return variable;
}

Expr *glsl_launch(Glsl *glsl, int64_t group_count, int64_t local_size) {
  glsl->shader->group_count = group_count;
  glsl->shader->local_size = local_size;
  if (group_count <= MAX_GROUPS)
    return glsl_counter(glsl, "group", "gl_WorkGroupID.x", group_count);
  Expr *group = glsl_counter(
      glsl, "group", "gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x", group_count);
  glsl_line(glsl, "if (uint(group) >= %" PRId64 "u) return;", group_count);
  return group;
}

Expr *glsl_lane(Glsl *glsl) {
  bool joins = glsl->tuning->joins_lane_loads;
  Expr *lane =
      glsl_counter(glsl, "lane", joins ? "gl_SubgroupInvocationID" : "gl_LocalInvocationID.x",
                   glsl->tuning->lanes);
  if (!joins) return lane;
  glsl->lane = lane;
  // Up here they are constant vectors. First computed in a loop, lavapipe would make them
  // variables.
  for (int64_t bit = 1; bit <= lane->high; bit *= 2)
    glsl_line(glsl, "bool lane_has_%" PRId64 " = (lane & %" PRId64 ") != 0;", bit, bit);
  glsl_line(glsl, "int lane_zero = lane >> 8;");
  return lane;
}

const char *glsl_parameter(Glsl *glsl, const char *stem, int64_t value) {
  Shader *shader = glsl->shader;
  const char *name = arena_printf(glsl->pool->arena, "%s%zu", stem, shader->parameter_count);
  *ARENA_PUSH(glsl->pool->arena, shader->parameters, shader->parameter_count) =
      (Parameter){name, (int32_t)value};
  return name;
}

size_t glsl_fault_site(Glsl *glsl, FaultSite site) {
  Shader *shader = glsl->shader;
  for (size_t i = 0; i < shader->site_count; i++)
    if (shader->sites[i].text == site.text && shader->sites[i].extent == site.extent) return i + 1;
  *ARENA_PUSH(glsl->pool->arena, shader->sites, shader->site_count) = site;
  return shader->site_count;
}

// ---- Values

static void lack(Glsl *glsl, const char *feature, const char *use) {
  if (!glsl->error)
    glsl->error = error_new(ERROR_UNSUPPORTED, "the device lacks %s, which %s needs", feature, use);
}

// Without shaderInt64, an i64 is held in 32 bits, and whatever would not fit is a fault.
static bool is_squeezed(const Glsl *glsl, Type type) {
  return type == TYPE_LONG && !glsl->tuning->has_int64;
}

const char *glsl_type(Glsl *glsl, Type type) {
  static const char *const names[] = {[TYPE_BOOL] = "bool",
                                      [TYPE_INT] = "int",
                                      [TYPE_LONG] = "int64_t",
                                      [TYPE_FLOAT] = "float",
                                      [TYPE_DOUBLE] = "double"};
  if (is_squeezed(glsl, type)) return "int";
  if (type == TYPE_DOUBLE && !glsl->tuning->has_float64) lack(glsl, "shaderFloat64", "f64");
  glsl->shader->needs_int64 |= type == TYPE_LONG;
  glsl->shader->needs_float64 |= type == TYPE_DOUBLE;
  return names[type];
}

static const char *real_literal(Glsl *glsl, double value, Type type) {
  Arena *arena = glsl->arena;
  const char *name = glsl_type(glsl, type);
  if (isnan(value)) return arena_printf(arena, "tank_%s_nan()", name);
  if (isinf(value))
    return arena_printf(arena, value < 0 ? "tank_negate(tank_%s_infinity())" : "tank_%s_infinity()",
                        name);
  const char *digits =
      arena_printf(arena, "%.*g", type == TYPE_FLOAT ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
  digits = arena_printf(arena, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0",
                        type == TYPE_FLOAT ? "" : "lf");
  return signbit(value) ? arena_printf(arena, "(%s)", digits) : digits;
}

static const char *literal(Glsl *glsl, const Expr *constant) {
  int64_t value = constant->integer;
  if (type_is_real(constant->type)) return real_literal(glsl, constant->real, constant->type);
  if (constant->type == TYPE_BOOL) return value ? "true" : "false";
  bool is_long = strcmp(glsl_type(glsl, constant->type), "int") != 0;
  if (!is_long && value != (int32_t)value) lack(glsl, "shaderInt64", "a constant beyond 32 bits");
  if (value == (is_long ? INT64_MIN : INT32_MIN))
    return arena_printf(glsl->arena, "(%" PRId64 "%s - 1)", value + 1, is_long ? "l" : "");
  return arena_printf(glsl->arena, value < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s", value,
                      is_long ? "l" : "");
}

// A constant term is added where the sum is used, so that neighbours share the rest.
static const char *write_sum(Glsl *glsl, Expr *sum) {
  if (sum->integer) {
    const char *rest = glsl_value(glsl, index_affine(glsl->pool, sum, 1, -sum->integer));
    return arena_printf(glsl->arena, "(%s + %s)", rest,
                        literal(glsl, expr_index(glsl->pool, sum->integer)));
  }
  Text code = {0};
  for (size_t i = 0; i < sum->arg_count; i++) {
    const char *term = glsl_value(glsl, sum->args[i]);
    text_printf(&code, "%s%s", i ? " + " : "", term);
    if (sum->scales[i] != 1)
      text_printf(&code, " * %s", literal(glsl, expr_index(glsl->pool, sum->scales[i])));
  }
  return glsl_define(glsl, sum, "int", text_finish(&code, glsl->arena));
}

static const char *expand(Glsl *glsl, const char *template, const char *const *args,
                          const char *type, bool is_long) {
  Text code = {0};
  for (const char *at = template; *at; at++) {
    if (*at != '$')
      text_append(&code, at, 1);
    else if (*++at == 'T')
      text_puts(&code, type);
    else if (*at == 'W')
      text_puts(&code, is_long ? "64" : "32");
    else
      text_puts(&code, *at == 'U' ? (is_long ? "uint64_t" : "uint") : args[*at - '0']);
  }
  return text_finish(&code, glsl->arena);
}

// f32 is close enough to tell whether the true result fits in 32 bits.
static const char *check_overflow(Glsl *glsl, const Operator *op, const char *code,
                                  const char *const *args) {
  static const char *const message =
      "a value needs more than 32 bits, and the device lacks shaderInt64";
  const char *estimates[] = {arena_printf(glsl->arena, "float(%s)", args[0]),
                             arena_printf(glsl->arena, "float(%s)", args[op->arity - 1])};
  return arena_printf(glsl->arena, "tank_fit(%s, %s, %zu)", code,
                      expand(glsl, op->glsl, estimates, "float", false),
                      glsl_fault_site(glsl, (FaultSite){ERROR_UNSUPPORTED, message, -1}));
}

// op(args...), with the types of `like` and of its last argument.
const char *glsl_apply(Glsl *glsl, const Operator *op, const Expr *like, const char *const *args) {
  size_t id = operator_id(op);
  Type from = like->args[like->arg_count - 1]->type;
  bool is_long = from == TYPE_LONG || (type_is_real(from) && like->type == TYPE_LONG);
  const char *template = type_is_real(from) && op->real_glsl ? op->real_glsl : op->glsl;
  if (id == OP_INDEX_DIVIDE && like->args[0]->low >= 0) template = "int(uint($0) / uint($1))";
  if (id == OP_INDEX_MODULO && like->args[0]->low >= 0) template = "int(uint($0) % uint($1))";
  const char *code =
      expand(glsl, template, args, glsl_type(glsl, like->type), is_long && glsl->tuning->has_int64);
  if (!is_squeezed(glsl, from) && !is_squeezed(glsl, like->type)) return code;

  if (id == OP_ADD || id == OP_SUBTRACT || id == OP_MULTIPLY ||
      (id == OP_CONVERT && type_is_real(from)))
    return check_overflow(glsl, op, code, args);
  bool sees_high_bits = op->is_unsigned || op->is_costly || id == OP_SHIFT_LEFT ||
                        id == OP_SHIFT_RIGHT || id == OP_BITCAST;
  if (sees_high_bits && id != OP_BELOW)
    lack(glsl, "shaderInt64", op->mlir[0] ? op->mlir[0] : "a conversion of i64");
  return code;
}

const char *glsl_size(Glsl *glsl, Expr *expr) {
  return expr_is_constant(expr) && expr->type == TYPE_INT
             ? glsl_parameter(glsl, "size", expr->integer)
             : glsl_value(glsl, expr);
}

// Computes what both sides of `select` need. Written in each, it would double the code with every
// link in a chain of choices.
static void write_common_parts(Glsl *glsl, Expr *select) {
  ExprList nodes = expr_nodes(glsl->arena, select);
  for (size_t i = nodes.count - 1; i-- > 0;) {
    Expr *part = nodes.items[i];
    if (part->is_guarded && !glsl_known(glsl, part) && glsl_can_compute(glsl, part) &&
        expr_always_needs(select->args[1], part) && expr_always_needs(select->args[2], part))
      glsl_value(glsl, part);
  }
}

// Only the side that is chosen may fault.
static const char *write_branches(Glsl *glsl, Expr *select) {
  const char *condition = glsl_value(glsl, select->args[0]),
             *name = glsl_fresh_name(glsl, "chosen");
  if (select->args[1]->is_guarded && select->args[2]->is_guarded) write_common_parts(glsl, select);
  size_t depth = glsl_home(glsl, select);
  glsl_line_at(glsl, depth, "%s %s;", glsl_type(glsl, select->type), name);
  for (size_t side = 1; side <= 2; side++) {
    glsl_push(glsl, depth, arena_printf(glsl->arena, "if (%s%s)", side == 1 ? "" : "!", condition),
              true, 1);
    const char *value = glsl_size(glsl, select->args[side]);
    glsl_line(glsl, "%s = %s;", name, value);
    glsl_close(glsl);
  }
  glsl_remember(glsl, select, depth, name);
  return name;
}

static const char *write_apply(Glsl *glsl, Expr *expr) {
  size_t id = operator_id(expr->op);
  if (id == OP_SELECT && (expr->args[1]->is_guarded || expr->args[2]->is_guarded))
    return write_branches(glsl, expr);
  glsl->has_library_loop |= expr->op->has_loop;
  const char *args[3] = {0};
  for (size_t i = 0; i < expr->arg_count; i++) {
    Expr *arg = expr->args[i];
    // lavapipe folds a product with a constant zero, whatever it is asked.
    bool is_zero_factor =
        id == OP_MULTIPLY && type_is_real(arg->type) && arg == expr_real(glsl->pool, arg->type, 0);
    args[i] = is_zero_factor
                  ? arena_printf(glsl->arena, "intBitsToFloat(%s)", glsl_parameter(glsl, "zero", 0))
                  : glsl_value(glsl, arg);
  }

  // Otherwise drivers fold x * 0 and x - x, and lose NaN and infinity.
  bool is_precise = type_is_real(expr->type) && id <= OP_MULTIPLY;
  const char *code = glsl_apply(glsl, expr->op, expr, args);
  // They also fold int(float(i)) to i, and only arithmetic can be marked.
  if ((id == OP_CONVERT || id == OP_CONVERT_UNSIGNED) && type_is_real(expr->type) &&
      !type_is_real(expr->args[0]->type)) {
    is_precise = true;
    code = arena_printf(glsl->arena, "%s + 0", code);
  }
  const char *type =
      arena_printf(glsl->arena, "%s%s", is_precise ? "precise " : "", glsl_type(glsl, expr->type));
  return glsl_define(glsl, expr, type, code);
}

static const char *write_bound(Glsl *glsl, Expr *bound) {
  const char *index = glsl_value(glsl, bound->args[0]),
             *limit = glsl_parameter(glsl, "limit", bound->integer);
  size_t site = glsl_fault_site(glsl, (FaultSite){ERROR_INPUT, bound->text, bound->integer});
  return glsl_define(glsl, bound, "int",
                     arena_printf(glsl->arena, "tank_bound(%s, %s, %zu)", index, limit, site));
}

static const char *write_assert(Glsl *glsl, Expr *assertion) {
  const char *value = glsl_value(glsl, assertion->args[0]),
             *holds = glsl_value(glsl, assertion->args[1]);
  size_t depth = glsl_home(glsl, assertion);
  glsl_line_at(
      glsl, depth, "tank_check(%s, 0, %zu);", holds,
      glsl_fault_site(glsl, (FaultSite){(ErrorCode)assertion->integer, assertion->text, -1}));
  glsl_remember(glsl, assertion, depth, value);
  return value;
}

const char *glsl_value(Glsl *glsl, Expr *expr) {
  const char *known = glsl_known(glsl, expr);
  if (known) return known;
  switch (expr->kind) {
    case EXPR_CONSTANT: return literal(glsl, expr);
    case EXPR_SUM: return write_sum(glsl, expr);
    case EXPR_APPLY: return write_apply(glsl, expr);
    case EXPR_LOAD: return glsl_load(glsl, expr);
    case EXPR_BOUND: return write_bound(glsl, expr);
    case EXPR_ASSERT: return write_assert(glsl, expr);
    case EXPR_REDUCE: return glsl_reduce(glsl, expr);
    case EXPR_LOOP: return glsl_loop(glsl, expr);
    case EXPR_RESULT:
      return arena_printf(glsl->arena, "%s_%" PRId64, glsl_value(glsl, expr->args[0]),
                          expr->integer);
    case EXPR_VARIABLE:
    case EXPR_CARRY: break;
  }
  abort();  // Whoever opens a scope names its variables.
}
