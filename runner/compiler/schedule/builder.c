// Scopes, the launch and scalar expressions.
#include "runner/compiler/schedule/builder.h"

#include <stdlib.h>
#include <sys/param.h>

#include "runner/compiler/ir/guard.h"

typedef struct {
  Instruction *value;
  size_t depth;
  size_t serial;  // Of the scope, which may since have been closed.
} Known;

Builder builder_open(Problem problem) {
  Arena *arena = arena_create();
  Kernel *kernel = arena_alloc(problem.pool->arena, 1, sizeof *kernel);
  kernel->body.arena = problem.pool->arena;
  Builder builder = {problem, problem.pool, kernel, arena, .unroll = 1, .values = {arena}};
  *ARENA_PUSH(arena, builder.scopes, builder.scope_count) = (Scope){&kernel->body};
  return builder;
}

Kernel *builder_finish(Builder *builder) {
  arena_destroy(builder->arena);
  return builder->kernel;
}

// ---- Scopes

Block *builder_block(Builder *builder) { return builder->scopes[builder->depth].block; }

// The owner joins its parent only when it is closed, after whatever was hoisted out of it.
void builder_push(Builder *builder, size_t parent, const Instruction *owner, bool is_guard) {
  Arena *arena = builder->pool->arena;
  Instruction *holder = arena_copy(arena, owner ?: &(Instruction){0}, 1, sizeof *holder);
  holder->body.arena = arena;
  if (++builder->depth == builder->scope_count)
    ARENA_PUSH(builder->arena, builder->scopes, builder->scope_count);
  builder->scopes[builder->depth] = (Scope){&holder->body, owner ? holder : NULL, parent,
                                            ++builder->serial, .is_guard = is_guard};
}

void builder_close(Builder *builder) {
  const Scope *scope = &builder->scopes[builder->depth--];
  Block *parent = builder->scopes[scope->parent].block;
  if (scope->stride) {
    Instruction *counter = scope->owner->args[0];
    block_assign(
        scope->block, counter,
        block_apply(scope->block, OP_ADD, counter, kernel_index(builder->kernel, scope->stride)));
  }
  if (scope->owner) block_append(parent, scope->owner);
  for (size_t i = 0; !scope->owner && i < scope->block->count; i++)
    block_append(parent, scope->block->items[i]);
}

void builder_open_branch(Builder *builder, Expr *condition) {
  bool is_always = expr_is_integer(condition, true);
  Instruction branch = {KERNEL_IF, .args = {builder_value(builder, condition)}};
  builder_push(builder, builder->depth, is_always ? NULL : &branch, !is_always);
}

size_t builder_home(const Builder *builder, const Expr *expr) {
  size_t depth = expr->is_guarded ? builder->depth : 0;
  while (depth && !builder->scopes[depth].is_guard) depth--;
  for (size_t i = 0; i < expr->free.count; i++) {
    const Known *variable = pointer_map_get(&builder->values, expr->free.items[i]);
    depth = MAX(depth, variable->depth);
  }
  return depth;
}

Block *builder_home_block(const Builder *builder, const Expr *expr) {
  return builder->scopes[builder_home(builder, expr)].block;
}

Instruction *builder_known(const Builder *builder, const Expr *expr) {
  const Known *known = pointer_map_get(&builder->values, expr);
  bool is_in_scope = known && known->depth <= builder->depth &&
                     builder->scopes[known->depth].serial == known->serial;
  return is_in_scope ? known->value : NULL;
}

Instruction *builder_remember(Builder *builder, const Expr *expr, size_t depth,
                              Instruction *value) {
  Known known = {value, depth, builder->scopes[depth].serial};
  pointer_map_set(&builder->values, expr, arena_copy(builder->arena, &known, 1, sizeof known));
  return value;
}

bool builder_can_compute(const Builder *builder, const Expr *expr) {
  for (size_t i = 0; i < expr->free.count; i++)
    if (!builder_known(builder, expr->free.items[i])) return false;
  return true;
}

static Expr *name_value(Builder *builder, size_t depth, Instruction *value, int64_t low,
                        int64_t high) {
  Expr *variable = expr_variable(builder->pool, value->type.scalar, low, high);
  builder_remember(builder, variable, depth, value);
  return variable;
}

Expr *builder_variable(Builder *builder, Instruction *value) {
  return name_value(builder, builder->depth, value, INT32_MIN, INT32_MAX);
}

Expr *builder_outer_variable(Builder *builder, Instruction *value) {
  return name_value(builder, 0, value, INT32_MIN, INT32_MAX);
}

// ---- Who computes what

// A counter below `extent` that stands for `value`. If it may be more, such invocations end here.
static Expr *count_with(Builder *builder, Instruction *value, int64_t extent, bool may_be_more) {
  Block *block = builder_block(builder);
  if (may_be_more) {
    Instruction *is_inside =
        block_apply(block, OP_BELOW, value, kernel_index(builder->kernel, extent));
    block_add(block_if(block, block_apply(block, OP_NOT, is_inside, NULL)),
              (Instruction){KERNEL_RETURN});
  }
  Expr *counter = expr_counter(builder->pool, extent);
  if (!expr_is_constant(counter)) builder_remember(builder, counter, 0, value);
  return counter;
}

static Expr *count_builtin(Builder *builder, Builtin builtin, int64_t extent) {
  return count_with(builder, kernel_builtin(builder->kernel, builtin), extent, false);
}

// Gives outer * size + inner, as a counter below `count`.
static Expr *count_both(Builder *builder, Expr *outer, int64_t size, Builtin inner, int64_t count) {
  Expr *number = index_step(builder->pool, outer, size, count_builtin(builder, inner, size));
  return count_with(builder, builder_value(builder, number), count, count % size != 0);
}

Expr *builder_launch(Builder *builder, int64_t workgroup_count) {
  builder->kernel->workgroup_count = workgroup_count;
  if (workgroup_count <= MAX_WORKGROUPS)
    return count_builtin(builder, BUILTIN_WORKGROUP_X, workgroup_count);
  Expr *row =
      count_builtin(builder, BUILTIN_WORKGROUP_Y, divide_up(workgroup_count, MAX_WORKGROUPS));
  return count_both(builder, row, MAX_WORKGROUPS, BUILTIN_WORKGROUP_X, workgroup_count);
}

Expr *builder_invocation(Builder *builder) {
  if (!builder->invocation)
    builder->invocation =
        count_builtin(builder, BUILTIN_INVOCATION, builder->kernel->workgroup_size);
  return builder->invocation;
}

Expr *builder_subgroup(Builder *builder) {
  return count_builtin(builder, BUILTIN_SUBGROUP, builder->kernel->workgroup_size);
}

Expr *builder_lane(Builder *builder) {
  const CompileTarget *target = builder->problem.target;
  if (!target_joins_lane_loads(target)) return builder_invocation(builder);
  return builder->lane = count_builtin(builder, BUILTIN_LANE, target->device.lanes);
}

Expr *builder_launch_invocations(Builder *builder, int64_t count) {
  const CompileTarget *target = builder->problem.target;
  int64_t size = builder->kernel->workgroup_size, lanes = target->device.lanes;
  Expr *workgroup = builder_launch(builder, divide_up(count, size));
  if (!target_joins_lane_loads(target) || count % size)
    return count_both(builder, workgroup, size, BUILTIN_INVOCATION, count);
  Expr *subgroup = index_step(builder->pool, workgroup, size / lanes,
                              count_builtin(builder, BUILTIN_SUBGROUP, size / lanes));
  return index_step(builder->pool, subgroup, lanes, builder_lane(builder));
}

// ---- Values

static Instruction *build_constant(Builder *builder, const Expr *constant) {
  Instruction *value = kernel_integer(builder->kernel, constant->type, constant->integer);
  if (type_is_real(constant->type)) value->real = constant->real;
  return value;
}

// The constant is added last, so that neighbours share the rest.
static Instruction *build_sum(Builder *builder, Expr *sum) {
  Kernel *kernel = builder->kernel;
  Block *block = builder_home_block(builder, sum);
  if (sum->integer)
    return block_apply(block, OP_ADD,
                       builder_value(builder, index_affine(builder->pool, sum, 1, -sum->integer)),
                       kernel_index(kernel, sum->integer));
  Instruction *terms[sum->arg_count], *total = NULL;
  for (size_t i = 0; i < sum->arg_count; i++) terms[i] = builder_value(builder, sum->args[i]);
  for (size_t i = 0; i < sum->arg_count; i++) {
    Instruction *term = terms[i];
    if (sum->scales[i] != 1)
      term = block_apply(block, OP_MULTIPLY, term, kernel_index(kernel, sum->scales[i]));
    total = total ? block_apply(block, OP_ADD, total, term) : term;
  }
  return total;
}

Instruction *builder_size(Builder *builder, Expr *expr) {
  return expr_is_constant(expr) && expr->type == TYPE_INT
             ? kernel_parameter(builder->kernel, "size", expr->integer)
             : builder_value(builder, expr);
}

// Computes what both sides of `select` need. Built in each, it would double the code with every
// link in a chain of choices.
static void build_common_parts(Builder *builder, Expr *select) {
  ExprList nodes = expr_nodes(builder->arena, select);
  for (size_t i = nodes.count - 1; i-- > 0;) {
    Expr *part = nodes.items[i];
    if (part->is_guarded && part->kind != EXPR_LOOP && !builder_known(builder, part) &&
        builder_can_compute(builder, part) && expr_always_needs(select->args[1], part) &&
        expr_always_needs(select->args[2], part))
      builder_value(builder, part);
  }
}

// Only the side that is chosen may fault.
static Instruction *build_branches(Builder *builder, Expr *select) {
  Instruction *condition = builder_value(builder, select->args[0]);
  if (select->args[1]->is_guarded && select->args[2]->is_guarded)
    build_common_parts(builder, select);
  size_t depth = builder_home(builder, select);
  Block *block = builder->scopes[depth].block;
  Instruction *chosen =
      block_variable(block, "chosen", kernel_integer(builder->kernel, select->type, 0));
  for (size_t side = 1; side <= 2; side++) {
    if (side == 2) condition = block_apply(block, OP_NOT, condition, NULL);
    builder_push(builder, depth, &(Instruction){KERNEL_IF, .args = {condition}}, true);
    Instruction *value = builder_size(builder, select->args[side]);
    block_assign(builder_block(builder), chosen, value);
    builder_close(builder);
  }
  return chosen;
}

static Instruction *build_apply(Builder *builder, Expr *expr) {
  OperatorId id = operator_id(expr->op);
  if (id == OP_SELECT && (expr->args[1]->is_guarded || expr->args[2]->is_guarded))
    return build_branches(builder, expr);
  Instruction draft = {KERNEL_APPLY, scalar_type(expr->type), .op = expr->op};
  for (size_t i = 0; i < expr->arg_count; i++)
    draft.args[i] = builder_value(builder, expr->args[i]);
  if (id == OP_INDEX_DIVIDE && expr->args[0]->low >= 0) draft.op = operator_get(OP_DIVIDE_UNSIGNED);
  if (id == OP_INDEX_MODULO && expr->args[0]->low >= 0)
    draft.op = operator_get(OP_REMAINDER_UNSIGNED);

  // Vulkan lets a driver fold x * 0 and x - x, and so lose NaN and infinity.
  draft.is_exact = type_is_real(expr->type) && operator_is_basic(expr->op);
  Block *block = builder_home_block(builder, expr);
  Instruction *value = block_add(block, draft);
  // It may also fold int(float(i)) to i, and only arithmetic can be marked as exact.
  if ((id == OP_CONVERT || id == OP_CONVERT_UNSIGNED) && type_is_real(expr->type) &&
      !type_is_real(expr->args[0]->type) && !operator_fits_float(expr->args[0])) {
    value = block_apply(block, OP_ADD, value, kernel_integer(builder->kernel, expr->type, 0));
    value->is_exact = true;
  }
  return value;
}

static Instruction *build_bound(Builder *builder, Expr *bound) {
  Kernel *kernel = builder->kernel;
  Instruction *index = builder_value(builder, bound->args[0]);
  Block *block = builder_home_block(builder, bound);
  Instruction *holds =
      block_apply(block, OP_BELOW, index, kernel_parameter(kernel, "limit", bound->integer));
  block_check(block, kernel, holds, index, (CheckSite){ERROR_INPUT, bound->text, bound->integer});
  return block_select(block, holds, index, kernel_index(kernel, 0));
}

static Instruction *build_assert(Builder *builder, Expr *assertion) {
  Instruction *value = builder_value(builder, assertion->args[0]);
  Instruction *holds = builder_value(builder, assertion->args[1]);
  block_check(builder_home_block(builder, assertion), builder->kernel, holds, NULL,
              (CheckSite){(ErrorCode)assertion->integer, assertion->text, -1});
  return value;
}

Instruction *builder_value(Builder *builder, Expr *expr) {
  Instruction *value = builder_known(builder, expr);
  if (value) return value;
  switch (expr->kind) {
    case EXPR_CONSTANT: return build_constant(builder, expr);
    case EXPR_LOAD: return builder_load(builder, expr);
    case EXPR_RESULT: return builder_loop_result(builder, expr);
    case EXPR_SUM: value = build_sum(builder, expr); break;
    case EXPR_APPLY: value = build_apply(builder, expr); break;
    case EXPR_BOUND: value = build_bound(builder, expr); break;
    case EXPR_ASSERT: value = build_assert(builder, expr); break;
    case EXPR_REDUCE: value = builder_reduce(builder, expr); break;
    case EXPR_VARIABLE:  // Whoever opens a scope gives its variables their values.
    case EXPR_CARRY:
    case EXPR_LOOP:  // These have no value.
    case EXPR_STORE:
    case EXPR_STORES: abort();
  }
  return builder_remember(builder, expr, builder_home(builder, expr), value);
}
